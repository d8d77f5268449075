"""Gauss-Newton over one identity and each view's pose and expression.

A view's own parameters are ordered: identity, a small turn about the head's origin, a shift, a zoom, expression. The
zoom lengthens the distance and the focal length together, and so changes the perspective alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from model.shape.fit import USUAL_DISTANCE_MM, HeadFit, projection_slopes, solve_bounded
from model.shape.head import HeadModel
from model.shape.reconstruct.prior import Prior

POSE_COUNT = 7
ZOOM = 6  # its place among them
POSE_DAMPING = (4.0, 4.0, 4.0, 1e-4, 1e-4, 1e-4)  # per radian² and mm²: holds what too few pins leave open
DISTANCE_DEVIATION = 0.3  # of the logarithm, where the focal length is unknown
KNOWN_FOCAL_DEVIATION = 1e-3
MAX_ZOOM = 0.5  # in one step
# Most of a face's muscles rest, so an expression's prior is narrow until the photo shows that it is in use.
RESTING_DEVIATION, ACTIVE_SHARE = 0.04, 1.2
SIDES_CORRELATION = 0.9


@lru_cache(maxsize=4)
def vertex_modes(head: HeadModel) -> np.ndarray:
    """(V, 3, K + E): the identity's modes, then the expressions."""
    return np.ascontiguousarray(np.concatenate([head.identity, head.expression]).transpose(1, 2, 0))


@dataclass(frozen=True, eq=False)
class Points:
    """Points fixed on the head's surface."""

    mean: np.ndarray  # (N, 3)
    modes: np.ndarray  # (N, 3, K + E)

    @classmethod
    def on(cls, head: HeadModel, triangles: np.ndarray, weights: np.ndarray) -> "Points":
        modes = np.einsum("nk,nkcm->ncm", weights.astype(np.float32), vertex_modes(head)[head.triangles[triangles]])
        return cls(head.surface_points(head.mean, triangles, weights), modes)

    def __getitem__(self, index: np.ndarray | slice) -> "Points":
        return Points(self.mean[index], self.modes[index])

    def in_head(self, fit: HeadFit) -> np.ndarray:
        coefficients = np.concatenate([fit.identity, fit.expression]).astype(np.float32)
        return self.mean + (self.modes.reshape(-1, len(coefficients)) @ coefficients).reshape(-1, 3)

    def in_camera(self, fit: HeadFit) -> np.ndarray:
        return fit.to_camera(self.in_head(fit))

    def projected(self, fit: HeadFit) -> tuple[np.ndarray, np.ndarray]:
        """Pixels (N, 2), and their derivatives (N, 2, P) by the view's parameters."""
        points = self.in_camera(fit)
        by_point = projection_slopes(fit, points)
        return fit.camera.project(points), self.derivatives(fit, points, by_point)

    def derivatives(self, fit: HeadFit, points: np.ndarray, by_point: np.ndarray) -> np.ndarray:
        """(N, R, P), given (N, R, 3) derivatives by the points' places in camera space."""
        by_turn = np.cross((points - fit.translation)[:, None], by_point)
        by_shape = (by_point @ fit.rotation).astype(np.float32) @ self.modes
        by_zoom = by_point[..., 2:] * (fit.translation[2] - points[:, 2])[:, None, None]
        return in_order(fit, by_shape, np.concatenate([by_turn, by_point, by_zoom], axis=-1))


def in_order(fit: HeadFit, by_shape: np.ndarray, by_pose: np.ndarray) -> np.ndarray:
    """(..., P) from derivatives by the (..., K + E) modes and by the (..., POSE_COUNT) pose."""
    count = len(fit.identity)
    return np.concatenate([by_shape[..., :count], by_pose, by_shape[..., count:]], axis=-1, dtype=np.float32)


@lru_cache(maxsize=4)
def _expression_correlation(names: tuple[str, ...]) -> np.ndarray:
    """(E, E). Both sides of a face mostly move alike, and both eyes look the same way."""

    def action(name: str) -> str:
        if name in ("jawLeft", "jawRight", "mouthLeft", "mouthRight"):
            return name
        name = {"eyeLookInLeft": "eyeLookOutRight", "eyeLookInRight": "eyeLookOutLeft"}.get(name, name)
        return name if name.startswith("eyeLookOut") else name.removesuffix("Left").removesuffix("Right")

    actions = np.array([action(name) for name in names])
    return SIDES_CORRELATION * (actions[:, None] == actions) + (1 - SIDES_CORRELATION) * np.eye(len(names))


@dataclass(frozen=True, eq=False)
class Beliefs:
    identity: Prior
    known_focal: Sequence[bool]  # for each view
    same_lens: Sequence[tuple[int, int]] = ()  # pairs of views


