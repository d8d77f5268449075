"""From a table's cells to CIELAB values, or to reflectance on the model's bands."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from app.readings.layout import MIN_WAVELENGTHS, NEEDED_NM, Sample, find_layout
from model.errors import InputError
from model.physics.constants import WAVELENGTH_NM

BAND_NM = 10
NOT_MEASURED = frozenset({"", "-", "--", "---", "na", "n/a", "#n/a", "nan", "null", "none"})
REFLECTANCE_RANGE = (-0.02, 1.2)  # noise takes readings a little past 0 and 1
LAB_RANGE = ((1.0, -128.0, -128.0), (100.0, 128.0, 128.0))
DIGIT = re.compile(r"\d")
PLAIN_DIGITS = str.maketrans({",": ".", "−": "-", "'": None, "%": None, "_": "?"})

Scale = Literal["auto", "fraction", "percent"]


@dataclass(frozen=True, eq=False)
class Readings:
    ids: list[str]
    values: np.ndarray  # (N, 3) CIELAB, or (N, 31) reflectance as fractions, NaN where not measured
    skipped: list[str]  # the places of rows that hold no numbers

    @property
    def are_lab(self) -> bool:
        return self.values.shape[1] == 3


def read_readings(path: Path, scale: Scale = "auto") -> Readings:
    """Reads a table. An InputError gives the place, the value and the fix, but not the file's name."""
    layout = find_layout(path)
    samples: list[Sample] = []
    rows, skipped = [], []
    for sample in layout.samples():
        if any(map(DIGIT.search, sample.cells)):
            samples.append(sample)
            rows.append(_numbers(sample))
        elif sample.name or any(sample.cells):
            skipped.append(sample.place())
    if not samples:
        raise InputError("the table has a header but no readings")
    if layout.wavelengths_nm is None:
        values = _checked_lab(samples, np.array(rows))
    else:
        values = _reflectance(samples, np.array(rows), np.array(layout.wavelengths_nm), scale)
    return Readings([sample.name for sample in samples], values, skipped)


def _numbers(sample: Sample) -> np.ndarray:
    """No reading reaches 1000, so a comma in one is always a decimal mark."""
    numbers = []
    for cell, text in enumerate(sample.cells):
        try:
            numbers.append(float(text.translate(PLAIN_DIGITS)))
        except ValueError:
            if text.lower() not in NOT_MEASURED:
                cause = f"{text[:40]!r} is not a number: correct it or leave it empty"
                raise InputError(f"{sample.place(cell)}: {cause}") from None
            numbers.append(math.nan)
    return np.array(numbers)


def _refuse_any(wrong: np.ndarray, samples: list[Sample], cause: str) -> None:
    if wrong.any():
        row, cell = np.argwhere(wrong)[0]
        raise InputError(f"{samples[row].place(cell)}: {samples[row].cells[cell][:40]!r} {cause}")


def _checked_lab(samples: list[Sample], lab: np.ndarray) -> np.ndarray:
    _refuse_any(np.isnan(lab), samples, "leaves a value out: give all of L, a and b")
    _refuse_any(
        (lab <= LAB_RANGE[0]) | (lab > LAB_RANGE[1]),
        samples,
        "is out of range: give L from 1 to 100, a and b within ±128",
    )
    return lab


def _reflectance(samples: list[Sample], values: np.ndarray, wavelengths_nm: np.ndarray, scale: Scale) -> np.ndarray:
    weights = _band_weights(wavelengths_nm)
    measured = ~np.isnan(values) & weights.any(axis=1)
    coverage = measured @ weights
    has_band = coverage > 0.75
    reaches = [has_band[:, ends].any(axis=1) for ends in (NEEDED_NM[0] >= WAVELENGTH_NM, NEEDED_NM[1] <= WAVELENGTH_NM)]
    sparse = (has_band.sum(axis=1) < MIN_WAVELENGTHS) | ~np.all(reaches, axis=0)
    if sparse.any():
        raise InputError(
            f"{samples[sparse.argmax()].place()} has too few readings: give at least {MIN_WAVELENGTHS}, "
            f"from {NEEDED_NM[0]} nm or less to {NEEDED_NM[1]} nm or more"
        )
    values = np.where(measured, values, np.nan)
    if scale == "auto":
        scale = _scale_of(samples, values)
    top = 100 if scale == "percent" else 1
    outside = (values < top * REFLECTANCE_RANGE[0]) | (values > top * REFLECTANCE_RANGE[1])
    _refuse_any(outside, samples, f"is not a reflectance from 0 to {top}: correct it, or set --scale")
    return np.nan_to_num(values / top) @ weights / np.where(has_band, coverage, np.nan)


def _scale_of(samples: list[Sample], values: np.ndarray) -> Scale:
    """All skin reflects more than 1%, so each spectrum shows its own scale. They must agree."""
    typical = np.nanmedian(values, axis=1)
    in_percent = (typical > REFLECTANCE_RANGE[1]) | [any("%" in cell for cell in sample.cells) for sample in samples]
    if in_percent.any() and not in_percent.all():
        high, low = in_percent.argmax(), in_percent.argmin()
        raise InputError(
            f"{samples[high].place()} looks like per cent ({typical[high]:.3g}) but {samples[low].place()} like "
            f"fractions ({typical[low]:.3g}): use one scale throughout, or set --scale"
        )
    return "percent" if in_percent.all() else "fraction"


def _band_weights(wavelengths_nm: np.ndarray) -> np.ndarray:
    """(wavelengths, bands): finer steps are averaged over a triangular passband, and coarser ones interpolated.

    A band's weights sum to 1, or to 0 if it lies outside the measured range or a whole band away from any reading.
    """
    order = np.argsort(wavelengths_nm)
    weights = np.zeros((len(order), len(WAVELENGTH_NM)))
    for band, centre in enumerate(WAVELENGTH_NM):
        room = min(BAND_NM, centre - wavelengths_nm.min(), wavelengths_nm.max() - centre)
        distance = np.abs(wavelengths_nm - centre)
        if room < 0 or distance.min() >= BAND_NM:
            continue
        if np.count_nonzero(distance < room) > 2:
            weights[:, band] = (room - distance).clip(min=0)
        else:
            position = np.interp(centre, wavelengths_nm[order], np.arange(len(order)))
            weights[order, band] = (1 - np.abs(np.arange(len(order)) - position)).clip(min=0)
    return weights / weights.sum(axis=0).clip(min=1e-9)
