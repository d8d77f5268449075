"""What cameras, filters and file formats do to a photo, none of which changes the skin."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from model.encoder.production import luminance
from model.photo import to_linear, to_srgb
from training.changes import WARMTH, sometimes, uniform
from training.losses import Batch, masked_mean

PALETTE_SHARE = 0.6  # of the restyled pictures
PALETTE_COLOURS = (40, 257)


def restyled(batch: Batch, chosen: Tensor) -> Batch:
    """The `crop` and `scene`, with each of the (B, 1, 1, 1) chosen rows either graded or cut down to a palette."""
    few_colours = chosen * sometimes(len(chosen), PALETTE_SHARE, chosen)
    pictures = _graded(batch, chosen - few_colours)
    crops = [_in_palette(crop) if few else crop for crop, few in zip(pictures["crop"], few_colours, strict=True)]
    return pictures | {"crop": torch.stack(crops)}


def _in_palette(crop: Tensor) -> Tensor:
    """A (3, H, W) crop as a GIF or an indexed PNG would hold it: rare colours, such as the lips', are lost."""
    picture = Image.fromarray(to_srgb(np.ascontiguousarray(crop.permute(1, 2, 0).cpu())))
    indexed = picture.quantize(int(torch.randint(*PALETTE_COLOURS, ())))
    return crop.new_tensor(to_linear(np.array(indexed.convert("RGB")))).permute(2, 0, 1)


def _graded(batch: Batch, chosen: Tensor) -> Batch:
    """Other contrast, saturation and warmth, perhaps haze, and less detail."""
    crop, count = batch["crop"], len(chosen)
    pivot = masked_mean(luminance(crop), batch["mask"])[..., None, None].clamp(min=1e-3)
    contrast, saturation = (1 + chosen * uniform(count, low, high, crop) for low, high in ((-0.1, 0.3), (-0.25, 0.35)))
    warmth = (chosen * uniform(count, -0.1, 0.4, crop) * crop.new_tensor(WARMTH)[:, None, None]).exp()
    haze = chosen * uniform(count, -0.4, 0.45, crop).relu() ** 2

    def grade(picture: Tensor) -> Tensor:
        picture = pivot * ((picture / pivot + haze) / (1 + haze)) ** contrast * warmth
        return torch.lerp(luminance(picture).expand_as(picture), picture, saturation).clamp(0, 1)

    crop = grade(crop)
    coarse = functional.interpolate(functional.avg_pool2d(crop, 3), crop.shape[2:], mode="bilinear")
    return {
        "crop": torch.lerp(crop, coarse, chosen * uniform(count, 0, 1.3, crop).clamp(max=1)),
        "scene": grade(batch["scene"]),
    }
