"""What is believed of a head before its photos are seen."""

import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from model.assets import ASSETS
from model.shape.head import HeadModel, Part

PEOPLE_FILE = ASSETS / "shape" / "people.npz"
IMMOVABLE = 1e10
UNSEEN_MM = 0.7  # how far, as a root mean square, scalp, ears and neck may stray at the cost of one deviation


@dataclass(frozen=True, eq=False)
class Prior:
    """A Gaussian over the identity's coefficients."""

    mean: np.ndarray  # (K,)
    precision: np.ndarray  # (K, K)

    @classmethod
    def mean_face(cls, head: HeadModel) -> "Prior":
        """Allows no other identity."""
        return cls(np.zeros(len(head.identity)), IMMOVABLE * np.eye(len(head.identity)))


def steadiness(head: HeadModel) -> np.ndarray:
    """(K, K) precision that keeps the parts that no term measures from swinging with the face's small errors."""
    unseen = (head.parts == Part.SKIN) & (head.masks["face"] < 0.05)
    modes = head.identity[:, unseen].reshape(len(head.identity), -1).astype(float)
    return modes @ modes.T / (unseen.sum() * UNSEEN_MM**2)


@lru_cache(maxsize=4)
def identity_prior(head: HeadModel) -> Prior:
    """For the modes that ship, what was measured on real people. Any other model is taken at its word."""
    with np.load(PEOPLE_FILE) as people:
        if int(people["modes_crc"]) == modes_crc(head):
            return Prior(people["mean"], np.linalg.inv(people["covariance"]) + steadiness(head))
    return own_prior(head)


def own_prior(head: HeadModel) -> Prior:
    count = len(head.identity)
    return Prior(np.zeros(count), np.eye(count) + steadiness(head))


def modes_crc(head: HeadModel) -> int:
    return zlib.crc32(head.identity.tobytes(), zlib.crc32(head.mean.tobytes()))
