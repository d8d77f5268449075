"""Gauss-Newton over one identity and each view's pose and expression.

A view's own parameters are ordered: identity, a small turn about the head's origin, a shift, expression.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from model.shape.fit import POSE_COUNT, HeadFit, solve_bounded
from model.shape.head import HeadModel

EXPRESSION_DEVIATION = 0.25
POSE_DAMPING = (4.0, 4.0, 4.0, 1e-4, 1e-4, 1e-4)  # per radian² and mm²: holds what too few pins leave open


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

    def __getitem__(self, index: np.ndarray) -> "Points":
        return Points(self.mean[index], self.modes[index])

    def in_camera(self, fit: HeadFit) -> np.ndarray:
        coefficients = np.concatenate([fit.identity, fit.expression]).astype(np.float32)
        return fit.to_camera(self.mean + (self.modes.reshape(-1, len(coefficients)) @ coefficients).reshape(-1, 3))

    def projected(self, fit: HeadFit) -> tuple[np.ndarray, np.ndarray]:
        """Pixels (N, 2), and their derivatives (N, 2, P) by the view's parameters."""
        points = self.in_camera(fit)
        by_point = projection_slopes(fit, points)
        return fit.camera.project(points), self.derivatives(fit, points, by_point)

    def derivatives(self, fit: HeadFit, points: np.ndarray, by_point: np.ndarray) -> np.ndarray:
        """(N, R, P), given (N, R, 3) derivatives by the points' places in camera space."""
        by_turn = np.cross((points - fit.translation)[:, None], by_point)
        by_shape = (by_point @ fit.rotation).astype(np.float32) @ self.modes
        count = len(fit.identity)
        return np.concatenate([by_shape[..., :count], by_turn, by_point, by_shape[..., count:]], 2, dtype=np.float32)


def projection_slopes(fit: HeadFit, points: np.ndarray) -> np.ndarray:
    """(N, 2, 3) pixels per millimetre, at points in camera space."""
    x, y, z = points.T
    zero, one = np.zeros_like(z), np.ones_like(z)
    return (np.array([[one, zero, -x / z], [zero, -one, y / z]]) * (fit.camera.focal_px / -z)).transpose(2, 0, 1)


class Equations:
    """The normal equations of one step."""

    def __init__(self, fits: Sequence[HeadFit]) -> None:
        self.fits = fits
        self.shared, self.own = len(fits[0].identity), POSE_COUNT + len(fits[0].expression)
        size = self.shared + self.own * len(fits)
        self.curvature, self.pull = np.zeros((size, size)), np.zeros(size)

    def columns(self, view: int) -> np.ndarray:
        return np.r_[: self.shared, self.shared + view * self.own + np.arange(self.own)]

    def add(self, view: int, slopes: np.ndarray, misses: np.ndarray) -> None:
        """Asks that slopes (..., P) times the step equal misses (...), both in standard deviations."""
        rows, columns = slopes.reshape(misses.size, -1), self.columns(view)
        self.curvature[np.ix_(columns, columns)] += rows.T @ rows
        self.pull[columns] += rows.T @ misses.ravel().astype(rows.dtype)

    def solve(self, identity_deviation: float = 1.0) -> list[HeadFit]:
        """The fits after the step, under the priors."""
        fits, expressions = self.fits, self.own - POSE_COUNT
        current = np.concatenate([fits[0].identity, *(np.r_[np.zeros(POSE_COUNT), fit.expression] for fit in fits)])
        own_prior = np.r_[POSE_DAMPING, np.full(expressions, EXPRESSION_DEVIATION**-2)]
        prior = np.r_[np.full(self.shared, identity_deviation**-2), np.tile(own_prior, len(fits))]
        bounded = np.r_[np.zeros(self.shared, bool), np.tile(np.arange(self.own) >= POSE_COUNT, len(fits))]
        solution = solve_bounded(self.curvature + np.diag(prior), self.pull + self.curvature @ current, bounded)
        return [
            replace(
                fit,
                identity=solution[: self.shared],
                rotation=cv2.Rodrigues(own[:3])[0] @ fit.rotation,
                translation=fit.translation + own[3:POSE_COUNT],
                expression=own[POSE_COUNT:],
            )
            for fit, own in zip(fits, solution[self.shared :].reshape(len(fits), -1), strict=True)
        ]
