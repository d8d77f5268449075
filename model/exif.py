"""The two things that are taken from a photo's EXIF data: which way is up, and the focal length."""

import math
from numbers import Real

import cv2
import numpy as np
from PIL import ExifTags, Image

# Per EXIF orientation: whether to swap rows and columns, then cv2.flip's code.
TURNS = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)}
FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
MM_PER_INCH = 25.4
RESOLUTION_UNITS_MM: dict[float, float] = {3: 10, 4: 1, 5: 0.001}  # by EXIF's code; the default is the inch
PLAUSIBLE_FOCAL_PER_DIAGONAL = (0.2, 50)  # about 9 to 2000 mm on a full frame


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    swap, flip = TURNS.get(orientation, (False, None))
    pixels = cv2.transpose(pixels) if swap else np.ascontiguousarray(pixels)
    return pixels if flip is None else cv2.flip(pixels, flip)


def focal_px_of(image: Image.Image) -> float | None:
    """From the 35 mm equivalent, or else from the sensor's pixel pitch. Both survive resizing; neither, cropping."""
    exif, tag = image.getexif().get_ifd(ExifTags.IFD.Exif), ExifTags.Base

    def number(name: ExifTags.Base) -> float:
        return float(exif[name]) if isinstance(exif.get(name), Real) else 0.0

    diagonal_px = math.hypot(*image.size)
    focal_per_diagonal = number(tag.FocalLengthIn35mmFilm) / FULL_FRAME_DIAGONAL_MM
    recorded_diagonal_px = math.hypot(number(tag.ExifImageWidth), number(tag.ExifImageHeight))
    if not focal_per_diagonal and recorded_diagonal_px:
        unit_mm = RESOLUTION_UNITS_MM.get(number(tag.FocalPlaneResolutionUnit), MM_PER_INCH)
        recorded_focal_px = number(tag.FocalLength) * number(tag.FocalPlaneXResolution) / unit_mm
        focal_per_diagonal = recorded_focal_px / recorded_diagonal_px
    shortest, longest = PLAUSIBLE_FOCAL_PER_DIAGONAL
    return focal_per_diagonal * diagonal_px if shortest < focal_per_diagonal < longest else None
