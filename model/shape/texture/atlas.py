"""What lies under each texel of a head's texture."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy import sparse

from model.shape.head import HeadModel, Part
from model.shape.raycast import normalise

OFF_HEAD = 255
MIN_AREA = 1e-12
EYE_FRONT_MM, EYE_FRONT_SHARE = 11, 0.85  # so much of an eyeball, from its pupil, gets this share of its tile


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


def from_pupil_mm(head: HeadModel) -> np.ndarray:
    """(V,) along the eyeball; zero elsewhere."""
    arcs = np.zeros(len(head.mean))
    for part, centre, radius, gaze in zip((Part.LEFT_EYE, Part.RIGHT_EYE), *head.eyeballs(head.mean), strict=True):
        ball = head.parts == part
        arcs[ball] = radius * np.arccos(((head.mean[ball] - centre) @ gaze / radius).clip(-1, 1))
    return arcs


@lru_cache(maxsize=4)
def uv_sources(head: HeadModel) -> np.ndarray:
    """(U,): the vertex that each UV belongs to."""
    source = np.zeros(len(head.uv), int)
    source[head.triangle_uv] = head.triangles
    return source


@lru_cache(maxsize=4)
def texture_uv(head: HeadModel) -> np.ndarray:
    """(U, 2): the head's UVs, with the irises enlarged within their tiles."""
    uv, arcs = head.uv.copy(), from_pupil_mm(head)[uv_sources(head)]
    for part in (Part.LEFT_EYE, Part.RIGHT_EYE):
        ball = head.parts[uv_sources(head)] == part
        centre = uv[ball][arcs[ball].argmin()]
        spokes = uv[ball] - centre
        shares = np.interp(arcs[ball], (0, EYE_FRONT_MM, arcs.max()), (0, EYE_FRONT_SHARE, 1))
        uv[ball] = centre + normalise(spokes) * shares[:, None] * abs(spokes).max()
    return uv


@lru_cache(maxsize=4)
def atlas(head: HeadModel, side: int) -> Atlas:
    """Drawn rather than ray-cast, which would hold up every other thread for a third of a second."""
    places = (texture_uv(head)[head.triangle_uv] * (1, -1) + (0, 1)) * side - 0.5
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
