"""What the two recipes minimise. Each gives named, weighted terms for one step's batches."""

from collections.abc import Callable
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional

from model.encoder.estimate import Estimate
from model.physics.colour import luminance
from model.physics.constants import LUMINANCE
from model.physics.decoder import standard_table
from model.solve import FLOOR
from training.anchors import testimony, unusual_blood, unusual_spread
from training.changes import Change, has_white_backdrop, with_occluders
from training.copies import changed_copies, with_restyled
from training.creases import melanin_in_creases
from training.data.packs import Batch
from training.losses import PAPER_WEIGHTS, masked_mean, paper_losses, reconstruct, surprise
from training.pixels import Pixels, as_logs, as_state, log_albedo, solve, with_fine_detail

Encode = Callable[[Tensor, Tensor], Estimate]

MAP_WEIGHTS = (1.0, 0.7, 1.0, 2.0)  # log melanin, log haemoglobin, log diffuse, specular over the skin's brightness
WEIGHTS = {
    "tone": 14.0,
    "level": 1.0,
    "detail": 2.0,
    "unsolved": 0.4,
    "exposure_spread": 0.05,
    "cast": 1.0,
    "optics": 0.02,
    "mask": 2.5,
    "cues": 15.0,
    "normals": 0.5,
    "fit": 1.5,
    "real_mask": 1.2,
    "real_fit": 2.0,
    "consistency": 4.5,
    "same_albedo": 22.0,
    "same_tone": 12.0,
    "creases": 1.5,
    "usual_blood": 1.5,
    "witness": 0.1,
    "testimony": 20.0,
    "real_spread": 0.5,
    "views": 4.0,
    "feedback_mask": 1.5,
    "feedback_tone": 1.0,
    # Exact targets carry the recipe, so the paper's four only keep real photos in order.
    "appearance": 0.3,
    "camera_prior": 0.002,
    "specular_sparsity": 0.02,
    "shading": 0.05,
}
CHANGED_RENDERS = 0.25  # the share that is also shown changed; every real photo is
OCCLUDED_PHOTOS, OCCLUDED_RENDERS = 0.5, 0.15
LOG_MELANIN_PER_LEVEL = 2.2  # in the middle of the range
STUDIO_WEIGHT = 5.0  # more, where a white backdrop shows how much light there is
COVERED_WEIGHT = 5.0  # things on a face are small, and taking one for skin spoils the figures


def paper_objective(encode: Encode, real: Batch) -> dict[str, Tensor]:
    losses = paper_losses(encode(real["crop"], real["scene"]), real)
    return {name: PAPER_WEIGHTS[name] * loss for name, loss in losses.items()}


def production_objective(encode: Encode, glance: Encode, batches: dict[str, Batch]) -> dict[str, Tensor]:
    """`glance` is the encoder as it is used, whose normalisation learns nothing."""
    rendered = with_restyled(with_occluders(batches["rendered"], OCCLUDED_RENDERS))
    real = with_occluders(batches["real"], OCCLUDED_PHOTOS)
    twice = max(1, round(CHANGED_RENDERS * len(rendered["crop"])))
    plain = {name: torch.cat([rendered[name][-twice:], real[name]]) for name in ("crop", "scene", "mask")}
    with torch.no_grad():
        change, changed = changed_copies(plain, glance(plain["crop"], plain["scene"]))

    # One pass, so that batch normalisation treats a photo and its changed copy alike.
    shown = [rendered, real, changed, *([batches["feedback"]] if "feedback" in batches else [])]
    estimate = encode(*(torch.cat([batch[name] for batch in shown]) for name in ("crop", "scene")))
    first, second, third = accumulate(len(batch["crop"]) for batch in shown[:3])
    of_real = _rows(estimate, first, second)
    losses = {
        **exact_losses(_rows(estimate, 0, first), rendered),
        **paper_losses(of_real, real),
        **real_losses(of_real, real),
        **consistency(_rows(estimate, first - twice, second), _rows(estimate, second, third), plain, changed, change),
    }
    if "feedback" in batches:
        losses |= feedback_losses(_rows(estimate, third, None), batches["feedback"])
    return {name: WEIGHTS[name] * loss for name, loss in losses.items()}


def _rows(estimate: Estimate, start: int, stop: int | None) -> Estimate:
    return Estimate._make(values[start:stop] for values in estimate if values is not None)


def _units(observed: Tensor) -> Tensor:
    """(B, 4, 1) weights that put the four maps' errors on one scale."""
    brightness = (observed.new_tensor(LUMINANCE) @ observed).mean(1) + FLOOR
    return observed.new_tensor(MAP_WEIGHTS)[:, None] / functional.pad(brightness[:, None], (3, 0), value=1)[..., None]


def _tone(state: Tensor) -> Tensor:
    """(B,) from the melanin level. Gaps in log melanin shrink as skin darkens, and would reward dark readings."""
    return LOG_MELANIN_PER_LEVEL * state[:, 0].mean(1)


def _misfit(state: Tensor, estimate: Estimate, observed: Tensor) -> Tensor:
    rendered = reconstruct(state, estimate.table().detach(), estimate.cast).clamp(max=1)
    return ((rendered + FLOOR) / (observed + FLOOR)).log().abs().mean()


def _mask_loss(estimate: Estimate, batch: Batch) -> Tensor:
    assert estimate.mask_logit is not None
    weight = 1 + COVERED_WEIGHT * batch["covered"] if "covered" in batch else None
    return functional.binary_cross_entropy_with_logits(estimate.mask_logit, batch["mask"].clamp(0, 1), weight)


