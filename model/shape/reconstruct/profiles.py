"""Profiles, in which the face finder fails or errs by tens of degrees: 3DDFA's head stands in for its landmarks."""

import numpy as np

from model.face.find import Face
from model.photo import Photo
from model.shape.fit import HeadFit
from model.shape.head import LANDMARKS_68, HeadModel
from model.shape.methods import networks
from model.shape.reconstruct.marks import mark_points, view_angles_deg
from model.shape.reconstruct.result import View
from model.shape.reconstruct.solver import ZOOM, Equations

PROFILE_FROM_DEG = 62
DISAGREEMENT_MM = 12
SPREAD_MM, DEPTH_SPREAD_MM = 10.0, 30.0


def view_of(photo: Photo, name: str, face: Face | None, head: HeadModel) -> View:
    """`face` is the face finder's. In a profile, or where that saw nothing, 3DDFA's replaces it."""
    if not networks.suit(head):
        return View(photo, name, face)
    regressed = networks.estimate("3ddfa", photo, face, head).fit if face else None
    profile = _profile_of(photo, face, regressed) if face and regressed else networks.search(photo, head)
    if profile:
        return View(photo, name, landmarks_of(profile), profile=profile)
    return View(photo, name, face, regressed=regressed)


def _profile_of(photo: Photo, face: Face, fit: HeadFit) -> HeadFit | None:
    """3DDFA's head, if it is in profile."""
    apart_mm = np.linalg.norm(fit.landmarks - face.landmarks[:, :2], axis=1).mean() * fit.mm_per_px
    if apart_mm > DISAGREEMENT_MM:  # The face finder can take the ear of a profile for a face.
        fit = networks.search(photo, fit.head) or fit
    return fit if abs(view_angles_deg(fit)[0]) > PROFILE_FROM_DEG else None


def landmarks_of(fit: HeadFit) -> Face:
    """What a faultless face finder would say of this head."""
    points = fit.head.landmarks(fit.vertices())
    depth_px = (points[:, 2].mean() - points[:, 2]) / fit.mm_per_px
    return Face(np.column_stack([fit.camera.project(points), depth_px]).astype(np.float32))


def add_profile(equations: Equations, view: int, seen: np.ndarray) -> None:
    """Holds the head loosely to (478, 3) `landmarks_of`, and leaves its shape to the outline."""
    fit = equations.fits[view]
    marks = mark_points(fit.head)[np.array(LANDMARKS_68)]
    pixels, slopes = marks.projected(fit)
    weight = fit.mm_per_px / SPREAD_MM
    equations.add(view, slopes * weight, (seen[LANDMARKS_68, :2] - pixels) * weight)
    points = marks.in_camera(fit)
    by_depth = marks.derivatives(fit, points, np.tile([[0, 0, -1.0]], (len(points), 1, 1)))[:, 0]
    by_depth[:, len(fit.identity) + ZOOM] = 0
    misses = seen[LANDMARKS_68, 2] * fit.mm_per_px + points[:, 2]
    equations.add(
        view, (by_depth - by_depth.mean(axis=0)) / DEPTH_SPREAD_MM, (misses - misses.mean()) / DEPTH_SPREAD_MM
    )
