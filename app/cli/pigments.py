"""Pigments from a spectrophotometer's readings."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from model.errors import InputError

commands = typer.Typer()
LISTED = 5  # items named in a warning


@commands.command()
def pigments(
    table: Annotated[
        Path, typer.Argument(help="A CSV file with id and 400...700, or id, L, a and b.", exists=True, dir_okay=False)
    ],
    out: Annotated[Path, typer.Option(help="The CSV file to write.", dir_okay=False)],
    scale: Annotated[Literal["auto", "fraction", "percent"], typer.Option(help="How reflectance is given.")] = "auto",
) -> None:
    """Fit melanin and haemoglobin to measured spectra or CIELAB values."""
    from app.readings.values import read_readings

    if out.exists() and out.samefile(table):
        raise InputError(f"{table} would be overwritten: give --out another name")
    try:
        readings = read_readings(table, scale)
    except InputError as error:
        raise InputError(f"{table}: {error}") from error
    _warn("skipped for holding no numbers", readings.skipped)

    from app.readings.fit import write_pigments  # imports PyTorch, which a refused table need not wait for

    _warn("unlike bare skin, so their pigments mean little", [repr(name) for name in write_pigments(readings, out)])
    print(f"{len(readings.ids):,} {'CIELAB' if readings.are_lab else 'spectral'} reading(s) fitted: {out}")


def _warn(cause: str, items: list[str]) -> None:
    if items:
        more = f" and {len(items) - LISTED:,} more" if len(items) > LISTED else ""
        print(f"warning: {cause}: {'; '.join(items[:LISTED])}{more}", file=sys.stderr)
