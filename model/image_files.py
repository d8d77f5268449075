"""Image files to upright sRGB pixels, and back."""

import math
import struct
import warnings
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from model.errors import InputError
from model.files import replacing
from model.srgb import to_8_bits

MAX_PIXELS = 250_000_000
MAX_BYTES = 100_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF")  # Pillow opens MPO as JPEG
RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".dng", ".iiq", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"}
)
PHOTO_SUFFIXES = RAW_SUFFIXES | frozenset(
    {".avif", ".heic", ".heif", ".hif", ".jfif", ".jpeg", ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp"}
)
DEEP_OUTPUTS = (".png", ".tif", ".tiff")
EIGHT_BIT_OUTPUTS: dict[str, dict[str, Any]] = {
    ".jpg": {"quality": 95, "subsampling": "4:4:4"},
    ".jpeg": {"quality": 95, "subsampling": "4:4:4"},
    ".webp": {"lossless": True, "method": 1},
    ".avif": {"quality": 95, "subsampling": "4:4:4"},
    ".heic": {"quality": 90, "chroma": 444},
}
# Per EXIF orientation: whether to swap rows and columns, then cv2.flip's code.
TURNS = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)}
STRIP_ROWS = 256
FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
MM_PER_INCH = 25.4
RESOLUTION_UNITS_MM: dict[float, float] = {3: 10, 4: 1, 5: 0.001}  # by EXIF's code; the default is the inch
PLAUSIBLE_FOCAL_PER_DIAGONAL = (0.2, 50)  # about 9 to 2000 mm on a full frame

DAMAGED = "the image is cut off or damaged: copy or export it again"
TOO_MANY_PIXELS = f"the image has more than {MAX_PIXELS // 10**6} megapixels: scale it down"

pillow_heif.register_heif_opener(thumbnails=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin)$")  # huge and damaged files are refused below


def read_pixels(path: Path, second_view: bool = False) -> tuple[np.ndarray, float | None]:
    """(H, W, 3) upright sRGB, uint8 or uint16, and the focal length in pixels if the file gives it."""
    try:
        check_file(path)
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"the file is larger than {MAX_BYTES // 10**6} MB: save it as a JPEG or scale it down")
        return (_read_raw(path), None) if path.suffix.lower() in RAW_SUFFIXES else _read_image(path, second_view)
    except InputError:
        raise
    except PermissionError as error:
        raise InputError("there is no permission to read the file") from error
    except Image.DecompressionBombError as error:
        raise InputError(TOO_MANY_PIXELS) from error
    except UnidentifiedImageError as error:
        if _starts_like_a_photo(path):
            raise InputError(f"{DAMAGED}, with 8 or 16 bits per channel") from error
        raise InputError(
            "not an image in a supported format: use JPEG, PNG, HEIC, WebP, AVIF, TIFF or camera raw"
        ) from error
    except (OSError, EOFError, LookupError, RuntimeError, SyntaxError, ValueError, struct.error) as error:
        raise InputError(DAMAGED) from error


def check_file(path: Path) -> None:
    """Refuses what is missing, empty or no plain file."""
    if not path.is_file():
        raise InputError("this is a folder or a device, not a file" if path.exists() else "the file does not exist")
    if path.stat().st_size == 0:
        raise InputError("the file is empty")


def has_second_view(path: Path) -> bool:
    """Whether a readable file is an MPO with a second picture of the first one's size: not a thumbnail or gain map."""
    if path.suffix.lower() in RAW_SUFFIXES:
        return False
    with Image.open(path, formats=FORMATS) as image:
        if image.format != "MPO":
            return False
        first = image.size, image.mode
        try:
            image.seek(1)
        except (OSError, EOFError, SyntaxError, ValueError, struct.error) as error:
            raise InputError(DAMAGED) from error
        return (image.size, image.mode) == first


def _starts_like_a_photo(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(16)
    return any(accepts and accepts(start) for _, accepts in (Image.OPEN[name] for name in FORMATS))


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(TOO_MANY_PIXELS)


def _read_raw(path: Path) -> np.ndarray:
    import rawpy

    try:
        with path.open("rb") as file, rawpy.imread(file) as raw:
            _check_size(raw.sizes.width, raw.sizes.height)
            return raw.postprocess(use_camera_wb=True, no_auto_bright=True, gamma=(2.4, 12.92), output_bps=16)
    except rawpy.LibRawError as error:
        raise InputError("the raw file is cut off, or from a camera that is not supported: export a TIFF") from error


def _read_image(path: Path, second_view: bool) -> tuple[np.ndarray, float | None]:
    with Image.open(path, formats=FORMATS) as image:
        if second_view:
            image.seek(1)
        _check_size(*image.size)
        if image.mode in ("F", "I", "LAB"):
            raise InputError("the image holds 32-bit or Lab values: export it as RGB with 8 or 16 bits per channel")
        profile = _profile(image)
        if _is_deep(image):
            pixels = _decode_deep(image, path)
        elif image.mode == "CMYK" and _colour_space(profile) == b"CMYK":
            pixels = np.asarray(image)
        else:
            mode = "RGBA" if image.has_transparency_data else "RGB"
            pixels = np.asarray(image if image.mode == mode else image.convert(mode))
        # Read last, because Pillow clears the tag of the formats that it turns while decoding.
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        inks = image.mode == "CMYK" and pixels.shape[2] == 4
        focal_px = _focal_px(image)
    if inks:
        return _upright(_convert_colour(pixels, profile, "cmyk"), orientation), focal_px
    colour = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, axis=2)
    if _colour_space(profile) == b"RGB " and not _is_srgb(profile):
        colour = _convert_colour(colour, profile, "rgb")
    if pixels.shape[2] in (2, 4):
        colour = _on_white(colour, pixels[..., -1:])
    return _upright(colour, orientation), focal_px


