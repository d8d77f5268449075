"""`reconstruct`: a person's own head from photos or a video."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import DeviceOption, ModelOption
from model.errors import InputError
from model.shape.portrait_options import METHODS, PortraitOptions

commands = typer.Typer()

Multiplier = Annotated[float, typer.Option(help="Multiplier; 1 is no change.")]


@commands.command()
def reconstruct(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Photos, a video, or folders of them.")],
    out: Annotated[Path, typer.Option(help="Gets a folder per head, and summary.csv.", file_okay=False)],
    each: Annotated[bool, typer.Option("--each", help="One head per file, not one from them all.")] = False,
    method: Annotated[str, typer.Option(help=f"{' or '.join(METHODS)}.")] = METHODS[0],
    texture_px: Annotated[int, typer.Option(help="256, 512, 1024 or 2048.")] = PortraitOptions.texture_px,
    hair: Annotated[bool, typer.Option(help="Add a sheet for hair to face.glb and face.obj.")] = True,
    maps: Annotated[bool, typer.Option(help="Write the skin's maps as PNG.")] = True,
    obj: Annotated[bool, typer.Option(help="Write face.obj.")] = True,
    melanin: Multiplier = 1.0,
    haemoglobin: Multiplier = 1.0,
    specular: Multiplier = 1.0,
    head_model: Annotated[Path | None, typer.Option(help="A file from build-heads.")] = None,
    model_name: ModelOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Rebuild a person's head, with its skin, from photos or a video."""
    options = PortraitOptions(method, texture_px, hair)

    from tqdm import tqdm

    from app.batch import files_in, run_batch, run_together
    from app.head_files import write_head
    from model.edit import Edit
    from model.photo import PHOTO_SUFFIXES
    from model.shape.head import load_head_model
    from model.shape.portrait_report import FIGURES, main_figures
    from model.shape.sitting import Sitting, check_count
    from model.video import VIDEO_SUFFIXES, Video, is_video
    from model.weights import load_model

    change, files = Edit(melanin, haemoglobin, specular), files_in(paths, PHOTO_SUFFIXES | VIDEO_SUFFIXES)
    if not each:
        files = list(dict.fromkeys(files))
        try:
            check_count(files)
        except InputError as error:
            raise InputError(f"{error}; for one head per file, add --each") from error
    head, model = load_head_model(head_model), load_model(model_name, device)

    def add(sitting: Sitting, file: Path) -> None:
        with tqdm(unit="frame", leave=False, disable=None if is_video(file) else True) as bar:

            def advance(video: Video) -> None:
                bar.total = video.frame_count
                bar.update()

            sitting.add(file, str(file), advance)

    def finish(sitting: Sitting, folder: Path) -> dict[str, object]:
        portrait = sitting.portrait()
        report = write_head(portrait, portrait.skin.edited(change, model), folder, maps, obj)
        for warning in report["warnings"]:
            tqdm.write(f"warning: {folder}: {warning}", sys.stderr)
        return main_figures(report)

    def alone(file: Path, folder: Path) -> dict[str, object]:
        with Sitting(model, options, head) as sitting:
            add(sitting, file)
            return finish(sitting, folder)

    if each:
        complete = run_batch(files, out, alone, FIGURES)
    else:
        with Sitting(model, options, head) as sitting:
            complete = run_together(files, out, partial(add, sitting), partial(finish, sitting), FIGURES)
    if not complete:
        raise typer.Exit(1)
