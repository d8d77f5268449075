"""Analysis by synthesis: every term, relinearised at each step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from model.shape.fit import HeadFit
from model.shape.raycast import RayCaster
from model.shape.reconstruct.marks import DetectorErrors, add_landmarks
from model.shape.reconstruct.matching import Matches, match, skin_pattern, unwrap, view_pairs
from model.shape.reconstruct.picture import Picture
from model.shape.reconstruct.shading import Colouring, Shading
from model.shape.reconstruct.solver import Equations

LANDMARK_STEPS = 3
# At each step, how far matches between views are sought: steps each way, and texels in a step. None keeps the last.
SEARCHES = ((5, 2), None, (3, 2), (3, 1), None, (2, 1), None)


@dataclass(frozen=True, eq=False)
class Observation:
    landmarks: np.ndarray  # (478, 3)
    picture: Picture


@dataclass(frozen=True, eq=False)
class Refined:
    fits: list[HeadFit]
    evidence: Equations  # all that the photos say, near `fits`
    shadings: dict[int, Shading]
    matches: list[Matches]


def follow_landmarks(
    fits: Sequence[HeadFit],
    seen: dict[int, np.ndarray],
    known_focal: Sequence[bool],
    errors: DetectorErrors,
    *,
    mean_face: bool = False,
) -> list[HeadFit]:
    """By the landmarks alone. With `mean_face`, only poses and expressions move."""
    for _ in range(LANDMARK_STEPS):
        equations = Equations(fits)
        for view, landmarks in seen.items():
            add_landmarks(equations, view, landmarks, errors)
        if mean_face:
            equations.hold_identity()
        fits = equations.solve(known_focal)
    return list(fits)


def refine(
    fits: Sequence[HeadFit],
    observations: dict[int, Observation],
    known_focal: Sequence[bool],
    errors: DetectorErrors,
    colouring: Colouring,
) -> Refined:
    """Views that have no observation keep their pose."""
    head = fits[0].head
    shadings = {view: Shading(each.picture, colouring) for view, each in observations.items()}
    pairs = view_pairs({view: fits[view] for view in observations})
    patterns = {view: skin_pattern(observations[view].picture) for view in set().union(*pairs)}
    matches: list[Matches] = []
    for search in SEARCHES:
        equations = Equations(fits)
        casters = {view: RayCaster(fits[view].vertices(), head.triangles) for view in observations}
        for view, each in observations.items():
            add_landmarks(equations, view, each.landmarks, errors)
            if shadings[view].look(fits[view], casters[view]):
                shadings[view].add_to(equations, view)
        if search:
            flat = {
                view: unwrap(observations[view].picture, patterns[view], fits[view], casters[view]) for view in patterns
            }
            found = (match(pair, [flat[view] for view in pair], head, *search) for pair in pairs)
            matches = [each for each in found if each]
        for each in matches:
            each.add_to(equations)
        fits = equations.solve(known_focal)
    return Refined(list(fits), equations, shadings, matches)
