"""The part of training that differs between networks."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from model.config import ModelConfig
from training.data.packs import Batch, Pack
from training.run import Run


class Lesson(nn.Module, ABC):
    """A network with its data and its losses."""

    presets: ClassVar[dict[str, ModelConfig]]

    def __init__(self, run: Run, network: nn.Module) -> None:
        super().__init__()
        self.run, self.network = run, network

    @abstractmethod
    def packs(self) -> dict[str, Pack]:
        """Make or find the data."""

    @abstractmethod
    def draw(self, packs: dict[str, Pack], rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Which rows of each pack a step gets. Their number must be the same at every step."""

    @abstractmethod
    def forward(self, rows: dict[str, Batch], progress: Tensor) -> dict[str, Tensor]:
        """Named, weighted losses. `progress` runs from 0 to 1. What may be done here is said in training.step."""

    @abstractmethod
    def review(self, network: nn.Module, folder: Path) -> dict[str, float]:
        """Figures of the averaged network on data kept for testing. Pictures go to `folder`."""

    def mixed(self) -> AbstractContextManager:
        """Mixed precision, where the run has it."""
        cuda = next(self.network.parameters()).is_cuda
        enabled = torch.cuda.is_bf16_supported(including_emulation=False) if cuda else self.run.bfloat16
        return torch.autocast("cuda" if cuda else "cpu", torch.bfloat16, enabled, cache_enabled=False)
