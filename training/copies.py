"""The altered copies of examples that the production recipe learns from."""

import torch
from torch.nn import functional

from model.encoder.estimate import Estimate
from model.physics.constants import LUMINANCE
from model.physics.levels import from_levels
from model.solve import FLOOR
from training.changes import (
    Change,
    apply_change,
    darker_than_skin,
    draw_change,
    has_white_backdrop,
    with_hair_dyed,
    with_lookalikes,
)
from training.data.packs import Batch
from training.dice import Dice
from training.looks import restyled
from training.losses import masked_mean

RESTYLED_COPIES, RESTYLED_RENDERS = 0.45, 0.25
PATTERNED_COPIES = 0.35  # the others are edited as if the skin had even pigments
STUDIO_HELD_BACK = 0.8  # of the overexposure


@torch.no_grad()
def changed_copies(plain: Batch, rough: Estimate) -> tuple[Change, Batch]:
    """The pigment edits start from the rough estimate. Copies marked `restyled` keep nothing but their tone."""
    state = functional.interpolate(rough.state, plain["crop"].shape[2:], mode="bilinear")
    typical = masked_mean(state, plain["mask"])[..., None, None]
    state = torch.lerp(typical, state, plain["mask"])  # off the skin, the estimate means nothing
    melanin, _ = from_levels(typical[:, :1], typical[:, 1:2])
    dice = Dice.for_each(state)
    # If the estimate's pattern of pigment showed in every recolouring, the encoder would read tone from that.
    state[:, :2] = torch.where(dice.chance(PATTERNED_COPIES), state[:, :2], typical[:, :2])
    chosen = dice.sometimes(RESTYLED_COPIES)
    studio = has_white_backdrop(plain)
    # A backdrop that clips no longer shows the light, so only a restyled copy of a studio is much overexposed.
    change = draw_change(plain["crop"], plain["mask"], melanin, 1 - STUDIO_HELD_BACK * studio * (1 - chosen))
    change = change.only_where(1 - chosen * dice.sometimes(0.5))
    gloss = (chosen * dice.sometimes(0.8) * dice.uniform(-0.8, 0.4)).exp()
    # Darker skin may come with a darker sclera, iris and brows. Before a white backdrop it must still show.
    assert rough.cue_logit is not None
    share = torch.lerp(dice.uniform(0, 0.25), dice.uniform(0.3, 1), studio)
    sclera, teeth = rough.cue_logit.sigmoid().split(1, 1)
    pigmented = torch.lerp(with_lookalikes(plain["mask"], plain["crop"]) * (1 - teeth), share, sclera)
    pigmented = torch.lerp(pigmented, torch.ones_like(pigmented), share * darker_than_skin(plain["crop"], pigmented))
    changed = apply_change(plain | {"mask": pigmented}, change, state, rough.cast, gloss) | {"mask": plain["mask"]}
    changed["crop"] = with_hair_dyed(changed["crop"], pigmented)
    changed |= restyled(changed, chosen)
    # A restyled copy stands for an everyday photo. With its backdrop, it would teach that studios are as unreliable.
    changed["scene"] = changed["scene"] * (1 - chosen * studio)
    return change, changed | {"restyled": chosen.flatten()}


def with_restyled(rendered: Batch) -> Batch:
    """Some renders restyled. What that does to the skin's mean colour counts as the light's."""
    after = restyled(rendered, Dice.for_each(rendered["crop"]).sometimes(RESTYLED_RENDERS))
    old, new = (masked_mean(batch["crop"], rendered["mask"]) + FLOOR for batch in (rendered, after))
    cast = rendered["cast"] * new / old
    return rendered | after | {"cast": cast / (cast @ cast.new_tensor(LUMINANCE))[:, None]}
