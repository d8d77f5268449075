"""Typical pigments of measured faces along the range of skin tone. Needs no PyTorch."""

import numpy as np
from numpy.typing import ArrayLike

from model.physics.constants import constants

ITA_RANGE = (-75.0, 62.0)  # degrees; holds over 99% of the measured faces
TONE_BANDS = {  # lower and upper ITA (Del Bino et al. 2006)
    "light": (41.0, 90.0),
    "intermediate": (28.0, 41.0),
    "tan": (10.0, 28.0),
    "brown": (-30.0, 10.0),
    "dark": (-90.0, -30.0),
}


def pigments_for_ita(ita_degrees: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Melanin and haemoglobin that have this ITA. Faces of one tone spread about 0.55 in log haemoglobin."""
    ita, melanin, haemoglobin = constants()["tone_curve"]
    wanted = np.asarray(ita_degrees, float)
    return np.interp(wanted, ita, melanin), np.interp(wanted, ita, haemoglobin)
