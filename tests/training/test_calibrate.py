import colour
import numpy as np
import pytest
import torch

from model.physics.constants import CAMERA_COMPONENTS, constants
from training.calibrate import contact, fit_cameras, fit_skin, standards, to_bands


def test_bands_keep_the_power_of_a_narrow_line():
    wavelength_nm = np.arange(380, 781)
    for line_nm in (436, 546, 611):
        assert 10 * to_bands(wavelength_nm, (wavelength_nm == line_nm) * 1.0).sum() == pytest.approx(1)


def test_the_shipped_standards_are_those_that_calibration_writes():
    for name, values in standards().items():
        np.testing.assert_allclose(constants()[name], values, atol=1e-9)


def test_the_camera_model_spans_its_cameras():
    nikon = colour.MSDS_CAMERA_SENSITIVITIES["Nikon 5100 (NPL)"]
    cameras = np.stack([np.roll(nikon.values, shift, 0) * (3 + shift) for shift in range(-2, 3)])
    fitted = fit_cameras(nikon.wavelengths, cameras)
    assert fitted["camera_explained"][3] == pytest.approx(1) and len(fitted["camera_basis"]) <= CAMERA_COMPONENTS
    np.testing.assert_allclose(fitted["camera_mean"].sum(0), fitted["camera_mean"].sum(0)[0])  # gains are left out


def test_calibration_finds_the_tissue_that_made_the_spectra():
    tissue = torch.tensor([2.4, 4.0, 0.004, 1.0, 1.2, 0.2, 0.025], dtype=torch.float64)
    pigments = torch.cartesian_prod(torch.linspace(-3, -1, 6), torch.linspace(-4.5, -2.5, 4)).double()
    blood = torch.tensor(constants()["blood_per_cm"])
    fitted = fit_skin(contact(pigments, tissue.log(), blood), blood)
    assert fitted["skin_rmse"] < 0.001
    np.testing.assert_allclose(fitted["tissue"][[0, -1]], tissue[[0, -1]], rtol=0.1)
