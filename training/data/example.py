"""One face to learn from, and the random view of it that a batch gets."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from model.files import replacing
from model.photo import Box, Photo, Size, to_srgb
from model.result import box_size, fitted_size
from model.views import box_within, scene_box, scene_view, upright_view

TRIM = (-0.07, 0.12)  # of the box, drawn for each side; below zero nothing is trimmed


@dataclass(frozen=True, eq=False)
class Example:
    photo: Photo
    box: Box
    maps: dict[str, np.ndarray]  # (h, w) or (h, w, C) labels over the box, at any size
    facts: dict[str, np.ndarray] = field(default_factory=dict)  # labels of the picture as a whole

    @classmethod
    def of(
        cls, photo: Photo, box: Box, maps: dict[str, np.ndarray], facts: dict[str, np.ndarray], side: int
    ) -> "Example":
        """An example that keeps only the box's surroundings, shrunk so that the box is at most `side` long."""
        wider, scale = scene_box(box, photo.size), min(1, side / max(box_size(box)))
        size = fitted_size(box_size(wider), round(scale * max(box_size(wider))))
        return cls(Photo(to_srgb(photo.linear(wider, size))), box_within(box, wider, size), maps, facts)

    def save(self, path: Path) -> None:
        halves = {name: values.astype(np.float16) for name, values in self.maps.items()}
        with replacing(path) as scratch:
            np.savez(scratch, allow_pickle=False, pixels=self.photo.pixels, box=self.box, **halves, **self.facts)

    @classmethod
    def load(cls, path: Path) -> "Example":
        with np.load(path) as file:
            arrays = dict(file)
        photo, box = Photo(arrays.pop("pixels")), tuple(arrays.pop("box").tolist())
        maps = {name: values for name, values in arrays.items() if values.ndim > 1}
        return cls(photo, box, maps, {name: values for name, values in arrays.items() if name not in maps})

    def view(self, size: Size, rng: np.random.Generator | None = None) -> dict[str, np.ndarray]:
        """`crop`, `scene` and the labels, as float32 with channels first. `rng` trims and mirrors them at random."""
        box = self.box
        if rng:
            inward = rng.uniform(*TRIM, 4).clip(0) * np.tile(box_size(box), 2) * (1, 1, -1, -1)
            box = tuple(np.add(box, inward.astype(int)).tolist())
        pictures = {"crop": upright_view(self.photo, box, size), "scene": scene_view(self.photo, box)}
        for name, values in self.maps.items():
            x0, y0, x1, y1 = box_within(box, self.box, (values.shape[1], values.shape[0]))
            part = values[y0:y1, x0:x1].astype(np.float32)
            resized = cv2.resize(part, size, interpolation=cv2.INTER_AREA if size[0] < x1 - x0 else cv2.INTER_LINEAR)
            pictures[name] = np.atleast_3d(resized).transpose(2, 0, 1)
        if rng and rng.random() < 0.5:
            pictures = {name: values[..., ::-1] for name, values in pictures.items()}
            if "normals" in pictures:
                pictures["normals"] = pictures["normals"] * np.array([-1, 1, 1], np.float32)[:, None, None]
        return pictures | {name: np.asarray(values, np.float32) for name, values in self.facts.items()}
