"""How near stereo comes to the true disparity of a real pair and the true depth of rendered faces, and how quickly."""

import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from tqdm import tqdm

from model.errors import InputError
from model.photo import Photo
from model.shape.stereo import holes
from model.shape.stereo.dense import complete, match_views
from model.shape.stereo.features import find_matches
from model.shape.stereo.files import save_stereo
from model.shape.stereo.measure import measure_stereo
from model.shape.stereo.pairs import load_pair
from training.synth.generate import BASELINE_MM, Recipe, stereo_pair
from training.synth.sample import Label, Sample

REAL_VIEWS, REAL_TRUTH = ("motorcycle_left.png", "motorcycle_right.png"), "motorcycle_disp.npz"
STAGES = ("SGBM, holes filled", "refined", "with the head as a prior")
BAD_PX, BAD_MM = 2, 1
SIDE_PX, TIMED_SIDE_PX = 640, 1000
DARKER_BELOW_ITA = 10
TIMED_RUNS = 5


def run(middlebury: Path | None = None, faces: int = 12, seed: int = 1) -> list[dict[str, object]]:
    """`middlebury` is a folder with the Motorcycle pair at quarter size, as scikit-image ships it."""
    rows = [_real_pair(middlebury)] if middlebury else []
    recipe = Recipe(SIDE_PX, seed)
    groups: dict[str, list[np.ndarray]] = {"light to tan": [], "brown and dark": []}
    for head in tqdm(range(faces), "Stereo pairs", disable=None):
        left, right = stereo_pair(recipe, head)
        groups["brown and dark" if left.ita < DARKER_BELOW_ITA else "light to tan"].append(_face_errors(left, right))
    for tones, errors in groups.items():
        if errors:
            name, figures = f"{len(errors)} rendered faces, {tones}", np.array(errors)
            rows.append(_row(name, f"share of skin off by over {BAD_MM} mm", figures[:, 0].mean(axis=0)))
            rows.append(_row(name, "median error, mm", np.median(figures[:, 1], axis=0)))
    seconds = _seconds(*stereo_pair(recipe, 0))
    return [*rows, {"pairs": "a 1 MP face", "figure": "seconds from files to files", STAGES[-1]: round(seconds, 2)}]


def _row(pairs: str, figure: str, values: np.ndarray) -> dict[str, object]:
    return {"pairs": pairs, "figure": figure, **dict(zip(STAGES, values.astype(float).round(3).tolist(), strict=True))}


def _stages(views: list[np.ndarray]) -> np.ndarray:
    """(3, H, W): the disparity after each of STAGES."""
    matching = match_views(views, find_matches(*views), None, None)
    without_head = replace(matching, head=None, alignment=None)
    return np.stack([holes.fill(matching.disparity), complete(without_head)[0], complete(matching)[0]])


def _real_pair(folder: Path) -> dict[str, object]:
    if not (folder / REAL_TRUTH).is_file():
        raise InputError(f"{folder} lacks {REAL_TRUTH}")
    pair = load_pair([folder / name for name in REAL_VIEWS])
    with np.load(folder / REAL_TRUTH) as file:
        truth = file["arr_0"]
    errors = abs(_stages([pair.left.pixels, pair.right.pixels]) - truth)[:, np.isfinite(truth)]
    return _row("Middlebury Motorcycle", f"share off by over {BAD_PX} px", (errors > BAD_PX).mean(axis=1))


def _face_errors(left: Sample, right: Sample) -> np.ndarray:
    """(2, 3): the share of bad pixels and the median error at each stage. A refused pair is wrong everywhere."""
    outline = cv2.convexHull(left.landmarks[:, :2].astype(np.int32))
    skin = (cv2.fillConvexPoly(np.zeros_like(left.labels), outline, 1) > 0) & (left.labels == Label.SKIN)
    try:
        depths = left.focal_px * BASELINE_MM / _stages([left.photo, right.photo]).clip(1)
    except InputError:
        depths = np.zeros((len(STAGES), *skin.shape))
    errors = abs(depths - left.depth_mm)[:, skin]
    return np.stack([(errors > BAD_MM).mean(axis=1), np.median(errors, axis=1)])


def _seconds(*views: Sample) -> float:
    """The median of several runs, after one to warm up."""
    times = []
    with TemporaryDirectory() as folder:
        left, right = Path(folder, "left.jpg"), Path(folder, "right.jpg")
        for view, path in zip(views, (left, right), strict=True):
            Photo(cv2.resize(view.photo, (TIMED_SIDE_PX,) * 2, interpolation=cv2.INTER_CUBIC)).save(path)
        for _ in range(1 + TIMED_RUNS):
            start = time.perf_counter()
            save_stereo(measure_stereo(left, right), folder)
            times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))
