"""Options that several commands share."""

from typing import Annotated

import typer

ModelOption = Annotated[
    str | None,
    typer.Option("--model", help="A model folder or a Hub repository.", show_default="the one that ships"),
]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
SeedOption = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
WorkersOption = Annotated[
    int | None, typer.Option(min=1, max=256, help="How many work at once.", show_default="one for each core")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on a Dask cluster that sees the same files.")
]
