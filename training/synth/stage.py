"""The costly part of a render, which does not depend on colour or light."""

from dataclasses import dataclass

from training.synth.anatomy import Anatomy
from training.synth.shadows import Shadows
from training.synth.view import View


@dataclass(frozen=True, eq=False)
class Stage:
    """All that the colourings of one ray cast share."""

    view: View
    parts: Anatomy
    shadows: Shadows

    @classmethod
    def of(cls, view: View) -> "Stage":
        return cls(view, Anatomy(view), Shadows(view))
