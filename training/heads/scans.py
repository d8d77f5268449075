"""Reads a scan in any units and orientation, finds its face, and moves it into the head model's frame."""

import io
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation
from trimesh.resolvers import FilePathResolver

from model.errors import InputError
from model.face.find import find_faces
from model.photo import to_linear
from model.shape.head import HeadModel
from model.shape.outline import egg_normals
from model.shape.raycast import Hits, Pinhole
from training.heads.portrait import photograph

SCAN_SUFFIXES = (".obj", ".ply", ".glb")
MAX_SCAN_BYTES = 500 * 2**20
CLAY = (0.55, 0.4, 0.32)
DISTANCE_MM = 1000
SEARCH_RADIUS_MM = 170  # The scan is first scaled to this size, whatever it holds.
SEARCH_CAMERA = Pinhole.centred(512, 512, 1300)
CLOSE_CAMERA = Pinhole.centred(320, 320, 1000)
CLOSE_LOOKS = 3
MIN_LANDMARK_FACING = 0.5  # cosine; points nearer the outline land too deep or miss
MIN_LANDED_SHARE = 0.8
MAX_ROUGH_MISFIT_MM, MAX_MISFIT_MM = 9, 5  # median distance of the landed points from the mean head's
MIN_RELIEF = 0.6  # the nose's projection, relative to the mean head's; a face printed on a ball has less


@dataclass(frozen=True, eq=False)
class Scan:
    vertices: np.ndarray  # (V, 3)
    triangles: np.ndarray  # (F, 3)
    colours: np.ndarray  # (V, 3) linear sRGB, for triangles with no texture; CLAY if the file gives none
    uv: np.ndarray  # (V, 2), v up
    textures: tuple[np.ndarray, ...]  # each (H, W, 3) uint8 sRGB
    triangle_texture: np.ndarray  # (F,) index of a texture, or −1

    @property
    def has_colour(self) -> bool:
        return bool(self.textures) or bool(np.ptp(self.colours, axis=0).any())

    def albedo(self, hits: Hits) -> np.ndarray:
        """(..., 3) linear sRGB at hits on the scan's triangles."""
        colours = hits.interpolate(self.colours, self.triangles)
        uv = hits.interpolate(self.uv, self.triangles) % 1
        for index, texture in enumerate(self.textures):
            covered = hits.found & (self.triangle_texture[hits.triangle] == index)
            u, v = uv[covered].T
            rows, columns = np.rint([(1 - v) * (texture.shape[0] - 1), u * (texture.shape[1] - 1)]).astype(int)
            colours[covered] = to_linear(texture[rows, columns])
        return colours


@dataclass(frozen=True, eq=False)
class PlacedScan(Scan):
    """In the head model's frame and at its mean face's size, wound anticlockwise from outside."""

    landmarks: np.ndarray  # (478, 3) on the surface; NaN where the detector's point is not on the front of the face


def scans_in(folder: Path) -> list[Path]:
    """Every scan below a folder, in a fixed order, leaving out hidden files."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in SCAN_SUFFIXES and path.is_file()]
    paths = [path for path in paths if not any(part.startswith(".") for part in path.relative_to(folder).parts)]
    if not paths:
        raise InputError(f"{folder} holds no OBJ, PLY or GLB files")
    return paths


def load_scan(path: Path) -> Scan:
    """All of a file's meshes as one. An InputError gives the cause, and leaves it to the caller to name the file."""
    if path.suffix.lower() not in SCAN_SUFFIXES:
        raise InputError("a scan must be an OBJ, PLY or GLB file")
    if path.stat().st_size > MAX_SCAN_BYTES:
        raise InputError(f"the scan is larger than {MAX_SCAN_BYTES // 2**20} MB")
    content = io.BytesIO(path.read_bytes().removeprefix(BOM_UTF8))  # trimesh would lose the line after a mark.
    try:
        geometry = trimesh.load_scene(
            content, path.suffix[1:].lower(), FilePathResolver(str(path)), process=False
        ).dump()
        pieces = [_piece(mesh) for mesh in geometry if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces)]
    except Exception as error:  # trimesh has no error of its own: a damaged file raises whatever its parser trips on
        raise InputError("the scan is damaged, or not in the format that its name says") from error
    if not pieces:
        raise InputError("the scan has no triangles; a point cloud must be meshed first")
    starts = np.cumsum([0, *(len(piece.vertices) for piece in pieces)])
    earlier_textures = np.cumsum([0, *(len(piece.textures) for piece in pieces)])
    return Scan(
        vertices=np.vstack([piece.vertices for piece in pieces]),
        triangles=np.vstack([piece.triangles + starts[index] for index, piece in enumerate(pieces)]),
        colours=np.vstack([piece.colours for piece in pieces]),
        uv=np.vstack([piece.uv for piece in pieces]),
        textures=tuple(texture for piece in pieces for texture in piece.textures),
        triangle_texture=np.repeat(
            [earlier_textures[index] if piece.textures else -1 for index, piece in enumerate(pieces)],
            [len(piece.triangles) for piece in pieces],
        ),
    )


