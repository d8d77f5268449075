"""Many small least-squares problems at once."""

from collections.abc import Callable

import torch
from torch import Tensor

NUDGE = 1e-4


def least_squares(residuals: Callable[[Tensor], Tensor], start: Tensor, steps: int = 15) -> Tensor:
    """Levenberg-Marquardt on each row of `start`, (N, P) in double precision.

    `residuals` takes (..., N, P) to (..., N, M), each row by itself.
    """
    identity = torch.eye(start.shape[1], dtype=start.dtype)
    best, misfit = start, residuals(start)
    damping = torch.ones_like(start[:, :1])
    for _ in range(steps):
        jacobian = ((residuals(best + NUDGE * identity[:, None]) - misfit) / NUDGE).transpose(0, 1)
        curvature = jacobian @ jacobian.mT + damping[..., None] * identity
        trial = best - torch.linalg.solve(curvature, jacobian @ misfit[..., None])[..., 0].clamp(-1, 1)
        trial_misfit = residuals(trial)
        better = trial_misfit.square().sum(1, keepdim=True) < misfit.square().sum(1, keepdim=True)
        best, misfit = torch.where(better, trial, best), torch.where(better, trial_misfit, misfit)
        damping = torch.where(better, damping / 4, damping * 30)
    return best
