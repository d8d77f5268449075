"""From views to a reconstruction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from model.errors import InputError
from model.shape.fit import HeadFit, fit_landmarks
from model.shape.head import HeadModel, load_head_model
from model.shape.reconstruct.pins import add_pins, check_pins, default_pose, posed_by_pins
from model.shape.reconstruct.result import FittedView, Reconstruction, View
from model.shape.reconstruct.solver import Equations, Points
from model.weights import Model

MAX_VIEWS = 12


def reconstruct(views: Sequence[View], model: Model, head: HeadModel | None = None) -> Reconstruction:
    """One person's head from up to MAX_VIEWS photos."""
    head = head or load_head_model()
    if not any(view.face for view in views):
        raise InputError("no face was found")
    return _fitted(views, [_start(view, head) for view in views])


def refit(reconstruction: Reconstruction, views: Sequence[View]) -> Reconstruction:
    """Follows changed pins. The views must otherwise be those that were reconstructed."""
    return _fitted(views, [each.fit for each in reconstruction.views])


def _start(view: View, head: HeadModel) -> HeadFit:
    if view.face is None:
        return default_pose(view.photo, head)
    fit = fit_landmarks(view.face.landmarks, view.photo.size, head, view.photo.focal_px)
    return replace(fit, identity=np.zeros(len(head.identity)))


def _fitted(views: Sequence[View], fits: list[HeadFit]) -> Reconstruction:
    head = fits[0].head
    marks = Points.on(head, head.landmark_triangles, head.landmark_weights)
    used = []
    for index, view in enumerate(views):
        check_pins(view.pins, view.photo, head)
        posed = fits[index] if view.face else posed_by_pins(fits[index], view.pins)
        fits[index] = posed or fits[index]
        used.append(posed is not None)
    for _ in range(3):
        equations = Equations(fits)
        for index, (view, fit) in enumerate(zip(views, fits, strict=True)):
            if view.face:
                pixels, slopes = marks.projected(fit)
                weight = fit.mm_per_px / (4 * head.landmark_spread_mm[:, None])
                equations.add(index, slopes * weight[..., None], (view.face.landmarks[:, :2] - pixels) * weight)
            if view.pins and used[index]:
                add_pins(equations, index, view.pins)
        fits = equations.solve()
    fitted = [FittedView(*each, each[1].error_mm, np.nan) for each in zip(views, fits, used, strict=True)]
    return Reconstruction(head, fits[0].identity, tuple(fitted))
