"""A decomposition's folder: maps.npz, report.json, overview.png, and maps as image files."""

import json
import zipfile
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from model.errors import InputError
from model.files import replacing
from model.photo import Photo
from model.pictures import overview
from model.report import RESULT_FORMAT, scene_of
from model.result import MAPS, Decomposition

Export = Literal["png16", "tiff"]
WHITE_16 = 65535


def save_result(
    result: Decomposition, photo: Photo, folder: Path, maps: bool = True, export: Export | None = None
) -> None:
    """Write the folder. Each file is written whole and report.json comes last, so a folder with it is complete."""
    folder.mkdir(parents=True, exist_ok=True)
    if maps:
        arrays = {name: getattr(result, name) for name in (*MAPS, "regions")}
        with replacing(folder / "maps.npz") as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, box=np.array(result.box), **arrays)
    if export:
        _export(result, folder, export)
    write_image(overview(photo, result), folder / "overview.png")
    _write_json(result.report, folder / "report.json")


def _export(result: Decomposition, folder: Path, export: Export) -> None:
    """Linear maps: as floats in TIFF, or in 16-bit PNG with the value of white in scales.json."""
    scales = {}
    for name in MAPS:
        values = getattr(result, name).astype(np.float32)
        if export == "tiff":
            write_image(values, folder / f"{name}.tiff")
        else:
            scales[name] = max(1.0, float(np.ceil(values.max())))
            write_image(np.rint(values * (WHITE_16 / scales[name])).astype(np.uint16), folder / f"{name}.png")
    if scales:
        _write_json(scales, folder / "scales.json")


def write_image(values: np.ndarray, path: Path) -> None:
    # Left to itself, OpenCV stores float colour in a lossy encoding.
    options = [cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_ADOBE_DEFLATE] * (path.suffix == ".tiff")
    _, encoded = cv2.imencode(path.suffix, values[..., ::-1] if values.ndim == 3 else values, options)
    with replacing(path) as scratch:
        scratch.write_bytes(encoded.tobytes())


def _write_json(content: object, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, allow_nan=False) + "\n")


def load_result(folder: Path) -> Decomposition:
    """Read a folder that was saved with its maps."""
    try:
        report = json.loads((folder / "report.json").read_bytes())
        if report["format"] > RESULT_FORMAT:
            raise InputError("it was saved by a newer BioFaceNet")
        with np.load(folder / "maps.npz") as saved:
            arrays = {name: saved[name] for name in (*MAPS, "regions")}
            return Decomposition(tuple(saved["box"].tolist()), **arrays, scene=scene_of(report), report=report)
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"the result cannot be read: {error}") from error
