"""Random shapes to make changes in: patches, lines and shadows. Each is (B, 1, H, W), from 0 to 1."""

import math

import torch
from torch import Tensor

from training.dice import Dice
from training.pixels import weighted_choice


def _distance(mask: Tensor, least_stretch: float, raggedness: float) -> Tensor:
    """From a point on the skin, in shares of the width, stretched along some direction."""
    dice, (height, width) = Dice.for_each(mask), mask.shape[2:]
    centre = weighted_choice(mask, 1)[..., None, None]
    y = (torch.arange(height, device=mask.device)[:, None] - centre // width) / width
    x = (torch.arange(width, device=mask.device) - centre % width) / width
    angle, stretch = dice.uniform(0, math.pi), least_stretch * (dice.uniform(0, 1) ** 2).exp()
    distance = torch.hypot((x * angle.cos() + y * angle.sin()) / stretch, (y * angle.cos() - x * angle.sin()) * stretch)
    return distance * (dice.uniform(0, raggedness) * dice.clouds(9, mask)).exp()


def patch(mask: Tensor, smallest: float, largest: float, least_stretch: float = 1) -> Tensor:
    """A ragged ellipse on the skin, with any edge. Radii are shares of the width."""
    dice = Dice.for_each(mask)
    radius = dice.log_uniform(smallest, largest)
    edge = least_stretch**0.5 / mask.shape[3] + radius * dice.uniform(0, 1.2) ** 2
    return ((radius - _distance(mask, least_stretch, 0.25)) / edge + 0.5).clamp(0, 1)


def arcs(mask: Tensor, thinnest: float, thickest: float) -> Tensor:
    """Parts of a thin ring, as folds of skin and the rims of glasses are. Half-widths are shares of the width."""
    dice = Dice.for_each(mask)
    off = (_distance(mask, 1, 0.08) - dice.uniform(0.07, 0.25)) / dice.log_uniform(thinnest, thickest)
    return (-off.square()).exp() * (2 * dice.clouds(5, mask) + 1).clamp(0, 1)


def shadow_shape(mask: Tensor) -> Tensor:
    """A bent edge across the picture, a band, or dappled shade; hard or soft."""
    dice, (height, width) = Dice.for_each(mask), mask.shape[2:]
    y = torch.linspace(-0.5, 0.5, height, device=mask.device)[:, None]
    x = torch.linspace(-0.5, 0.5, width, device=mask.device)
    angle = dice.uniform(0, 2 * math.pi)
    field = x * angle.cos() + y * angle.sin() + dice.uniform(-0.25, 0.25)
    field = field + dice.uniform(0, 0.5) ** 2 * dice.clouds(5, mask)
    field = torch.where(dice.chance(0.25), dice.uniform(0.04, 0.2) - field.abs(), field)
    return (field / dice.log_uniform(0.01, 0.4) + 0.5).clamp(0, 1)
