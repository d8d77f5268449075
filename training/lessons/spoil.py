"""Augmentation on the training device: other colours, blur, noise, backdrops and things in the way.

Pictures are (B, 3, H, W) sRGB from 0 to 1.
"""

import torch
from torch import Tensor
from torch.nn import functional

LUMA = (0.3, 0.59, 0.11)


def uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """(B, channels, 1, 1) draws."""
    return low + (high - low) * torch.rand(len(like), channels, 1, 1, device=like.device)


def normal(like: Tensor, spread: float, channels: int = 1) -> Tensor:
    return spread * torch.randn(len(like), channels, 1, 1, device=like.device)


def chance(like: Tensor, probability: float) -> Tensor:
    """(B, 1, 1, 1) ones and zeros."""
    return (uniform(like, 0, 1) < probability).float()


def clouds(like: Tensor, cells: int, channels: int = 1) -> Tensor:
    """Smooth noise of about unit spread, with so many cells across the picture."""
    coarse = torch.randn(len(like), channels, cells, cells, device=like.device)
    return functional.interpolate(coarse, like.shape[2:], mode="bilinear", align_corners=True)


def _paint(like: Tensor) -> Tensor:
    """Any colour, often a grey, flat or mottled."""
    colour = uniform(like, 0.02, 1) + normal(like, 0.15, 3) * chance(like, 0.5)
    return (colour + clouds(like, 12) * uniform(like, 0, 0.2) * chance(like, 0.5)).clamp(0, 1)


def replace_backdrops(pictures: Tensor, cover: Tensor, share: float = 0.2) -> Tensor:
    """`cover` (B, 1, H, W) is 1 on the person."""
    return torch.lerp(pictures, _paint(pictures), (1 - cover) * chance(pictures, share))


def obstruct(pictures: Tensor, share: float = 0.15) -> Tensor:
    blots = (12 * (clouds(pictures, 5) - uniform(pictures, 0.7, 1.5))).clamp(0, 1)
    return torch.lerp(pictures, _paint(pictures), blots * chance(pictures, share))


def degrade(pictures: Tensor) -> Tensor:
    """Another camera's colours, sharpness and noise. One picture in four is left as it is."""
    strength = uniform(pictures, 0.3, 1) * chance(pictures, 0.75)
    grey = (pictures * pictures.new_tensor(LUMA)[:, None, None]).sum(1, keepdim=True)
    saturation = (normal(pictures, 0.3) * strength).exp() * (1 - chance(pictures, 0.04))
    gains = normal(pictures, 0.15) + normal(pictures, 0.06, 3) + clouds(pictures, 4) * uniform(pictures, 0, 0.08)
    pictures = (torch.lerp(grey, pictures, saturation) * (gains * strength).exp()).clamp(1e-4, 1)
    pictures = pictures ** (normal(pictures, 0.2) * strength).exp()
    blurred = functional.avg_pool2d(pictures, 3, 1, 1, count_include_pad=False)
    softer = functional.avg_pool2d(blurred, 5, 1, 2, count_include_pad=False)
    pictures = torch.lerp(pictures, blurred, uniform(pictures, -1, 1) * strength)  # Below 0 it sharpens.
    pictures = torch.lerp(pictures, softer, uniform(pictures, 0, 1) * chance(pictures, 0.08))
    noise = torch.randn_like(grey) * uniform(pictures, 0, 0.16) ** 2
    return (pictures + noise * strength).clamp(0, 1)


def spoil(pictures: Tensor) -> Tensor:
    return degrade(obstruct(pictures))
