"""Exported feedback as examples: the skin mask as the visitor left it, and the melanin of a Lab value they measured."""

import json
from pathlib import Path

import numpy as np

from model.errors import InputError
from model.face.crop import face_box
from model.face.find import find_faces
from model.face.regions import REGIONS, region_map
from model.photo import load_photo
from model.pigments import fit_lab
from model.report import SUMMED_UP
from model.result import box_size, fitted_size
from training.data.cache import cached_examples
from training.data.example import Example


def feedback_examples(folder: Path, side: int, cache: Path) -> list[Path]:
    """The example files of a folder that `feedback export` wrote."""
    manifest = folder / "train" / "metadata.jsonl"
    try:
        rows = [json.loads(line) for line in manifest.read_bytes().splitlines() if line.strip()]
        by_photo = {manifest.parent / row["image_file_name"]: row for row in rows}
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{folder} holds no exported feedback with photos: {error}") from error
    files = cached_examples(list(by_photo), lambda path, side: _example(path, by_photo[path], side), side, cache)
    return list(files.values())


def _example(path: Path, row: dict, side: int) -> Example:
    photo, box = load_photo(path), tuple(row["box"])
    faces = find_faces(photo)
    if not faces:
        raise InputError("no face was found")
    face = min(faces, key=lambda face: np.abs(np.subtract(face_box(face.landmarks, photo.size), box)).sum())
    size = fitted_size(box_size(box), side)
    mask = load_photo(path.with_name(row["skin_mask_file_name"])).linear(box, size)[..., 0]
    summed_up = np.isin(region_map(face, box, size), [REGIONS.index(name) + 1 for name in SUMMED_UP])
    log_melanin = np.log(fit_lab(np.array([row["measured_lab"]])).melanin[0]) if row["measured_lab"] else np.nan
    maps = {"mask": mask, "summed_up": mask * summed_up}
    return Example.of(photo, box, maps, {"log_melanin": np.asarray(log_melanin)}, side)
