"""What holds the pigments of real photos in place, though none has a label."""

import numpy as np
import torch
from torch import Tensor

from model.physics.constants import constants

RENDERED_LEVELS = (-0.163, 0.363)  # mean and deviation of the melanin level, when tones are drawn evenly
LONE_BLOOD_WEIGHT = 0.05
REAL_SPREAD = 0.2  # the log shading of people under one studio light spreads by about 0.15; everyday photos tell less


def testimony(level: Tensor, witness: Tensor, chosen: Tensor | float = 1) -> Tensor:
    """How far the chosen photos' (B,) melanin levels lie from what the witness says, in their mean and their range.

    The trunk reads real skin's texture and gloss as darker than a render's, and being asked to ignore so much draws
    all real faces toward one tone. The witness is noisy but has neither bias, once its own pull toward the middle of
    the renders' tones is undone.
    """
    (said, log_doubt), (middle, deviation) = witness.detach().unbind(1), RENDERED_LEVELS
    precision = (-2 * log_doubt).exp().clamp(min=1.3 / deviation**2)
    evidence = precision - 1 / deviation**2
    unbiased = middle + (said - middle) * precision / evidence
    share, gap = chosen * evidence / (chosen * evidence).sum().clamp(min=1e-6), level - unbiased
    contrast = level.detach() - share @ level.detach()
    trend = (share @ (gap * contrast)).square() / (share @ contrast.square() + 1e-3)
    return (share @ gap).square() + trend


def unusual_blood(log_melanin: Tensor, log_haemoglobin: Tensor, chosen: Tensor | float = 1) -> Tensor:
    """How far the chosen photos' (B,) haemoglobin lies from that of measured skin of their tone, mainly on the whole.

    More blood under a greener light looks much the same, and nothing else in a real photo would stop that drift.
    """
    melanins, haemoglobins = np.log(constants()["tone_curve"][1:])
    slope, intercept = np.polyfit(melanins, haemoglobins, 1)
    excess = log_haemoglobin - intercept - slope * log_melanin.detach()
    weight = chosen * torch.ones_like(excess)
    share = weight / weight.sum().clamp(min=1)
    return (share @ excess).square() + LONE_BLOOD_WEIGHT * share @ excess.square()


def unusual_spread(exposure_spread: Tensor) -> Tensor:
    """How far photos' (B,) doubts lie, on the whole, from what real photos deserve. Renders alone would flatter."""
    return (exposure_spread / REAL_SPREAD).log().mean().square()
