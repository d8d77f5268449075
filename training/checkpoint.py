"""The file from which a run resumes."""

import pickle

import torch
from torch import nn

from model.errors import InputError
from model.files import replacing
from training.run import Run

CHECKPOINT_FORMAT = 1

History = list[dict[str, float]]


class Checkpoint:
    def __init__(self, run: Run, parts: dict[str, nn.Module | torch.optim.Optimizer]) -> None:
        self.parts, self.folder = parts, run.out / "training"
        self.path = self.folder / "checkpoint.pt"
        self.shape = [run.config.encoder, run.config.widths, run.config.size]
        self.folder.mkdir(parents=True, exist_ok=True)

    def restore(self) -> History:
        """Load the parts, if the run has been saved before."""
        if not self.path.exists():
            return []
        try:
            saved = torch.load(self.path, map_location="cpu")
        except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(f"{self.path} is damaged; delete it to start again") from error
        if saved["format"] > CHECKPOINT_FORMAT:
            raise InputError(f"{self.path} was written by a newer BioFaceNet")
        if saved["shape"] != self.shape:
            raise InputError(f"{self.path} belongs to a run with another preset; choose another --out")
        for name, part in self.parts.items():
            part.load_state_dict(saved[name])
        return saved["history"]

    def save(self, history: History) -> None:
        states = {name: part.state_dict() for name, part in self.parts.items()}
        with replacing(self.path) as scratch:
            torch.save({"format": CHECKPOINT_FORMAT, "shape": self.shape, "history": history, **states}, scratch)
