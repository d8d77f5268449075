"""From views to a reconstruction, and from changed pins to a new one."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from model.errors import InputError
from model.shape.fit import HeadFit
from model.shape.head import HeadModel, load_head_model
from model.shape.reconstruct.lone import finish_alone, lone_prior, lone_view
from model.shape.reconstruct.marks import detector_errors, fitted_landmarks, landmark_error_mm
from model.shape.reconstruct.pins import add_pins, check_pins, default_pose, pin_error_mm, posed_by_pins
from model.shape.reconstruct.prior import Prior, identity_prior
from model.shape.reconstruct.profiles import landmarks_of
from model.shape.reconstruct.refine import follow_landmarks, observe, refine
from model.shape.reconstruct.result import Evidence, FittedView, Reconstruction, View
from model.shape.reconstruct.shading import usual_colouring
from model.shape.reconstruct.solver import Beliefs
from model.shape.reconstruct.warnings import photo_warnings, pin_warnings
from model.weights import Model

MAX_VIEWS = 12
PIN_STEPS = 3


def reconstruct(views: Sequence[View], model: Model, head: HeadModel | None = None) -> Reconstruction:
    """One person's head from up to MAX_VIEWS photos, of which one at least must have a face."""
    head = head or load_head_model()
    if len(views) > MAX_VIEWS:
        raise InputError(f"at most {MAX_VIEWS} photos can be fitted together, not {len(views)}")
    faces = {index: view.face for index, view in enumerate(views) if view.face}
    if not faces:
        raise InputError("no face was found")
    for view in views:
        check_pins(view.pins, view.photo, head)
    observations = {
        index: observe(views[index].photo, face, head, views[index].profile) for index, face in faces.items()
    }
    seen = {index: each.landmarks for index, each in observations.items()}
    profiles = {index for index in faces if views[index].profile}
    starts = [
        observations[index].start if view.face else default_pose(view.photo, head) for index, view in enumerate(views)
    ]
    beliefs, errors = _beliefs(views, Prior.mean_face(head)), detector_errors()
    mean_faces = follow_landmarks(starts, seen, beliefs, errors, profiles)
    lone = lone_view({index: mean_faces[index] for index in faces})
    beliefs = replace(beliefs, identity=identity_prior(head) if lone is None else lone_prior(views[lone], head))
    fits = follow_landmarks(mean_faces, seen, beliefs, errors, profiles)
    refined = refine(fits, observations, beliefs, errors, usual_colouring())
    fits, equations = refined.fits, refined.evidence
    if lone is not None:
        fits, equations, beliefs = finish_alone(views[lone], lone, refined, beliefs, model)
    evidence = Evidence(
        beliefs=beliefs,
        equations=equations,
        fits=tuple(fits),
        mean_faces=tuple(mean_faces),
        landmarks=seen,
        shadings=refined.shadings,
        warnings=photo_warnings(views, refined, seen),
    )
    return _pinned(views, evidence)


def refit(reconstruction: Reconstruction, views: Sequence[View]) -> Reconstruction:
    """Follows changed pins, with no new look at the photos. The views must otherwise be those reconstructed."""
    if len(views) != len(reconstruction.views):
        raise ValueError(f"expected {len(reconstruction.views)} views, got {len(views)}")
    for view in views:
        check_pins(view.pins, view.photo, reconstruction.head)
    if (evidence := reconstruction.evidence) is None:
        raise InputError("only the method fit follows pins")
    # A view without a face keeps the pose that it was last given, until its pins settle another. It keeps nothing
    # else: a pin that is not yet in place twists the expression, which would mislead the next pose.
    fits = tuple(
        old if view.face else replace(old, rotation=shown.fit.rotation, translation=shown.fit.translation)
        for view, old, shown in zip(views, evidence.fits, reconstruction.views, strict=True)
    )
    return _pinned(views, replace(evidence, fits=fits))


def _beliefs(views: Sequence[View], identity: Prior) -> Beliefs:
    """Pins alone are too few to measure perspective."""
    known_focal = [view.photo.focal_px is not None or view.face is None for view in views]
    pairs = combinations([index for index, known in enumerate(known_focal) if not known and views[index].lens], 2)
    return Beliefs(identity, known_focal, [(one, two) for one, two in pairs if views[one].lens == views[two].lens])


def _pinned(views: Sequence[View], evidence: Evidence) -> Reconstruction:
    """Always starts from the fit without pins, so that removing a pin undoes it."""
    posed = [
        fit if view.face else posed_by_pins(fit, view.pins) for view, fit in zip(views, evidence.fits, strict=True)
    ]
    fits = [new or old for new, old in zip(posed, evidence.fits, strict=True)]
    pinned = [index for index, view in enumerate(views) if view.pins and posed[index]]
    for _ in range(PIN_STEPS if pinned else 0):
        equations = evidence.equations.moved_to(fits)
        for index in pinned:
            add_pins(equations, index, views[index].pins, overruling=views[index].face is not None)
        fits = equations.solve(evidence.beliefs)
    fitted = tuple(
        _described(view, index, fits[index], posed[index] is not None, evidence) for index, view in enumerate(views)
    )
    return Reconstruction(fits[0].head, fits[0].identity, fitted, evidence, evidence.warnings + pin_warnings(fitted))


def _described(view: View, index: int, fit: HeadFit, used: bool, evidence: Evidence) -> FittedView:
    mean_face = evidence.mean_faces[index]
    error_mm = mean_face_error_mm = np.nan
    light = np.zeros(9)
    if view.face:
        light = evidence.shadings[index].harmonics(fit)
        error_mm, mean_face_error_mm = (
            view_error_mm(view, each, evidence.landmarks[index]) for each in (fit, mean_face)
        )
    elif used:
        error_mm = pin_error_mm(fit, view.pins)
        mean_face_error_mm = pin_error_mm(posed_by_pins(mean_face, view.pins) or mean_face, view.pins)
    fit = replace(fit, landmarks=fitted_landmarks(fit), error_mm=error_mm)
    return FittedView(view, fit, used, error_mm, mean_face_error_mm, light)


def view_error_mm(view: View, fit: HeadFit, landmarks: np.ndarray) -> float:
    if view.profile is None:
        return landmark_error_mm(fit, landmarks, detector_errors())
    return float(np.linalg.norm(landmarks_of(fit).landmarks[:, :2] - landmarks[:, :2], axis=1).mean() * fit.mm_per_px)
