"""Fit the skin constants and the camera model to measurements, and tabulate the CIE standards beside them."""

from pathlib import Path

import colour
import numpy as np
import scipy.stats
import torch
from torch import Tensor

from model.physics.constants import CAMERA_COMPONENTS, FRESNEL, LIGHT_NAMES, WAVELENGTH_NM
from model.physics.fitting import least_squares
from model.physics.skin import Tissue, layered_reflectance
from model.physics.tone import ita

BAND_NM = 10
HAEMOGLOBIN_MOLAR = 150 / 64_500  # in whole blood: g/L over g/mol
TEXTBOOK_TISSUE = (3.33, 3.0, 0.003, 1.0, 1.4, 0.2, 0.017)
TYPICAL_PIGMENTS = (0.1, 0.03)
BAND_NOISE = 0.004  # what the model cannot explain, in a band of reflectance 1; it falls with the square root
FIRST_DEVIATION = 0.25  # of log tissue constants between people, until the data has spoken


def to_bands(wavelength_nm: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(..., W) samples to (..., D) triangular bands, which keep the power of narrow lines."""
    fine_nm = np.arange(WAVELENGTH_NM[0] - BAND_NM, WAVELENGTH_NM[-1] + BAND_NM + 1)
    fine = np.apply_along_axis(lambda row: np.interp(fine_nm, wavelength_nm, row), -1, values)
    bands = np.clip(1 - np.abs(fine_nm[:, None] - WAVELENGTH_NM) / BAND_NM, 0, None)
    return fine @ (bands / bands.sum(0))


def standards() -> dict[str, np.ndarray]:
    """The CIE's lights and observer on our bands."""

    def light(name: str) -> np.ndarray:
        spectrum = colour.SDS_ILLUMINANTS[name.replace("F", "FL")]
        power = to_bands(spectrum.wavelengths, spectrum.values)
        return power / power.sum()

    shape = colour.SpectralShape(400, 700, BAND_NM)
    bands = [colour.SpectralDistribution(band, shape) for band in np.eye(len(WAVELENGTH_NM))]
    xyz = np.stack([colour.sd_to_XYZ(band, illuminant=colour.SDS_ILLUMINANTS["D65"]) for band in bands], 1) / 100
    srgb = colour.RGB_COLOURSPACES["sRGB"].matrix_XYZ_to_RGB @ xyz
    daylight = colour.colorimetry.SDS_BASIS_FUNCTIONS_CIE_ILLUMINANT_D_SERIES.values()
    return {
        "lamps": np.stack([light(name) for name in LIGHT_NAMES if name != "D"]),
        "d65": light("D65"),
        "daylight_basis": np.stack([to_bands(basis.wavelengths, basis.values) for basis in daylight]),
        "xyz_weights": xyz,
        "srgb_weights": srgb / srgb.sum(1, keepdims=True),
    }


def fit_cameras(wavelength_nm: np.ndarray, sensitivities: np.ndarray) -> dict[str, np.ndarray]:
    """Principal components of (N, W, 3) cameras (eq. 10). White balance cancels a channel's gain, so it is left out."""
    curves = to_bands(wavelength_nm, sensitivities.transpose(0, 2, 1)).transpose(0, 2, 1)
    curves = curves / curves.sum(1, keepdims=True)
    curves = curves / curves.mean(0).max()
    _, singular, axes = np.linalg.svd((curves - curves.mean(0)).reshape(len(curves), -1), full_matrices=False)
    basis = singular[:, None] * axes / np.sqrt(len(curves) - 1)
    return {
        "camera_mean": curves.mean(0),
        "camera_basis": basis[:CAMERA_COMPONENTS],
        "camera_explained": (singular**2).cumsum()[:CAMERA_COMPONENTS] / (singular**2).sum(),
    }


def contact(log_pigments: Tensor, log_tissue: Tensor, blood_per_cm: Tensor) -> Tensor:
    tissue = Tissue(*log_tissue.exp().split(1, -1))
    melanin, haemoglobin = log_pigments.exp().unbind(-1)
    return layered_reflectance(melanin, haemoglobin, tissue, blood_per_cm) + FRESNEL


def fit_skin(measured: Tensor, blood_per_cm: Tensor, steps: int = 1500) -> dict[str, np.ndarray]:
    """One tissue for everybody with two pigments per (N, D) spectrum, then how people vary around that."""
    noise = BAND_NOISE * measured.mean(1, keepdim=True).sqrt()
    log_tissue = measured.new_tensor(TEXTBOOK_TISSUE).log().requires_grad_()
    log_pigments = measured.new_tensor(TYPICAL_PIGMENTS).log().repeat(len(measured), 1).requires_grad_()
    optimiser = torch.optim.Adam([{"params": log_tissue, "lr": 0.02}, {"params": log_pigments, "lr": 0.05}])
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        ((contact(log_pigments, log_tissue, blood_per_cm) - measured) / noise).square().mean().backward()
        optimiser.step()
        schedule.step()
    shared, pigments = log_tissue.detach(), log_pigments.detach()

    def residuals(free: Tensor) -> Tensor:
        misfit = (contact(free[..., :2], shared + free[..., 2:], blood_per_cm) - measured) / noise
        return torch.cat([misfit / 3, free[..., 2:] / FIRST_DEVIATION], -1)  # neighbouring bands err together

    people = least_squares(residuals, torch.cat([pigments, pigments.new_zeros(len(pigments), len(shared))], 1))
    errors = (contact(pigments, shared, blood_per_cm) - measured).square().mean(1).sqrt()
    return {
        "tissue": shared.exp().numpy(),
        "skin_rmse": errors.mean().numpy(),
        "log_pigments": pigments.numpy(),
        "people_mean": people.mean(0).numpy(),
        "people_covariance": people.T.cov().numpy(),
    }


def spectra_to_lab(spectra: np.ndarray, xyz_weights: np.ndarray) -> np.ndarray:
    return colour.XYZ_to_Lab(spectra @ xyz_weights.T, colour.XYZ_to_xy(xyz_weights.sum(1)))


def calibrate(skin_file: Path, cameras_file: Path, haemoglobin_file: Path) -> dict[str, np.ndarray]:
    """Every array of the constants file. docs/training.md gives the layout of the three inputs."""
    extinction = np.loadtxt(haemoglobin_file, delimiter=",", skiprows=1)
    blood_per_cm = to_bands(extinction[:, 0], extinction[:, 1:].T) * np.log(10) * HAEMOGLOBIN_MOLAR
    with np.load(skin_file) as skin, np.load(cameras_file) as cameras:
        measured = skin["reflectance"][skin["is_face"]].astype(float)
        fitted = standards() | fit_cameras(cameras["wavelength"], cameras["sensitivity"])
    fitted |= fit_skin(torch.tensor(measured), torch.tensor(blood_per_cm))

    log_melanin, log_blood = fitted.pop("log_pigments").T
    melanin = np.linspace(np.log(0.7), np.log(0.025), 64)
    slope, intercept = scipy.stats.siegelslopes(log_blood[::3], log_melanin[::3])  # a few fits find no blood at all
    curve = np.stack([melanin, intercept + slope * melanin], 1)
    spectra = contact(torch.tensor(curve), torch.tensor(fitted["tissue"]).log(), torch.tensor(blood_per_cm)).numpy()
    lab = spectra_to_lab(measured, fitted["xyz_weights"])
    counts, edges = np.histogram(ita(lab), np.arange(-90, 91, 5))
    return fitted | {
        "blood_per_cm": blood_per_cm,
        "tone_curve": np.vstack([ita(spectra_to_lab(spectra, fitted["xyz_weights"])), np.exp(curve.T)]),
        "measured_ita_counts": counts,
        "measured_ita_edges": edges,
        "measured_lab_percentiles": np.percentile(lab, [1, 50, 99], axis=0),
    }
