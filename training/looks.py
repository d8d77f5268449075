"""What cameras, filters and file formats do to a photo, none of which changes the skin."""

import torch
from torch import Tensor
from torch.nn import functional

from model.physics.colour import luminance
from training.changes import WARMTH
from training.data.packs import Batch
from training.dice import Dice
from training.losses import masked_mean

PALETTE_ONE_IN = 3  # of the restyled pictures
PALETTE_COLOURS = (32, 96)


def restyled(batch: Batch, chosen: Tensor) -> Batch:
    """The `crop` and `scene`, with each of the (B, 1, 1, 1) chosen rows either graded or cut down to a palette."""
    few, to_grade = slice(None, None, PALETTE_ONE_IN), chosen.clone()
    to_grade[few].zero_()
    pictures = _graded(batch, to_grade)
    pictures["crop"][few] = torch.lerp(batch["crop"][few], _in_palette(batch["crop"][few]), chosen[few])
    return pictures


def _in_palette(crop: Tensor) -> Tensor:
    """Crops as a GIF or an indexed PNG would hold them, by a round of k-means. Rare colours, as the lips', go."""
    fewest, most = PALETTE_COLOURS
    colours = crop.flatten(2).mT.sqrt()
    picked = torch.randint(colours.shape[1], (most,), device=crop.device)
    used = torch.arange(most, device=crop.device) < Dice.for_each(crop).uniform(fewest, most)[..., 0]
    palette = torch.where(used.mT, colours[:, picked], 9.0)

    def nearest(points: Tensor) -> Tensor:
        return torch.baddbmm(palette.square().sum(2)[:, None], points, palette.mT, alpha=-2).argmin(2, keepdim=True)

    some = colours[:, ::7]
    members = (nearest(some) == torch.arange(most, device=crop.device)).float().mT
    palette = (members @ some + palette) / (members.sum(2, keepdim=True) + 1)
    return palette.take_along_dim(nearest(colours), 1).square().mT.reshape(crop.shape)


def _graded(batch: Batch, chosen: Tensor) -> Batch:
    """Other contrast, saturation and warmth, perhaps haze, and less detail."""
    crop, dice = batch["crop"], Dice.for_each(chosen)
    pivot = masked_mean(luminance(crop), batch["mask"])[..., None, None].clamp(min=1e-3)
    contrast, saturation = (1 + chosen * dice.uniform(low, high) for low, high in ((-0.1, 0.3), (-0.25, 0.35)))
    warmth = (chosen * dice.uniform(-0.1, 0.4) * crop.new_tensor(WARMTH)[:, None, None]).exp()
    haze = chosen * dice.uniform(-0.4, 0.45).relu() ** 2

    def grade(picture: Tensor) -> Tensor:
        picture = pivot * ((picture / pivot + haze) / (1 + haze)) ** contrast * warmth
        return torch.lerp(luminance(picture).expand_as(picture), picture, saturation).clamp(0, 1)

    crop = grade(crop)
    coarse = functional.interpolate(functional.avg_pool2d(crop, 3), crop.shape[2:], mode="bilinear")
    return {
        "crop": torch.lerp(crop, coarse, chosen * dice.uniform(0, 1.3).clamp(max=1)),
        "scene": grade(batch["scene"]),
    }
