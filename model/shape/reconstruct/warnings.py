"""What the user should know about a reconstruction's views."""

from collections.abc import Sequence

import numpy as np

from model.shape.reconstruct.pins import MIN_PINS, pin_error_mm
from model.shape.reconstruct.refine import Refined
from model.shape.reconstruct.result import FittedView, View

STRAINED_PINS_MM = 2.0


def photo_warnings(views: Sequence[View], refined: Refined, seen: dict[int, np.ndarray]) -> tuple[str, ...]:
    return ()


def pin_warnings(fitted: Sequence[FittedView]) -> tuple[str, ...]:
    warnings = []
    for each in fitted:
        name, pins = each.view.name, each.view.pins
        if not each.used:
            warnings.append(f"No face was found in {name}. It is left out until it has {MIN_PINS} well-spread pins.")
        elif pins and pin_error_mm(each.fit, pins) > STRAINED_PINS_MM:
            warnings.append(f"The head cannot reach the pins in {name}; one may be misplaced.")
    return tuple(warnings)
