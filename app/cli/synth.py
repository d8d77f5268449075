"""`synth`: rendered faces with their true maps."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import SeedOption

commands = typer.Typer()


@commands.command()
def synth(
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to fill. A stopped run is carried on.")],
    count: Annotated[int, typer.Option(min=1, max=10_000_000)] = 64,
    size: Annotated[int, typer.Option(min=32, max=1024, help="The side of each picture, in pixels.")] = 256,
    seed: SeedOption = 0,
    workers: Annotated[int | None, typer.Option(min=1, max=256, show_default="one for each core")] = None,
    photos: Annotated[
        Path | None, typer.Option(help="Real photos to take backgrounds, hair, cloth and skin detail from.")
    ] = None,
) -> None:
    """Render faces with their true pigments, shading, shape, light and camera."""
    import cv2
    from tqdm import tqdm

    from model.shape.head import load_head_model
    from training.synth import dataset
    from training.synth.generate import SAMPLES_PER_HEAD, Recipe, samples_of_head
    from training.synth.library import harvest, training_photos

    head = load_head_model()
    paths = training_photos(photos) if photos else []
    dataset.claim_folder(out, {"size": size, "seed": seed, "photos": len(paths)})
    groups = dataset.unfinished_groups(out, count, SAMPLES_PER_HEAD)
    reading = tqdm(paths if groups else [], "Reading photos", disable=None if paths else True)
    recipe = Recipe(size, seed, harvest(reading, head, partial(tqdm.write, file=sys.stderr)), head)
    writer = dataset.Writer(partial(samples_of_head, recipe), out, count)
    for _ in tqdm(
        dataset.write_groups(writer, groups, workers or cv2.getNumberOfCPUs()), total=len(groups), disable=None
    ):
        pass
