"""Image files to upright sRGB pixels."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from model.errors import InputError
from model.exif import focal_px_of, upright
from model.icc import colour_space, converted_to_srgb, is_srgb, profile_of

MAX_PIXELS = 250_000_000
MAX_BYTES = 100_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF")  # Pillow opens MPO as JPEG
RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".dng", ".iiq", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"}
)
PHOTO_SUFFIXES = RAW_SUFFIXES | frozenset(
    {".avif", ".heic", ".heif", ".hif", ".jfif", ".jpeg", ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp"}
)
STRIP_ROWS = 256

DAMAGED = "the image is cut off or damaged: copy or export it again"
TOO_MANY_PIXELS = "the image has more than {:g} megapixels: scale it down"

pillow_heif.register_heif_opener(thumbnails=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin)$")  # huge and damaged files are refused below


def read_pixels(path: Path, max_pixels: int, second_view: bool = False) -> tuple[np.ndarray, float | None]:
    """(H, W, 3) upright sRGB, uint8 or uint16, and the focal length in pixels if the file gives it."""
    with _explained(path, max_pixels):
        if _is_raw(path):
            with _opened_raw(path, max_pixels) as raw:
                return raw.postprocess(use_camera_wb=True, no_auto_bright=True, gamma=(2.4, 12.92), output_bps=16), None
        return _read_image(path, max_pixels, second_view)


def stated_size(path: Path, max_pixels: int = MAX_PIXELS) -> tuple[int, int]:
    """Width and height by the header alone, before any turn. Refuses what `read_pixels` would refuse by then."""
    with _explained(path, max_pixels):
        if _is_raw(path):
            with _opened_raw(path, max_pixels) as raw:
                return raw.sizes.width, raw.sizes.height
        with Image.open(path, formats=FORMATS) as image:
            _check_size(*image.size, max_pixels)
            return image.size


@contextmanager
def _explained(path: Path, max_pixels: int) -> Iterator[None]:
    """Checks the file, and turns the decoders' errors into messages."""
    try:
        check_file(path)
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"the file is larger than {MAX_BYTES // 10**6} MB: save it as a JPEG or scale it down")
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError("there is no permission to read the file") from error
    except Image.DecompressionBombError as error:
        raise InputError(TOO_MANY_PIXELS.format(max_pixels / 1e6)) from error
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
    if _is_raw(path):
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


def _check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise InputError(TOO_MANY_PIXELS.format(max_pixels / 1e6))


def _is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


@contextmanager
def _opened_raw(path: Path, max_pixels: int) -> Iterator[Any]:
    import rawpy

    try:
        with path.open("rb") as file, rawpy.imread(file) as raw:
            _check_size(raw.sizes.width, raw.sizes.height, max_pixels)
            yield raw
    except rawpy.LibRawError as error:
        raise InputError("the raw file is cut off, or from a camera that is not supported: export a TIFF") from error


def _read_image(path: Path, max_pixels: int, second_view: bool) -> tuple[np.ndarray, float | None]:
    with Image.open(path, formats=FORMATS) as image:
        if second_view:
            image.seek(1)
        _check_size(*image.size, max_pixels)
        if image.mode in ("F", "I", "LAB"):
            raise InputError("the image holds 32-bit or Lab values: export it as RGB with 8 or 16 bits per channel")
        profile = profile_of(image)
        if _is_deep(image):
            pixels = _decode_deep(image, path)
        elif image.mode == "CMYK" and colour_space(profile) == b"CMYK":
            pixels = np.asarray(image)
        else:
            mode = "RGBA" if image.has_transparency_data else "RGB"
            pixels = np.asarray(image if image.mode == mode else image.convert(mode))
        # Read last, because Pillow clears the tag of the formats that it turns while decoding.
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        inks = image.mode == "CMYK" and pixels.shape[2] == 4
        focal_px = focal_px_of(image)
    if inks:
        return upright(converted_to_srgb(pixels, profile, "cmyk"), orientation), focal_px
    colour = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, axis=2)
    if colour_space(profile) == b"RGB " and not is_srgb(profile):
        colour = converted_to_srgb(colour, profile, "rgb")
    if pixels.shape[2] in (2, 4):
        colour = _on_white(colour, pixels[..., -1:])
    return upright(colour, orientation), focal_px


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


def _on_white(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    white = np.iinfo(colour.dtype).max
    flat = colour.copy()
    for top in range(0, len(flat), STRIP_ROWS):
        rows = slice(top, top + STRIP_ROWS)
        if alpha[rows].min() < white:
            flat[rows] = np.rint(white - (white - colour[rows]) * (alpha[rows] / np.float32(white)))
    return flat
