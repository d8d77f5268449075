"""A portrait's report.json and overview picture."""

from typing import Any

import cv2
import numpy as np

from model.face.crop import face_box
from model.photo import Box, Photo, Size, to_linear, to_srgb
from model.report import NOTICE
from model.result import box_size, fitted_size
from model.shape.fit import HeadFit
from model.shape.mesh import Mesh
from model.shape.methods.networks import network
from model.shape.portrait import Portrait
from model.shape.portrait_meshes import METRES_PER_MM
from model.shape.portrait_options import FIT
from model.shape.pose import angles_deg
from model.shape.raycast import Pinhole, RayCaster, normalise, vertex_normals
from model.shape.reconstruct.result import FittedView
from model.shape.surface import box_pixels
from model.shape.texture.atlas import texture_uv, uv_sources
from model.shape.texture.delight import face_of
from model.shape.texture.skin import Skin

PORTRAIT_FORMAT = 1
FIGURES = ("method", "views", "error_mm", "mean_face_error_mm", "frames", "tracked_frames", "model", "warnings")
OVERVIEW_SIDE = 192
KEY_LIGHT, AMBIENT, CLAY = normalise(np.array([-0.35, 0.45, 1])), 0.15, 0.5


def portrait_report(portrait: Portrait) -> dict[str, Any]:
    fitted, moving, options = portrait.reconstruction, portrait.performance, portrait.options
    faces = [view for view in fitted.views if view.used and view.view.face]  # A few pins can always be met.
    return {
        "format": PORTRAIT_FORMAT,
        "method": options.method,
        "model": portrait.model.name,
        "network": None if options.method == FIT else network(options.method, options.weights).name,
        "unit": "metre",
        "error_mm": _listed(np.mean([view.error_mm for view in faces])),
        "mean_face_error_mm": _listed(np.mean([view.mean_face_error_mm for view in faces])),
        "main_view": portrait.main_view,
        "views": [_view_report(view, zoom) for view, zoom in zip(fitted.views, portrait.zooms, strict=True)],
        "video": moving and {"frames": len(moving.tracked), "tracked_frames": int(moving.tracked.sum())},
        "identity": _listed(fitted.identity),
        "landmarks_3d": _listed(fitted.landmarks68(portrait.main_view) * METRES_PER_MM, 6),
        "warnings": portrait.warnings,
        "notice": NOTICE,
    }


def _view_report(fitted: FittedView, zoom: float) -> dict[str, Any]:
    """Pixels are those of the upright file."""
    fit, view = fitted.fit, fitted.view
    pins = [
        {"triangle": pin.triangle, "weights": _listed(pin.weights), "pixel": _listed(np.divide(pin.pixel, zoom), 1)}
        for pin in view.pins
    ]
    report = {"name": view.name, "face_found": view.face is not None, "used": fitted.used, "pins": pins}
    if not fitted.used:
        return report
    return report | {
        "profile": view.profile is not None,
        "error_mm": _listed(fitted.error_mm),
        "mean_face_error_mm": _listed(fitted.mean_face_error_mm),
        "pose": {
            **dict(zip(("yaw_deg", "pitch_deg", "roll_deg"), _listed(angles_deg(fit.rotation), 2), strict=True)),
            "rotation": _listed(fit.rotation, 6),
            "translation_mm": _listed(fit.translation),
        },
        "focal_px": _listed(fit.camera.focal_px / zoom, 1),
        "centre_px": _listed(np.divide(fit.camera.centre_px, zoom), 1),
        "light": _listed(fitted.light) if fitted.light.any() else None,
        "expression": dict(zip(fit.head.expression_names, _listed(fit.expression), strict=True)),
    }


def _listed(values: Any, decimals: int = 3) -> Any:
    """JSON has no NaN, so a figure that was not measured is None."""
    numbers = np.asarray(values, float)
    return numbers.round(decimals).tolist() if np.isfinite(numbers).all() else None


def main_figures(report: dict[str, Any]) -> dict[str, object]:
    """A report as one row of a table, with the columns of FIGURES."""
    views = sum(view["used"] for view in report["views"])
    row = report | (report["video"] or {}) | {"views": views, "warnings": " ".join(report["warnings"])}
    return {name: row.get(name) for name in FIGURES}


def overview(portrait: Portrait, skin: Skin, side: int = OVERVIEW_SIDE) -> np.ndarray:
    """A row for each view: the photo, the bare shape and the textured head."""
    rows = []
    for index in portrait.used:
        fitted = portrait.reconstruction.views[index]
        box = face_box(face_of(fitted).landmarks, fitted.view.photo.size)
        size = fitted_size(box_size(box), side)
        drawn = _drawn(_surface(portrait, fitted.fit, skin), fitted.fit.camera, box, size)
        rows.append(np.hstack([fitted.view.photo.srgb_u8(box, size), *drawn]))
    width = max(row.shape[1] for row in rows)
    return np.vstack([np.pad(row, ((0, 0), (0, width - row.shape[1]), (0, 0))) for row in rows])


def _surface(portrait: Portrait, fit: HeadFit, skin: Skin) -> Mesh:
    """In a view's camera space."""
    if (bust := portrait.reconstruction.bust) and (layout := portrait.bust_layout):
        return layout.mesh(bust.vertices, skin.albedo.pixels)
    head, vertices, sources = fit.head, fit.vertices(), uv_sources(fit.head)
    normals = vertex_normals(vertices, head.triangles)[sources]
    return Mesh("head", vertices[sources], head.triangle_uv, normals, texture_uv(head), skin.albedo.pixels)


def _drawn(mesh: Mesh, camera: Pinhole, box: Box, size: Size) -> tuple[np.ndarray, np.ndarray]:
    hits = RayCaster(mesh.vertices, mesh.triangles).view(camera, box_pixels(box, size))
    normals = normalise(hits.interpolate(mesh.normals, mesh.triangles))
    light = (hits.found * (AMBIENT + (normals @ KEY_LIGHT).clip(0)))[..., None]
    full = Photo(mesh.texture)
    texture = full.srgb_u8(size=fitted_size(full.size, 2 * max(size)))
    places = (hits.interpolate(mesh.uv, mesh.triangles) * (1, -1) + (0, 1)) * texture.shape[1::-1] - 0.5
    albedo = to_linear(cv2.remap(texture, places.astype(np.float32), None, cv2.INTER_LINEAR))
    return to_srgb((CLAY * light**2).repeat(3, 2)), to_srgb(albedo * light)
