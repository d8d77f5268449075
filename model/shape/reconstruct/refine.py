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
from model.shape.reconstruct.silhouette import add_silhouette, edge_colours
from model.shape.reconstruct.solver import Beliefs, Equations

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
    beliefs: Beliefs,
    errors: DetectorErrors,
) -> list[HeadFit]:
    """By the landmarks alone."""
    for _ in range(LANDMARK_STEPS):
        equations = Equations(fits)
        for view, landmarks in seen.items():
            add_landmarks(equations, view, landmarks, errors)
        fits = equations.solve(beliefs)
    return list(fits)


def refine(
    fits: Sequence[HeadFit],
    observations: dict[int, Observation],
    beliefs: Beliefs,
    errors: DetectorErrors,
    colouring: Colouring,
) -> Refined:
    """Views that have no observation keep their pose."""
    head = fits[0].head
    shadings = {view: Shading(each.picture, colouring) for view, each in observations.items()}
    colours = {view: edge_colours(each.picture) for view, each in observations.items()}
    pairs = view_pairs({view: fits[view] for view in observations})
    patterns = {view: skin_pattern(observations[view].picture) for view in set().union(*pairs)}
    matches: list[Matches] = []
    for search in SEARCHES:
        equations = Equations(fits)
        casters = {view: RayCaster(fits[view].vertices(), head.triangles) for view in observations}
        for view, each in observations.items():
            add_landmarks(equations, view, each.landmarks, errors)
            add_silhouette(equations, view, each.picture, colours[view], casters[view])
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
        fits = equations.solve(beliefs)
    return Refined(list(fits), equations, shadings, matches)
