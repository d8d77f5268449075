"""Between a photo's camera and the window in which `3ddfa` and `prnet` see a head."""

from dataclasses import dataclass

import cv2
import numpy as np

from model.face.window import Window
from model.photo import Photo
from model.shape.fit import USUAL_DISTANCE_MM, HeadFit
from model.shape.networks.chart import PIVOT, WINDOW_MM
from model.shape.raycast import Pinhole, normalise


@dataclass(frozen=True, eq=False)
class Placement:
    """A head as a camera that is aimed at its pivot would see it."""

    rotation: np.ndarray  # (3, 3) from the head's axes to that camera's
    pixel: np.ndarray  # (2,) of the pivot in the photo
    px_per_mm: float
    distance_mm: float

    @classmethod
    def of(cls, fit: HeadFit) -> "Placement":
        pivot = fit.to_camera(PIVOT).astype(float)
        px_per_mm, distance_mm = fit.camera.focal_px / -pivot[2], float(np.linalg.norm(pivot))
        return cls(_aimed_along(pivot).T @ fit.rotation, fit.camera.project(pivot), px_per_mm, distance_mm)

    def window(self) -> Window:
        """Centred on the pivot, with the head upright."""
        right, up = self.rotation[:2, 1]
        return Window(self.pixel, WINDOW_MM * self.px_per_mm, float(np.arctan2(right, up)))

    def in_photo(self, photo: Photo) -> tuple[Pinhole, np.ndarray, np.ndarray]:
        """The photo's camera, and the rotation and translation from the head's frame into its space."""
        camera = Pinhole.centred(*photo.size, photo.focal_px or self.px_per_mm * USUAL_DISTANCE_MM)
        ray = camera.rays(self.pixel).astype(float)
        rotation = _aimed_along(ray) @ self.rotation
        return camera, rotation, ray / -ray[2] * camera.focal_px / self.px_per_mm - rotation @ PIVOT


def _aimed_along(ray: np.ndarray) -> np.ndarray:
    """The (3, 3) least turn that takes a camera's line of sight onto a ray."""
    axis = np.cross(normalise(ray), (0, 0, 1))
    return cv2.Rodrigues(normalise(axis) * np.arcsin(np.linalg.norm(axis)))[0]