class Equations:
    """What the evidence asks of a step from `fits`, as normal equations."""

    def __init__(self, fits: Sequence[HeadFit]) -> None:
        self.fits = fits
        self.shared, self.own = len(fits[0].identity), POSE_COUNT + len(fits[0].expression)
        size = self.shared + self.own * len(fits)
        self.curvature, self.pull = np.zeros((size, size)), np.zeros(size)

    def columns(self, view: int) -> np.ndarray:
        return np.r_[: self.shared, self.shared + view * self.own + np.arange(self.own)]

    def add(self, view: int, slopes: np.ndarray, misses: np.ndarray) -> None:
        """Asks that slopes (..., P) times the step equal misses (...), both in standard deviations."""
        self._add(self.columns(view), slopes.reshape(misses.size, -1), misses.ravel())

    def add_pair(self, views: tuple[int, int], first: np.ndarray, second: np.ndarray, misses: np.ndarray) -> None:
        """Likewise for the sum of two views' (N, P) slopes."""
        shared = self.shared
        rows = np.hstack([first[:, :shared] + second[:, :shared], first[:, shared:], second[:, shared:]])
        self._add(np.r_[self.columns(views[0]), self.columns(views[1])[shared:]], rows, misses)

    def add_gram(self, view: int, gram: np.ndarray) -> None:
        """Like `add`, given the inner products of the slopes' columns and, last, the misses."""
        columns = self.columns(view)
        self.curvature[np.ix_(columns, columns)] += gram[:-1, :-1]
        self.pull[columns] += gram[:-1, -1]

    def _add(self, columns: np.ndarray, rows: np.ndarray, misses: np.ndarray) -> None:
        self.curvature[np.ix_(columns, columns)] += rows.T @ rows
        self.pull[columns] += rows.T @ misses.astype(rows.dtype)

    def moved_to(self, fits: Sequence[HeadFit]) -> "Equations":
        """The same evidence about a step from other fits, without another look at the photos."""
        steps = [fits[0].identity - self.fits[0].identity]
        for old, new in zip(self.fits, fits, strict=True):
            zoom = new.camera.focal_px / old.camera.focal_px
            shift = new.translation / (1, 1, zoom) - old.translation
            turn = cv2.Rodrigues(new.rotation @ old.rotation.T)[0].ravel()
            steps.append(np.r_[turn, shift, np.log(zoom), new.expression - old.expression])
        moved = Equations(fits)
        moved.curvature, moved.pull = self.curvature.copy(), self.pull - self.curvature @ np.concatenate(steps)
        return moved

    def with_priors(self, beliefs: Beliefs) -> tuple[np.ndarray, np.ndarray]:
        """A and b of x'Ax/2 − b'x, where x holds the new coefficients and the steps in pose."""
        fits = self.fits
        current = np.concatenate([fits[0].identity, *(np.r_[np.zeros(POSE_COUNT), fit.expression] for fit in fits)])
        curvature, target = self.curvature.copy(), self.pull + self.curvature @ current
        curvature[: self.shared, : self.shared] += beliefs.identity.precision
        target[: self.shared] += beliefs.identity.precision @ beliefs.identity.mean
        correlation = _expression_correlation(fits[0].head.expression_names)
        for view, (fit, known) in enumerate(zip(fits, beliefs.known_focal, strict=True)):
            pose, expression = np.split(self.columns(view)[self.shared :], [POSE_COUNT])
            zoom_weight = (KNOWN_FOCAL_DEVIATION if known else DISTANCE_DEVIATION) ** -2
            curvature[pose, pose] += (*POSE_DAMPING, zoom_weight)
            target[pose[ZOOM]] += 0 if known else zoom_weight * np.log(USUAL_DISTANCE_MM / -fit.translation[2])
            in_use = correlation @ fit.expression / correlation.sum(axis=1)
            deviation = np.hypot(RESTING_DEVIATION, ACTIVE_SHARE * in_use)
            curvature[np.ix_(expression, expression)] += np.linalg.inv(correlation * np.outer(deviation, deviation))
        for pair in beliefs.same_lens:
            zooms = [self.columns(view)[self.shared + ZOOM] for view in pair]
            first, second = (np.log(fits[view].camera.focal_px / fits[view].camera.width) for view in pair)
            apart = np.array([1, -1]) / KNOWN_FOCAL_DEVIATION
            curvature[np.ix_(zooms, zooms)] += np.outer(apart, apart)
            target[zooms] += apart * (second - first) / KNOWN_FOCAL_DEVIATION
        return curvature, target

    def solve(self, beliefs: Beliefs) -> list[HeadFit]:
        """The fits after the step."""
        curvature, target = self.with_priors(beliefs)
        bounded = np.r_[np.zeros(self.shared, bool), np.tile(np.arange(self.own) >= POSE_COUNT, len(self.fits))]
        free, coupling = ~bounded, curvature[~bounded][:, bounded]
        # The free parameters follow the expressions linearly, which leaves a small bounded problem.
        follow = np.linalg.solve(curvature[free][:, free], np.column_stack([target[free], coupling]))
        reduced = curvature[bounded][:, bounded] - coupling.T @ follow[:, 1:]
        expressions = solve_bounded(reduced, target[bounded] - coupling.T @ follow[:, 0], bounded[bounded])
        identity, poses = np.split(follow[:, 0] - follow[:, 1:] @ expressions, [self.shared])
        own = zip(self.fits, np.split(poses, len(self.fits)), np.split(expressions, len(self.fits)), strict=True)
        return [replace(stepped(fit, pose), identity=identity, expression=expression) for fit, pose, expression in own]


def stepped(fit: HeadFit, pose: np.ndarray) -> HeadFit:
    zoom = float(np.exp(pose[ZOOM].clip(-MAX_ZOOM, MAX_ZOOM)))
    return replace(
        fit,
        camera=replace(fit.camera, focal_px=fit.camera.focal_px * zoom),
        rotation=cv2.Rodrigues(pose[:3])[0] @ fit.rotation,
        translation=(fit.translation + pose[3:ZOOM]) * (1, 1, zoom),
    )
