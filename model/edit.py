"""Edit the skin in a photo: photo + decode(edited maps) − decode(maps)."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from model.errors import InputError
from model.face.regions import REGIONS
from model.photo import Photo, to_linear, to_srgb
from model.physics.constants import DAYLIGHT, DAYLIGHT_RANGE_K, LUMINANCE
from model.result import MAPS, SKIN_MAPS, Decomposition, Scene, box_size, fitted_size
from model.tiles import as_pixels, for_each_tile, resampled, stretched_rows
from model.weights import Model

EDIT_RANGES = {
    "melanin": (0.0, 10.0),
    "haemoglobin": (0.0, 10.0),
    "specular": (0.0, 10.0),
    "shading": (0.0, 2.0),
    "light_k": DAYLIGHT_RANGE_K,
    "camera": (-3.0, 3.0),
}
FEATHER = 0.015  # of the box's longer side


@dataclass(frozen=True)
class Edit:
    """The defaults change nothing."""

    melanin: float = 1.0  # multipliers
    haemoglobin: float = 1.0
    specular: float = 1.0
    shading: float = 1.0  # the shading's contrast; 0 is flat light
    light_k: float | None = None  # relight the whole photo with daylight of this colour temperature
    camera: tuple[float, float] = (0.0, 0.0)  # shift of the first two components, in standard deviations
    region: str | None = None  # limit the changes to the skin to one of REGIONS

    def __post_init__(self) -> None:
        for name, (low, high) in EDIT_RANGES.items():
            given = getattr(self, name)
            if given is not None and not all(low <= value <= high for value in np.ravel(given)):
                raise InputError(f"{name} must be from {low:g} to {high:g}, not {given}")
        if self.region is not None and self.region not in REGIONS:
            raise InputError(f"the region must be one of {', '.join(REGIONS)}")


PRESETS = {"matte": Edit(specular=0.35), "tan": Edit(melanin=1.4), "flush": Edit(haemoglobin=2.0)}


def edit(photo: Photo, result: Decomposition, change: Edit, model: Model) -> Photo:
    """The edited photo, at its full size and depth. Outside the mask only a change of light has any effect."""
    if replace(change, region=None) == Edit():
        return photo
    scene = result.scene
    before, after = scene.optics(model), _changed_scene(scene, change).optics(model)
    flat = result.report["exposure"]["shading"] ** (1 - change.shading)
    constant = {
        "gains": np.array([change.melanin, change.haemoglobin, change.shading, flat, change.specular], np.float32),
        "tables": np.concatenate([before["table"], after["table"]]),
        "cast": scene.cast[None],
    }
    region = None if change.region is None else _region_weight(result, change.region)
    (x0, y0, x1, y1), size = result.box, box_size(result.box)
    pixels = photo.pixels.copy()
    inside = pixels[y0:y1, x0:x1]

    def edit_tile(rows: slice) -> None:
        weight = stretched_rows(result.mask[None], size, rows)
        if region is not None:
            weight = weight * stretched_rows(region[None], size, rows)
        touched = np.flatnonzero(weight.any((0, 1)))
        if not len(touched):
            return
        columns = slice(touched[0], touched[-1] + 1)
        maps = [stretched_rows(getattr(result, name)[None], size, rows)[..., columns] for name in SKIN_MAPS]
        tile = inside[rows, columns]
        edited = model.run(
            "recolour",
            observed=as_pixels(to_linear(tile)),
            maps=np.concatenate(maps, dtype=np.float16).reshape(1, len(maps), -1),
            weight=weight[..., columns].astype(np.float16).reshape(1, 1, -1),
            **constant,
        )["edited"]
        tile[:] = to_srgb(cv2.merge(list(edited.reshape(3, *tile.shape[:2]))), pixels.dtype)

    for_each_tile(edit_tile, size, model.tile_pixels)
    return replace(photo, pixels=pixels if change.light_k is None else _tinted(pixels, after["light_colour"][0]))


def _changed_scene(scene: Scene, change: Edit) -> Scene:
    scene = replace(scene, camera=scene.camera + np.pad(change.camera, (0, len(scene.camera) - len(change.camera))))
    return scene if change.light_k is None else replace(scene, light_weights=DAYLIGHT, temperature_k=change.light_k)


def _region_weight(result: Decomposition, name: str) -> np.ndarray:
    region = (result.regions == REGIONS.index(name) + 1).astype(np.float32)
    if not region.any():
        raise InputError(f"this result shows no {name.replace('_', ' ')}")
    return cv2.GaussianBlur(region, (0, 0), FEATHER * max(region.shape) * (0.3 if name == "lips" else 1))


def _tinted(pixels: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Every pixel under a light of another colour and the same luminance."""
    codes = np.arange(np.iinfo(pixels.dtype).max + 1, dtype=pixels.dtype)[None, :, None].repeat(3, 2)
    return cv2.LUT(pixels, to_srgb(to_linear(codes) * (colour / (colour @ LUMINANCE)), pixels.dtype))


def shrink(photo: Photo, result: Decomposition, side: int) -> tuple[Photo, Decomposition]:
    """A small copy of a photo and its result, on which edits are quick whatever the photo's size."""
    width, height = fitted_size(photo.size, side)
    scale = np.tile(np.divide((width, height), photo.size), 2)
    x0, y0, x1, y1 = np.rint(result.box * scale).astype(int).tolist()
    x0, y0 = min(x0, width - 1), min(y0, height - 1)
    box = x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)
    maps: dict[str, Any] = {name: resampled(getattr(result, name), box_size(box)).astype(np.float16) for name in MAPS}
    return Photo(photo.srgb_u8(size=(width, height))), replace(result, box=box, **maps)
