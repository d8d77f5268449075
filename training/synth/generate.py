"""Samples from a seed and a number."""

from dataclasses import dataclass, field

import numpy as np

from model.physics.tone import ITA_RANGE
from model.shape.head import HeadModel, load_head_model
from training.synth.complexion import random_complexion
from training.synth.figure import random_figure, random_pose
from training.synth.library import Library
from training.synth.lights import random_lighting
from training.synth.render import photograph
from training.synth.sample import Sample
from training.synth.stage import Stage
from training.synth.surface import dress
from training.synth.view import look, random_shot

SAMPLES_PER_HEAD = 8
COARSE_HAIR_PX = 200  # larger pictures get finer hair


@dataclass(frozen=True, eq=False)
class Recipe:
    size: int = 128
    seed: int = 0
    library: Library = field(default_factory=Library)
    head_model: HeadModel = field(default_factory=load_head_model)


def samples_of_head(recipe: Recipe, head: int) -> list[Sample]:
    """SAMPLES_PER_HEAD colourings and lightings of one ray cast, one from each equal part of the range of tone."""
    rng = np.random.default_rng([recipe.seed, head])
    pose_deg = random_pose(rng)
    figure = random_figure(rng, recipe.head_model, pose_deg, max(1.0, recipe.size / COARSE_HAIR_PX))
    stage = Stage.of(look(figure, random_shot(rng, figure, pose_deg, recipe.size)))
    tones = (rng.permutation(SAMPLES_PER_HEAD) + rng.random(SAMPLES_PER_HEAD)) / SAMPLES_PER_HEAD
    samples = []
    for ita, own in zip(np.interp(tones, (0, 1), ITA_RANGE), rng.spawn(SAMPLES_PER_HEAD), strict=True):
        skin = random_complexion(own, stage.parts, ita, recipe.library)
        surface = dress(own, stage.view, stage.parts, skin, recipe.library)
        samples.append(photograph(own, stage, surface, random_lighting(own), recipe.library, head, obstruct=True)[0])
    return samples
