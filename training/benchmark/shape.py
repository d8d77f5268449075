"""How near `reconstruct` comes to reference heads, how real people's meshes differ, and how long it takes."""

import timeit
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import trimesh
from tqdm import tqdm

from model.errors import InputError
from model.face.find import find_faces
from model.photo import Photo, load_photo
from model.shape.fit import fit_landmarks
from model.shape.head import HeadModel, load_head_model
from model.shape.raycast import RayCaster
from model.shape.reconstruct.build import reconstruct, refit
from model.shape.reconstruct.pins import pin_at
from model.shape.reconstruct.result import View
from model.weights import Model
from training.benchmark.heads import ALIGNMENT_ROUNDS, ICT_FILE, MID_NOSE, SCAN_FILE, write_ict_heads
from training.heads.register import nearest_on, outer_triangles
from training.heads.scans import similarity
from training.people import is_test, photos_in
from training.shape.learn import labels_in
from training.synth.figure import Figure
from training.synth.generate import Recipe, turned_views
from training.synth.scanned import scanned_figure

SIDE_PX = 512
YAWS_DEG = (0, -40, 40)
FACE_RADIUS_MM, ERROR_POINTS = 75, 1000
DARKER_BELOW_ITA = 10
METHODS = ("mean face, mm", "landmarks alone, mm", "reconstruct, mm")
GROUP_COLUMNS = ("ethnicity", "race")
TIMED_RUNS = 5


def run(references: Path, model: Model, heads: int = 6, looks: int = 4) -> list[dict[str, object]]:
    """Mean distances from reference faces to each method's. Each head is rendered in `looks` tones and lights."""
    for name in (ICT_FILE, SCAN_FILE):
        if not (references / name).is_file():
            raise InputError(f"{references} lacks the reference head {name}")
    head, errors = load_head_model(), defaultdict(list)
    with TemporaryDirectory() as folder:
        paths = [*write_ict_heads(references / ICT_FILE, Path(folder), heads), references / SCAN_FILE]
        for seed, path in enumerate(tqdm(paths, "Heads", disable=None)):
            recipe = Recipe(SIDE_PX, seed, scan=scanned_figure(path, head))
            for look in range(looks):
                for photos, tone, figures in _trials(recipe, look, model):
                    errors["real scan" if seed == heads else "ICT heads", photos, tone].append(figures)
    return [
        {"faces": faces, "photos": photos, "skin": tone, "trials": len(figures)}
        | dict(zip(METHODS, np.mean(figures, axis=0).round(2).tolist(), strict=True))
        for (faces, photos, tone), figures in sorted(errors.items())
    ]


def _trials(recipe: Recipe, look: int, model: Model) -> Iterator[tuple[str, str, list[float]]]:
    assert recipe.scan
    head, samples = recipe.head_model, list(turned_views(recipe, look, YAWS_DEG))
    views = [_view(Photo(sample.photo)) for sample in samples]
    tone = "brown and dark" if samples[0].ita < DARKER_BELOW_ITA else "light to tan"
    error = _error_from(recipe.scan, head)
    for photos, chosen in (("one, front", views[:1]), ("one, turned 40°", views[1:2]), ("three", views)):
        if first := chosen[0].face:
            by_landmarks = fit_landmarks(first.landmarks, chosen[0].photo.size, head)
            shapes = head.mean, head.vertices(by_landmarks.identity, by_landmarks.expression)
            yield photos, tone, [error(shape) for shape in (*shapes, reconstruct(chosen, model).vertices())]


def _view(photo: Photo) -> View:
    return View(photo, "photo", next(iter(find_faces(photo)), None))


def _error_from(figure: Figure, head: HeadModel) -> Callable[[np.ndarray], float]:
    """The mean distance from the part of a reference face that shows from the front, after alignment with scale."""
    mesh = trimesh.Trimesh(figure.mesh.vertices, figure.mesh.triangles, process=False)
    shown = ~RayCaster(mesh.vertices, mesh.faces).occluded(
        mesh.triangles_center + 0.1 * mesh.face_normals, np.eye(3)[2]
    )
    near = np.linalg.norm(mesh.triangles_center - figure.landmarks[MID_NOSE], axis=1) < FACE_RADIUS_MM
    points = trimesh.sample.sample_surface(mesh, ERROR_POINTS, mesh.area_faces * near * shown, seed=0)[0]
    triangles = outer_triangles(head)

    def error(vertices: np.ndarray) -> float:
        vertices = trimesh.transform_points(vertices, similarity(head.landmarks(vertices), figure.landmarks))
        for _ in range(ALIGNMENT_ROUNDS):
            nearest = nearest_on(vertices, triangles, points).interpolate(vertices, triangles)
            vertices = trimesh.transform_points(vertices, similarity(nearest, points))
        return float(nearest_on(vertices, triangles, points).distance.mean())

    return error


def run_photos(folder: Path, model: Model, per_group: int = 20) -> list[dict[str, object]]:
    """By group, on the first photo of each test person: the landmarks' error, and how far the faces lie apart."""
    head, persons = load_head_model(), {photo.path: photo.person for photo in photos_in(folder)}
    groups: dict[str, dict[str, Path]] = defaultdict(dict)
    for row in labels_in(folder, {"file"}):
        if is_test(person := persons[folder / row["file"]]):
            group = next((row[column] for column in GROUP_COLUMNS if column in row), "all")
            groups[group].setdefault(person, folder / row["file"])
    face, rows = head.masks["face"] > 0.5, []
    for group, paths in tqdm(sorted(groups.items()), "Groups", disable=None):
        views = (_view(load_photo(path)) for path in list(paths.values())[:per_group])
        figures, faces = [], []
        for result in (reconstruct([view], model) for view in views if view.face):
            figures.append((result.views[0].error_mm, result.views[0].mean_face_error_mm))
            own = result.neutral()[face]
            faces.append(trimesh.transform_points(own, similarity(own, head.mean[face])))
        if len(faces) > 1:
            apart = np.linalg.norm(np.array(faces)[:, None] - faces, axis=3).mean(axis=2)[
                np.triu_indices(len(faces), 1)
            ]
            values = np.round([*np.median(figures, axis=0), apart.mean()], 2).tolist()
            columns = ("landmarks' error, mm", "mean face's, mm", "between two people, mm")
            rows.append({"group": group, "people": len(faces), **dict(zip(columns, values, strict=True))})
    return rows


def run_speed(model: Model) -> list[dict[str, object]]:
    """Median seconds from decoded photos to the shape, once warm."""
    photos = [Photo(sample.photo) for sample in turned_views(Recipe(2 * SIDE_PX), 0, YAWS_DEG)]
    views = [_view(photo) for photo in photos]
    result = reconstruct(views, model)
    x, y = result.views[0].fit.landmarks[MID_NOSE].tolist()
    pinned = [replace(views[0], pins=(replace(pin_at(result, 0, x, y), pixel=(x + 5, y)),)), *views[1:]]
    jobs: dict[str, Callable[[], object]] = {
        "one photo": lambda: reconstruct([_view(photos[0])], model),
        "three photos": lambda: reconstruct([_view(photo) for photo in photos], model),
        "refit of three after a pin": lambda: refit(result, pinned),
    }
    return [{"job": name, "seconds": _seconds(job)} for name, job in jobs.items()]


def _seconds(job: Callable[[], object]) -> float:
    return round(float(np.median(timeit.repeat(job, number=1, repeat=TIMED_RUNS))), 3)
