"""Pigments from a spectrophotometer's readings: spectra, or CIELAB alone.

Two pigments cannot match three colour coordinates, so the tissue's constants are freed too, under the spread that
calibration found among people. The fitted spectrum stays physical and has the colour that was given.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from model.physics.colour import reflectance_to_lab
from model.physics.constants import HAEMOGLOBIN_RANGE, MELANIN_RANGE, constants
from model.physics.fitting import least_squares
from model.physics.skin import contact_reflectance
from model.physics.tone import ita

BAND_NOISE = 0.012  # in a band of reflectance 1, allowing for neighbouring bands erring together
LAB_NOISE = 0.03
FURTHEST_DEVIATION = 1.2  # of a tissue constant's log; beyond this the model would fit things that are not skin
ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class PigmentFit:
    melanin: np.ndarray  # (N,) volume fractions
    haemoglobin: np.ndarray
    ita: np.ndarray  # (N,) degrees
    spectrum: np.ndarray  # (N, D) fractions, specular included
    lab: np.ndarray  # (N, 3) of that spectrum; far from the input's where the input is not skin


def fit_spectra(reflectance: np.ndarray) -> PigmentFit:
    """Fit (N, D) fractions, specular included. Bands that were not measured are NaN."""

    def misfit(spectrum: Tensor, measured: Tensor) -> Tensor:
        noise = BAND_NOISE * measured.nanmean(1, keepdim=True).clamp(min=0.01).sqrt()
        return ((spectrum - measured) / noise).nan_to_num()

    return _fit(reflectance, misfit)


def fit_lab(lab: np.ndarray) -> PigmentFit:
    """Fit (N, 3) CIELAB, specular included, under D65 with the 2° observer."""
    return _fit(lab, lambda spectrum, measured: (reflectance_to_lab(spectrum) - measured) / LAB_NOISE)


def _pigments(free: Tensor) -> tuple[Tensor, Tensor]:
    return free[..., 0].exp().clamp(*MELANIN_RANGE), free[..., 1].exp().clamp(*HAEMOGLOBIN_RANGE)


def _spectrum(free: Tensor) -> Tensor:
    """`free` holds the logs of melanin, of haemoglobin and of the tissue's deviations."""
    return contact_reflectance(*_pigments(free), free[..., 2:].clamp(-FURTHEST_DEVIATION, FURTHEST_DEVIATION))


def _fit(readings: np.ndarray, misfit: Callable[[Tensor, Tensor], Tensor]) -> PigmentFit:
    mean = torch.tensor(constants()["people_mean"])
    whiten = torch.linalg.cholesky(torch.tensor(constants()["people_covariance"]).inverse())

    def residuals(free: Tensor, measured: Tensor) -> Tensor:
        return torch.cat([misfit(_spectrum(free), measured), (free - mean) @ whiten], -1)

    parts = torch.tensor(readings, dtype=torch.float64).split(ROWS_AT_ONCE)
    free = torch.cat([least_squares(residuals, mean.expand(len(part), -1), data=part) for part in parts])
    melanin, haemoglobin = _pigments(free)
    spectrum = _spectrum(free)
    lab = reflectance_to_lab(spectrum).numpy()
    return PigmentFit(melanin.numpy(), haemoglobin.numpy(), ita(lab), spectrum.numpy(), lab)