def _focal_px(image: Image.Image) -> float | None:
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


def _is_deep(image: Image.Image) -> bool:
    """Whether the file has more than 8 bits per channel, which Pillow would drop."""
    if image.format == "HEIF":
        return image.info["bit_depth"] > 8
    tiles = getattr(image, "tile", [])
    bits = image.getexif().get(ExifTags.Base.BitsPerSample, 8) if image.format == "TIFF" else 8
    return image.mode != "CMYK" and (np.max(bits) == 16 or any(";16" in str(tile.args) for tile in tiles))


def _decode_deep(image: Image.Image, path: Path) -> np.ndarray:
    if image.format == "HEIF":
        pixels = np.array(pillow_heif.open_heif(path, convert_hdr_to_8bit=False))
    elif image.format == "PNG":
        pixels = imagecodecs.png_decode(path.read_bytes())
    else:
        pixels = imagecodecs.tiff_decode(path.read_bytes())
        if pixels.ndim == 3 and image.getexif().get(ExifTags.Base.PlanarConfiguration) == 2:
            pixels = np.moveaxis(pixels, 0, 2)
    return np.atleast_3d(pixels).astype(np.uint16, copy=False)


def _profile(image: Image.Image) -> bytes:
    """The ICC profile, or nothing for sRGB. Cameras mark Adobe RGB in the EXIF data alone (DCF option R03)."""
    if image.info.get("icc_profile"):
        return image.info["icc_profile"]
    if image.format in ("JPEG", "MPO") and ExifTags.IFD.Interop in image.getexif().get_ifd(ExifTags.IFD.Exif):
        option = image.getexif().get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex)
        return imagecodecs.cms_profile("adobergb") if option == "R03" else b""
    return b""


def _colour_space(profile: bytes) -> bytes:
    return profile[16:20]


@lru_cache(maxsize=8)
def _is_srgb(profile: bytes) -> bool:
    """Whether converting would change nothing but rounding. Profiles' names cannot be trusted for this."""
    probe = (np.indices((16, 16, 16), np.uint8) * 17).T.reshape(64, 64, 3)
    return bool(cv2.absdiff(_convert_colour(probe, profile, "rgb"), probe).max() <= 2)


def _convert_colour(pixels: np.ndarray, profile: bytes, space: str) -> np.ndarray:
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


def _on_white(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    white = np.iinfo(colour.dtype).max
    flat = colour.copy()
    for top in range(0, len(flat), STRIP_ROWS):
        rows = slice(top, top + STRIP_ROWS)
        if alpha[rows].min() < white:
            flat[rows] = np.rint(white - (white - colour[rows]) * (alpha[rows] / np.float32(white)))
    return flat


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    swap, flip = TURNS.get(orientation, (False, None))
    pixels = cv2.transpose(pixels) if swap else np.ascontiguousarray(pixels)
    return pixels if flip is None else cv2.flip(pixels, flip)


def check_output_name(path: Path) -> None:
    """Refuses a name whose suffix is no format that `write_pixels` writes."""
    known = (*DEEP_OUTPUTS, *EIGHT_BIT_OUTPUTS)
    if path.suffix.lower() not in known:
        raise InputError(f"cannot write {path.name}: end the name with one of {', '.join(known)}")


def write_pixels(pixels: np.ndarray, path: Path) -> None:
    """Writes (H, W, 3) sRGB in the format that the suffix names, without metadata."""
    check_output_name(path)
    suffix = path.suffix.lower()
    with replacing(path) as scratch:
        if suffix in DEEP_OUTPUTS:
            _, encoded = cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
            scratch.write_bytes(encoded.data)
            return
        try:
            Image.fromarray(to_8_bits(pixels)).save(scratch, **EIGHT_BIT_OUTPUTS[suffix])
        except (RuntimeError, ValueError) as error:
            raise InputError(f"cannot write {path.name} ({error}): use .png") from error
