"""The block that the encoders are made of."""

from torch import nn


def convolutions(inputs: int, outputs: int, count: int) -> nn.Sequential:
    """3×3 convolutions, each followed by batch normalisation and ReLU."""
    layers: list[nn.Module] = []
    for width in [inputs] + [outputs] * (count - 1):
        layers += [nn.Conv2d(width, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)