def exact_losses(estimate: Estimate, batch: Batch) -> dict[str, Tensor]:
    """Errors against a render's true maps. Each map's level, which exposure leaves in doubt, counts apart."""
    assert estimate.witness is not None and estimate.normals is not None and estimate.cue_logit is not None
    mask = batch["mask"]
    pixels = Pixels.draw(mask**8)
    coarse, smooth = pixels.read(batch["crop"]), as_logs(as_state(pixels.read(batch["truth"])))
    truth, fine = with_fine_detail(smooth, coarse, standard_table(coarse), batch["cast"])
    state, units = solve(estimate, pixels, coarse, fine), _units(coarse)
    error, unsolved = as_logs(state) - truth, as_logs(pixels.read(estimate.state)) - smooth
    level = error.mean(2, keepdim=True)
    too_light = (log_albedo(state) - log_albedo(as_state(truth))).mean(1)
    said, log_doubt = estimate.witness.unbind(1)
    normals, on_skin = (functional.avg_pool2d(values, 2) for values in (batch["normals"], mask))
    return {
        "tone": (_tone(state) - _tone(as_state(truth))).abs().mean(),
        "level": (units * level.abs()).sum(1).mean(),
        "detail": (units * (error - level).abs()).sum(1).mean(),
        "unsolved": (units * unsolved.abs()).sum(1).mean(),
        "exposure_spread": surprise(too_light.detach(), estimate.exposure_spread.log()),
        "witness": surprise(said - as_state(smooth)[:, 0].mean(1), log_doubt),
        "cast": (estimate.cast / batch["cast"]).log().abs().sum(1).mean(),
        "optics": -(batch["light_weights"] * (estimate.light_weights + 1e-6).log()).sum(1).mean()
        + (4 * (estimate.temperature_k / batch["temperature_k"]).log().square()).mean()
        + (estimate.camera - batch["camera"]).square().mean(),
        "mask": _mask_loss(estimate, batch),
        "cues": functional.binary_cross_entropy_with_logits(estimate.cue_logit, batch["cues"]),
        "normals": masked_mean((estimate.normals - normals).abs(), on_skin).mean(),
        "fit": _misfit(state, estimate, fine),
    }


def real_losses(estimate: Estimate, batch: Batch) -> dict[str, Tensor]:
    """The solve must reproduce the photo, and two views of one person must have the same pigments."""
    assert estimate.witness is not None
    pixels = Pixels.draw(batch["shading_weight"])
    observed = pixels.read(batch["crop"])
    state = solve(estimate, pixels, observed, observed)
    pigments = torch.stack([_tone(state), MAP_WEIGHTS[1] * as_logs(state)[:, 1].mean(1)], 1)
    return {
        "real_mask": _mask_loss(estimate, batch),
        "real_fit": _misfit(state, estimate, observed),
        "creases": melanin_in_creases(estimate, batch),
        "testimony": testimony(state[:, 0].mean(1), estimate.witness),
        "real_spread": unusual_spread(estimate.exposure_spread),
        "usual_blood": unusual_blood(*as_logs(state)[:, :2].mean(2).unbind(1)),
        "views": (pigments[::2] - pigments[1::2]).abs().sum(1).mean(),
    }


def consistency(before: Estimate, after: Estimate, plain: Batch, changed: Batch, change: Change) -> dict[str, Tensor]:
    """How far the maps of a changed photo lie from those of the plain one with the change made to them."""
    pixels = Pixels.draw(plain["mask"] ** 4 * (1 + change.salience()))
    seen, seen_changed = pixels.read(plain["crop"]), pixels.read(changed["crop"])
    first, second = (
        as_logs(solve(before, pixels, seen, seen)),
        as_logs(solve(after, pixels, seen_changed, seen_changed)),
    )
    light = before.cast[..., None, None] * change.gain
    strength = luminance(light)
    log_light = pixels.read(change.log_shadow + strength.log())
    pigments = first[:, :2] + pixels.read(torch.cat([change.log_melanin, change.log_haemoglobin], 1))
    specular = first[:, 3:] * log_light.exp() + pixels.read(change.highlight)
    expected = as_logs(as_state(torch.cat([pigments, first[:, 2:3] + log_light, specular], 1)))
    cast_error = (after.cast / (light / strength).flatten(1)).log().abs().sum(1)
    error, units = second - expected, _units(seen_changed)
    level = error.mean(2, keepdim=True)
    everything = (units * (level.abs() + (error - level).abs())).sum(1).mean(1) + 0.5 * cast_error
    lighter = log_albedo(as_state(second)) - log_albedo(as_state(expected))
    marks = (lighter - lighter.mean(1, keepdim=True)).abs().mean(1)
    # A restyled copy has lost detail and colour, and can only be asked for the right tone on the whole.
    tone_error = _tone(as_state(second)) - _tone(as_state(expected))
    tone_error = tone_error.abs() * (1 + STUDIO_WEIGHT * has_white_backdrop(plain).flatten())
    faithful = 1 - changed["restyled"]
    return {
        "consistency": (everything * faithful).mean(),
        "same_albedo": (marks * faithful).mean(),
        "same_tone": tone_error.mean(),
    }


def feedback_losses(estimate: Estimate, batch: Batch) -> dict[str, Tensor]:
    """Masks that people corrected, and the melanin of a Lab value that they measured; NaN where they gave none."""
    pixels = Pixels.draw(batch["summed_up"])
    observed = pixels.read(batch["crop"])
    log_melanin = as_logs(solve(estimate, pixels, observed, observed))[:, 0].median(1).values
    measured = batch["log_melanin"]
    return {
        "feedback_mask": _mask_loss(estimate, batch),
        "feedback_tone": ((log_melanin - measured.nan_to_num()).abs() * measured.isfinite()).mean(),
    }
