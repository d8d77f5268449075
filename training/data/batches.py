"""The batch of each step, which depends on nothing but the seed, the process and the step's number."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset

from model.photo import Size
from training.data.example import Example
from training.losses import Batch

SHARE_REAL = 0.25  # of a batch that also has renders
SHARE_FEEDBACK = 0.125


@dataclass(frozen=True)
class Examples:
    """Files of examples."""

    photos: dict[Path, str]  # with the person shown
    renders: Sequence[Path] = ()
    feedback: Sequence[Path] = ()


def stacked(files: Sequence[Path], size: Size, rng: np.random.Generator | None = None) -> Batch:
    views = [Example.load(file).view(size, rng) for file in files]
    return {name: torch.from_numpy(np.stack([view[name] for view in views])) for name in views[0]}


class Batches(Dataset):
    """Gives `real`, `rendered` and `feedback`, as far as there are any. Real photos come in twos of one person."""

    def __init__(self, examples: Examples, size: Size, count: int, seed: tuple[int, int]) -> None:
        self.examples, self.size, self.seed = examples, size, seed
        by_person = defaultdict(list)
        for file, person in examples.photos.items():
            by_person[person].append(file)
        self.people = list(by_person.values())
        # Somebody with many photos is seen more often, but not in proportion.
        weights = np.sqrt([len(files) for files in self.people])
        self.chances = weights / weights.sum()
        self.twos = max(1, round(count * (SHARE_REAL if examples.renders else 1) / 2))
        self.counts = {"rendered": max(1, count - 2 * self.twos), "feedback": max(1, round(count * SHARE_FEEDBACK))}

    def __getitem__(self, step: int) -> dict[str, Batch]:
        rng = np.random.default_rng((*self.seed, step))
        files, same_person = [], []
        for first, second in rng.choice(len(self.people), (self.twos, 2), p=self.chances):
            own = self.people[first]
            pool = own if len(own) > 1 else own + self.people[second][:1]
            files += [pool[index] for index in rng.choice(len(pool), 2, replace=False)]
            same_person += [float(len(own) > 1)] * 2
        batches = {"real": stacked(files, self.size, rng) | {"same_person": torch.tensor(same_person)}}
        for name, available in (("rendered", self.examples.renders), ("feedback", self.examples.feedback)):
            if available:
                chosen = [available[index] for index in rng.integers(len(available), size=self.counts[name])]
                batches[name] = stacked(chosen, self.size, rng)
        return batches
