"""Colour profiles, and the way from them to sRGB."""

from functools import lru_cache
from typing import Any

import cv2
import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from model.errors import InputError
from model.srgb import to_linear

# Codes of ITU-T H.273, by which a HEIF file can state its colours in place of a profile.
HDR_CURVES = (16, 18)  # PQ and HLG
WIDE_PRIMARIES = (9, 12)  # BT.2020 and Display P3


def profile_of(image: Image.Image) -> bytes:
    """The ICC profile, or nothing for sRGB. Cameras mark Adobe RGB in the EXIF data alone (DCF option R03)."""
    if image.info.get("icc_profile"):
        return image.info["icc_profile"]
    if image.info.get("nclx_profile"):
        return _profile_of_codes(image.info["nclx_profile"])
    if image.format in ("JPEG", "MPO") and ExifTags.IFD.Interop in image.getexif().get_ifd(ExifTags.IFD.Exif):
        option = image.getexif().get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex)
        return imagecodecs.cms_profile("adobergb") if option == "R03" else b""
    return b""


def _profile_of_codes(stated: dict[str, Any]) -> bytes:
    if stated["transfer_characteristics"] in HDR_CURVES:
        raise InputError("the image is HDR (PQ or HLG), whose colours would be misread: export it as SDR")
    if stated["color_primaries"] not in WIDE_PRIMARIES:
        return b""
    white, *primaries = (
        (stated[f"color_primary_{name}_x"], stated[f"color_primary_{name}_y"], 1.0)
        for name in ("white", "red", "green", "blue")
    )
    curve = to_linear(np.arange(256, dtype=np.uint8))
    return imagecodecs.cms_profile("rgb", whitepoint=white, primaries=sum(primaries, ()), transferfunction=curve)


def colour_space(profile: bytes) -> bytes:
    return profile[16:20]


@lru_cache(maxsize=8)
def is_srgb(profile: bytes) -> bool:
    """Whether converting would change nothing but rounding. Profiles' names cannot be trusted for this."""
    probe = (np.indices((16, 16, 16), np.uint8) * 17).T.reshape(64, 64, 3)
    return bool(cv2.absdiff(converted_to_srgb(probe, profile, "rgb"), probe).max() <= 2)


def converted_to_srgb(pixels: np.ndarray, profile: bytes, space: str) -> np.ndarray:
    exact = imagecodecs.CMS.FLAGS.NOOPTIMIZE if pixels.dtype == np.uint16 else 0
    try:
        return imagecodecs.cms_transform(
            np.ascontiguousarray(pixels),
            profile,
            imagecodecs.cms_profile("srgb"),
            colorspace=space,
            outcolorspace="rgb",
            intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
            flags=exact | imagecodecs.CMS.FLAGS.BLACKPOINTCOMPENSATION,
        )
    except imagecodecs.CmsError as error:
        raise InputError("the image's colour profile is damaged: export it again as sRGB") from error
