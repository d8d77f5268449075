"""A lone photo says little about depth, so the networks are asked too. Several photos check each other instead."""

from dataclasses import replace

from model.shape.fit import HeadFit
from model.shape.head import HeadModel
from model.shape.methods import networks
from model.shape.raycast import RayCaster
from model.shape.reconstruct.normals import add_normals, encoded_normals
from model.shape.reconstruct.perceptual import add_perceptual
from model.shape.reconstruct.prior import Prior, identity_prior
from model.shape.reconstruct.refine import Refined
from model.shape.reconstruct.repeatable import measured_repeatability, repeatable_prior
from model.shape.reconstruct.result import View
from model.shape.reconstruct.solver import Beliefs, Equations
from model.weights import Model

SURENESS = 3.0  # the precision of 3DDFA's identity, over that of real people's mean


def lone_prior(view: View, head: HeadModel) -> Prior:
    """Centred on 3DDFA's head, if that was trained for this head model."""
    assert view.face
    people = identity_prior(head)
    if not networks.suit(head):
        return people
    regressed = view.profile or view.regressed or networks.estimate("3ddfa", view.photo, view.face, head).fit
    return Prior(regressed.identity, SURENESS * people.precision)


def finish_alone(
    view: View, refined: Refined, beliefs: Beliefs, model: Model
) -> tuple[list[HeadFit], Equations, Beliefs]:
    """The last step for the one view that has a face, with the evidence and the beliefs that gave it."""
    assert view.face
    [(index, shading)] = refined.shadings.items()
    equations, fit, picture = refined.evidence.moved_to(refined.fits), refined.fits[index], shading.picture
    caster = RayCaster(fit.vertices(), fit.head.triangles)
    if (normals := encoded_normals(view.photo, view.face, picture, model)) is not None:
        add_normals(equations, index, picture, normals, caster)
    if networks.suit(fit.head):
        add_perceptual(equations, index, picture, shading.lamps, caster, networks.trunk_features)
    if learnt := measured_repeatability(fit.head):
        beliefs = replace(beliefs, identity=repeatable_prior(equations, beliefs, index, shading.unevenness, learnt))
    return equations.solve(beliefs), equations, beliefs
