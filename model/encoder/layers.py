"""What the networks are made of."""

from typing import NamedTuple

from torch import Tensor, nn


class Graph(NamedTuple):
    """A part of a network that becomes one ONNX file. `module(**inputs)` gives a dictionary of tensors."""

    module: nn.Module
    inputs: dict[str, Tensor]  # examples
    free_axes: dict[str, dict[int, str]] | None = None  # for each input, the axes that may have any length


def convolutions(inputs: int, outputs: int, count: int) -> nn.Sequential:
    """3×3 convolutions, each followed by batch normalisation and ReLU."""
    layers: list[nn.Module] = []
    for width in [inputs] + [outputs] * (count - 1):
        layers += [nn.Conv2d(width, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)
