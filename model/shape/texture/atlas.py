"""What lies under each texel of a head's texture."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy import sparse

from model.shape.head import HeadModel, Part

OFF_HEAD = 255
MIN_AREA = 1e-12


@dataclass(frozen=True, eq=False)
class Atlas:
    side: int
    parts: np.ndarray  # (S, S): a Part, or OFF_HEAD
    corners: sparse.csr_array  # (S * S, V): the weights of the vertices around each texel

    def spread(self, values: np.ndarray) -> np.ndarray:
        """(V, ...) values of the vertices as an (S, S, ...) texture; zero off the head."""
        return (self.corners @ values.astype(np.float32)).reshape(self.side, self.side, *values.shape[1:])

    def shows(self, *parts: Part) -> np.ndarray:
        return np.isin(np.arange(256), parts)[self.parts]


@lru_cache(maxsize=4)
def atlas(head: HeadModel, side: int) -> Atlas:
    """Drawn rather than ray-cast, which would hold up every other thread for a third of a second."""
    places = (head.uv[head.triangle_uv] * (1, -1) + (0, 1)) * side - 0.5
    drawn = np.full((side, side), -1, np.int32)
    for index, corners in enumerate(np.rint(places * 16).astype(np.int32)):
        cv2.fillConvexPoly(drawn, corners, index, shift=4)
    found = drawn >= 0
    triangle = drawn[found]

    homogeneous = np.dstack([places, np.ones(places.shape[:2])])
    homogeneous[abs(np.linalg.det(homogeneous)) < MIN_AREA] = np.eye(3)
    to_weights = np.linalg.inv(homogeneous).astype(np.float32).take(triangle, axis=0)
    rows, columns = (index.astype(np.float32)[:, None] for index in np.nonzero(found))
    weights = (columns * to_weights[:, 0] + rows * to_weights[:, 1] + to_weights[:, 2]).clip(1e-6)
    weights /= (weights @ np.ones(3, np.float32))[:, None]

    starts = np.append(np.int32(0), 3 * np.cumsum(found, dtype=np.int32))
    vertices = head.triangles.astype(np.int32).take(triangle, axis=0)
    return Atlas(
        side,
        np.where(found, head.triangle_parts.astype(np.uint8)[drawn], np.uint8(OFF_HEAD)),
        sparse.csr_array((weights.ravel(), vertices.ravel(), starts), shape=(side * side, len(head.mean))),
    )
