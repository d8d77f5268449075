"""Many small least-squares problems at once."""

from collections.abc import Callable

import torch
from torch import Tensor

NUDGE = 1e-4
SETTLED = 1e-4  # the largest move of a row that is left out


def least_squares(
    residuals: Callable[..., Tensor], start: Tensor, steps: int = 15, data: Tensor | None = None
) -> Tensor:
    """Levenberg-Marquardt on each row of `start`, (N, P) in double precision.

    `residuals` takes (..., N, P) to (..., N, M), each row by itself. If there is `data`, it gets those rows of it too,
    and rows that have settled are left out of later steps.
    """
    identity = torch.eye(start.shape[1], dtype=start.dtype)
    given = [] if data is None else [data]
    fitted, rows = start.clone(), torch.arange(len(start))
    best, misfit = start, residuals(start, *given)
    damping = torch.ones_like(start[:, :1])
    for _ in range(steps):
        jacobian = ((residuals(best + NUDGE * identity[:, None], *given) - misfit) / NUDGE).transpose(0, 1)
        curvature = jacobian @ jacobian.mT + damping[..., None] * identity
        move = torch.linalg.solve(curvature, jacobian @ misfit[..., None])[..., 0].clamp(-1, 1)
        trial_misfit = residuals(best - move, *given)
        better = trial_misfit.square().sum(1, keepdim=True) < misfit.square().sum(1, keepdim=True)
        best, misfit = torch.where(better, best - move, best), torch.where(better, trial_misfit, misfit)
        damping = torch.where(better, damping / 4, damping * 30)
        fitted[rows] = best
        if given:
            moving = move.abs().amax(1) > SETTLED
            if not moving.any():
                break
            rows, best, misfit, damping, *given = (each[moving] for each in (rows, best, misfit, damping, *given))
    return fitted
