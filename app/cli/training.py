"""Commands for those who make models."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def calibrate(
    skin: Annotated[Path, typer.Option(help="Measured skin spectra, .npz.", exists=True, dir_okay=False)],
    cameras: Annotated[Path, typer.Option(help="Measured camera sensitivities, .npz.", exists=True, dir_okay=False)],
    haemoglobin: Annotated[Path, typer.Option(help="Molar extinction, .csv.", exists=True, dir_okay=False)],
    out: Annotated[Path, typer.Option(help="The constants file to write, .npz.")],
) -> None:
    """Fit the skin constants and the camera model to measured data."""
    import numpy as np

    from model.physics.skin import Tissue
    from training import calibrate

    fitted = calibrate.calibrate(skin, cameras, haemoglobin)
    np.savez(out, allow_pickle=False, **fitted)
    for name, value in zip(Tissue._fields, fitted["tissue"], strict=True):
        print(f"{name}: {value:.4g}")
    print(f"skin RMSE with two pigments: {fitted['skin_rmse']:.4f}")
    print(f"camera variance explained: {fitted['camera_explained'][-1]:.0%}")