def _piece(mesh: trimesh.Trimesh) -> Scan:
    vertices, visual = np.array(mesh.vertices), mesh.visual
    triangles = np.array(
        mesh.faces[np.isfinite(vertices[mesh.faces]).all(axis=(1, 2))]
    )  # Scanners write NaN for holes.
    colours, uv, textures = np.full(vertices.shape, CLAY, np.float32), np.zeros((len(vertices), 2)), []
    if isinstance(visual, trimesh.visual.TextureVisuals):
        image = getattr(visual.material, "baseColorTexture", None) or getattr(visual.material, "image", None)
        if image is not None and visual.uv is not None and min(image.size) > 2:  # trimesh's stand-in is 2 × 2.
            uv, textures = np.nan_to_num(visual.uv), [np.asarray(image.convert("RGB"))]
    elif isinstance(visual, trimesh.visual.ColorVisuals) and visual.defined:
        painted = to_linear(np.array(visual.vertex_colors[:, :3]))
        colours = painted if np.ptp(painted, axis=0).any() else colours
    return Scan(np.nan_to_num(vertices, posinf=0, neginf=0), triangles, colours, uv, tuple(textures), np.zeros(0, int))


def place_scan(scan: Scan, head: HeadModel) -> PlacedScan:
    """Looks at the scan from all round until a face is seen that also has a face's shape."""
    corners = scan.vertices[scan.triangles]
    areas, centres = trimesh.triangles.area(corners), corners.mean(axis=1)
    if not areas.sum() > 0:
        raise InputError("the scan has no surface")
    middle = np.average(centres, axis=0, weights=areas)
    radius = np.quantile(np.linalg.norm(corners[:, 0] - middle, axis=1), 0.98, weights=areas, method="inverted_cdf")
    vertices = (scan.vertices - middle) * SEARCH_RADIUS_MM / radius
    for turn in _viewpoints():
        placed = _look(replace(scan, vertices=turn.apply(vertices)), head, SEARCH_CAMERA, MAX_ROUGH_MISFIT_MM)
        for remaining in reversed(range(CLOSE_LOOKS)):
            placed = placed and _look(placed, head, CLOSE_CAMERA, MAX_ROUGH_MISFIT_MM if remaining else MAX_MISFIT_MM)
        if placed:
            return placed
    raise InputError("no face was found on the scan")


def _viewpoints() -> Iterator[Rotation]:
    """Turns that show the camera the 26 sides, edges and corners of a cube, +Z first."""
    directions = sorted(product((1, 0, -1), repeat=3), key=lambda axes: (np.count_nonzero(axes), -axes[2]))
    return (Rotation.align_vectors([(0, 0, 1)], [direction])[0] for direction in directions[1:])


def _look(scan: Scan, head: HeadModel, camera: Pinhole, max_misfit_mm: float) -> PlacedScan | None:
    """The scan, moved so that a face seen from +Z lies on the mean head's. None if there is none."""
    in_view = (scan.vertices - (0, 0, DISTANCE_MM)).astype(np.float32)
    photo, caster = photograph(in_view, scan.triangles, camera, scan.albedo)
    faces = find_faces(photo)
    if not faces:
        return None
    hits = caster.view(camera, faces[0].landmarks[:, :2])
    points, expected = hits.interpolate(scan.vertices, scan.triangles), head.landmarks(head.mean)
    frontal = egg_normals(expected)[:, 2] > MIN_LANDMARK_FACING
    landed = frontal & hits.found
    if landed.sum() < MIN_LANDED_SHARE * frontal.sum():
        return None
    for _ in range(2):  # The second time without points that fell through a hole or onto hair.
        move = np.linalg.inv(similarity(expected[landed], points[landed]))
        moved = trimesh.transform_points(points, move)
        misfit = np.linalg.norm(moved - expected, axis=1)
        typical = np.median(misfit[landed])
        landed &= misfit < 4 * typical
    if typical > max_misfit_mm or _relief(moved[landed], expected[landed]) < MIN_RELIEF:
        return None

    first, second, third = scan.vertices[scan.triangles[hits.triangle[landed]].T]
    inside_out = np.median(np.cross(second - first, third - first)[:, 2]) < 0
    placed: dict[str, Any] = {
        "vertices": trimesh.transform_points(scan.vertices, move).astype(np.float32),
        "triangles": scan.triangles[:, ::-1] if inside_out else scan.triangles,
        "landmarks": np.where(landed[:, None], moved, np.nan),
    }
    return PlacedScan(**vars(scan) | placed)


def _relief(points: np.ndarray, expected: np.ndarray) -> float:
    """How much of the expected depth the points have, beyond what a smooth dome would give."""
    x, y = expected[:, :2].T
    dome = np.column_stack([np.ones_like(x), x, y, x * x, y * y])
    depths = np.column_stack([points[:, 2], expected[:, 2]])
    found, wanted = (depths - dome @ np.linalg.lstsq(dome, depths)[0]).T
    return float(found @ wanted / (wanted @ wanted))


def similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The (4, 4) turn, scale and shift that bring (N, 3) points nearest to others."""
    return np.asarray(trimesh.registration.procrustes(source, target, reflection=False, return_cost=False))
