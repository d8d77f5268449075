"""A lone photo says little about depth, so the networks are asked too.

Photos from several sides check each other instead. Those from one side do not, and are treated as a lone one is.
"""

from dataclasses import replace
from itertools import combinations

from model.shape.fit import HeadFit
from model.shape.head import HeadModel
from model.shape.methods import networks
from model.shape.raycast import RayCaster
from model.shape.reconstruct.matching import degrees_apart
from model.shape.reconstruct.normals import add_normals, encoded_normals
from model.shape.reconstruct.perceptual import add_perceptual
from model.shape.reconstruct.prior import Prior, identity_prior
from model.shape.reconstruct.refine import Refined
from model.shape.reconstruct.repeatable import measured_repeatability, repeatable_prior
from model.shape.reconstruct.result import View
from model.shape.reconstruct.solver import Beliefs, Equations
from model.weights import Model

SURENESS = 3.0  # the precision of 3DDFA's identity, over that of real people's mean
ONE_SIDE_DEG = 20


def lone_view(fits: dict[int, HeadFit]) -> int | None:
    """The most frontal of the views, unless they see the head from several sides."""
    if any(degrees_apart(*pair) > ONE_SIDE_DEG for pair in combinations(fits.values(), 2)):
        return None
    return max(fits, key=lambda view: fits[view].rotation[2, 2])


def lone_prior(view: View, head: HeadModel) -> Prior:
    """Centred on 3DDFA's head, if that was trained for this head model."""
    assert view.face
    people = identity_prior(head)
    if not networks.suit(head):
        return people
    regressed = view.profile or view.regressed or networks.estimate("3ddfa", view.photo, view.face, head).fit
    return Prior(regressed.identity, SURENESS * people.precision)


def finish_alone(
    view: View, index: int, refined: Refined, beliefs: Beliefs, model: Model
) -> tuple[list[HeadFit], Equations, Beliefs]:
    """The last step for the `lone_view`, with the evidence and the beliefs that gave it."""
    assert view.face
    shading = refined.shadings[index]
    equations, fit, picture = refined.evidence.moved_to(refined.fits), refined.fits[index], shading.picture
    caster = RayCaster(fit.vertices(), fit.head.triangles)
    if (normals := encoded_normals(view.photo, view.face, picture, model)) is not None:
        add_normals(equations, index, picture, normals, caster)
    if networks.suit(fit.head):
        add_perceptual(equations, index, picture, shading.lamps, caster, networks.trunk_features)
    if learnt := measured_repeatability(fit.head):
        beliefs = replace(beliefs, identity=repeatable_prior(equations, beliefs, index, shading.unevenness, learnt))
    return equations.solve(beliefs), equations, beliefs
