"""What goes into a reconstruction, and what comes out."""

from dataclasses import dataclass

import numpy as np

from model.face.find import Face
from model.photo import Box, Photo
from model.shape.fit import HeadFit
from model.shape.head import HeadModel
from model.shape.methods.estimate import Bust
from model.shape.reconstruct.shading import Shading
from model.shape.reconstruct.solver import Beliefs, Equations


@dataclass(frozen=True)
class Pin:
    """Says that a point of the head's surface is seen at a pixel of the photo."""

    triangle: int
    weights: tuple[float, float, float]  # of the triangle's corners
    pixel: tuple[float, float]


@dataclass(frozen=True, eq=False)
class View:
    photo: Photo
    name: str  # for warnings
    face: Face | None  # None if the face finder saw none
    pins: tuple[Pin, ...] = ()
    lens: str | None = None  # Views with the same value, such as one video's frames, have one field of view.
    profile: HeadFit | None = None  # 3DDFA's head, where that gave `face` in the face finder's place
    regressed: HeadFit | None = None  # what 3DDFA makes of `face`, if it has been asked already


@dataclass(frozen=True, eq=False)
class FittedView:
    view: View
    fit: HeadFit  # camera, pose and expression, with the identity that all views share
    used: bool  # False without a face or enough pins: the pose is then only something to pin on
    error_mm: float  # see view_error_mm; where there is no face, the pins' mean miss; NaN if not used
    mean_face_error_mm: float  # the same for the mean face, in its own best pose and expression
    light: np.ndarray  # (9,) see Shading.harmonics; zeros where there is no face


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the photos say without any pins, kept so that a refit need not read them again. Keys index the views."""

    equations: Equations
    beliefs: Beliefs
    fits: tuple[HeadFit, ...]
    mean_faces: tuple[HeadFit, ...]  # the mean head, in each view's best pose and expression
    landmarks: dict[int, np.ndarray]
    shadings: dict[int, Shading]
    warnings: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Meshes have the topology of `head`, and lie in its frame."""

    head: HeadModel
    identity: np.ndarray
    views: tuple[FittedView, ...]
    evidence: Evidence | None  # None for a network's head, which takes no pins
    warnings: tuple[str, ...] = ()
    bust: Bust | None = None  # PIFuHD's surface, in the first view's camera space

    @property
    def shadings(self) -> dict[int, Shading]:
        return self.evidence.shadings if self.evidence else {}

    def neutral(self) -> np.ndarray:
        """(V, 3) with no expression."""
        return self.views[0].fit.shape(neutral=True)

    def vertices(self, view: int = 0) -> np.ndarray:
        """(V, 3) with a view's expression."""
        return self.views[view].fit.shape()

    def landmarks68(self, view: int = 0) -> np.ndarray:
        """(68, 3) on `vertices(view)`."""
        return self.head.landmarks68(self.vertices(view))


@dataclass(frozen=True, eq=False)
class DepthSurface:
    """What a photo shows of the person beyond the head model, such as hair, as a sheet in the head's frame."""

    vertices: np.ndarray  # (N, 3)
    triangles: np.ndarray  # (T, 3), anticlockwise from the camera
    pixels: np.ndarray  # (N, 2): where each vertex lies in the photo
    box: Box  # of the photo; holds all of `pixels`
