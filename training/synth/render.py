"""From a coloured view to a sample: light it, decode it, expose it and develop it."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator

from model.photo import to_srgb
from model.physics.colour import reflectance_to_lab
from model.physics.constants import LUMINANCE
from model.physics.skin import contact_reflectance
from model.physics.tone import ita
from training.synth import camera, materials
from training.synth.library import Library
from training.synth.lights import Lighting, illuminate
from training.synth.mesh import WET, Material, rotation_angles
from training.synth.patterns import Chart, blur, chance, log_normal, log_uniform, mix, silhouette
from training.synth.sample import Sample
from training.synth.spectra import Spectra, light_tables, random_spectra, render_skin
from training.synth.stage import Stage
from training.synth.surface import Surface
from training.synth.view import View

SCATTER_MM = 2.5  # how far red light travels under the surface
WELL_LIT_QUANTILE = 0.7


@dataclass(frozen=True, eq=False)
class Exposure:
    """What a camera settles on once and keeps through a video or across a stereo pair."""

    spectra: Spectra
    glow: float  # the luminance that this skin passes on
    metered: float  # the shading of the well-lit part of the face, before exposure
    stops: float
    white_balance: np.ndarray


def _bumped_normals(rng: Generator, stage: Stage, surface: Surface) -> np.ndarray:
    """Unevenness too fine for the mesh, which breaks highlights up."""
    chart, normals = stage.parts.skin, stage.view.normals.copy()
    slope = log_uniform(rng, 0.015, 0.06) * surface.skin
    for axis in (0, 1):
        normals[axis] += slope * (chart.noise(rng, 1.3) + 0.5 * chart.noise(rng, 7))
    return normals / np.sqrt((normals * normals).sum(axis=0))


def _glow(stage: Stage, surface: Surface, direct: np.ndarray, passed_on: float, softness: float) -> np.ndarray:
    """Reddened light: what spreads under the surface from lit skin to shaded skin, and what skin throws on skin."""
    view = stage.view
    weights = view.cover[Material.SKIN] + 1e-3
    sigma_px = SCATTER_MM / view.shot.pixel_mm
    near, wide = (blur(direct * weights, sigma) / blur(weights, sigma) for sigma in (sigma_px, 2.5 * sigma_px))
    spread = softness * (0.04 + passed_on) ** 0.5 * (near - direct) * surface.skin
    thrown = (
        1.6 * passed_on * (1 - stage.shadows.openness) * (wide + 0.3 * direct[stage.parts.cheeks_and_forehead].mean())
    )
    return spread + thrown * (view.cover[Material.SKIN] + 0.35 * view.cover[WET].sum(axis=0))


def _thing_in_front(rng: Generator, view: View, library: Library) -> tuple[np.ndarray, np.ndarray] | None:
    """The opacity and albedo of something of any shape that hides less than half of the face."""
    across, up = rng.normal([0, 25], 45).tolist()
    chart = Chart(view.picture.across + across, view.picture.up + up, view.picture.pixel_mm)
    opacity = silhouette(rng, chart, chart.pixel_mm * log_uniform(rng, 0.6, 2.5))
    columns, rows = view.shot.project(view.figure.landmarks)[:, :2].T.astype(int).clip(0, len(opacity) - 1)
    if opacity[rows, columns].mean() > 0.25 or opacity.mean() > 0.3:
        return None
    return opacity, materials.cloth(rng, chart, library) * np.exp(0.25 * chart.noise(rng, 60))


def _ita(melanin: float, haemoglobin: float) -> float:
    return float(ita(reflectance_to_lab(contact_reflectance(torch.tensor(melanin), torch.tensor(haemoglobin))).numpy()))


def photograph(
    rng: Generator,
    stage: Stage,
    surface: Surface,
    lighting: Lighting,
    library: Library,
    head: int,
    held: Exposure | None = None,
    obstruct: bool = False,
    flawless: bool = False,
) -> tuple[Sample, Exposure]:
    """Given equal generators and a `held` exposure, other views of one figure show the same scene."""
    view, face = stage.view, stage.parts.cheeks_and_forehead
    shading_rng, spectra_rng, scene_rng, meter_rng, camera_rng = rng.spawn(5)
    pigments = float(surface.melanin[face].mean()), float(surface.haemoglobin[face].mean())
    spectra, passed_on = (held.spectra, held.glow) if held else random_spectra(spectra_rng, lighting.setting, *pigments)
    tables, colours = light_tables(spectra)

    normals = _bumped_normals(shading_rng, stage, surface)
    diffuse, specular = illuminate(shading_rng, stage, lighting, normals, surface.roughness)
    glow = _glow(stage, surface, diffuse.sum(axis=0), passed_on, shading_rng.uniform(0.4, 1.1))
    metered = held.metered if held else float(np.quantile((diffuse.sum(axis=0) + glow)[face], WELL_LIT_QUANTILE))
    diffuse = np.concatenate([diffuse, glow[None]]) * (surface.dimming / metered)
    specular = np.concatenate([specular, np.zeros_like(glow)[None]]) * (surface.gloss / metered)

    skin = surface.skin > 0
    maps = np.stack([surface.melanin[skin], surface.haemoglobin[skin]])
    image = surface.other * np.tensordot(colours.T, diffuse, 1)
    image += np.tensordot(colours.T, specular * (1 - surface.skin), 1)
    image[:, skin] += surface.skin[skin] * render_skin(tables, colours, maps, diffuse[:, skin], specular[:, skin])

    mask, labels = surface.mask, surface.labels
    shares = np.tensordot(diffuse, mask + 1e-6, 2)
    light = shares[:-1] @ colours[:-1] / shares[:-1].sum()
    image += (1 - view.filled) * materials.backdrop(scene_rng, view.backdrop, library) * light[:, None, None]
    if obstruct and chance(scene_rng, 0.17) and (thing := _thing_in_front(scene_rng, view, library)):
        opacity, albedo = thing
        image = mix(image, albedo * light[:, None, None] * log_normal(scene_rng, 0.8, 0.3), opacity)
        mask, labels = mask * (1 - opacity), labels * (opacity < 0.5)

    if held is None:
        luminance = np.tensordot(LUMINANCE, image, 1).clip(1e-3, 2)
        stops = camera.random_exposure_stops(meter_rng, luminance.mean(), luminance[face].mean())
        gains = camera.random_white_balance(meter_rng, light, lighting.setting == "room")
        held = Exposure(spectra, passed_on, metered, *((0.0, 1 / light) if flawless else (stops, gains)))
    colours = colours * held.white_balance
    levels = colours @ LUMINANCE
    cast = shares @ colours / (shares @ levels)
    gain = float(2**held.stops)
    clean = np.ascontiguousarray(np.moveaxis(image * (gain * held.white_balance)[:, None, None], 0, -1))
    shot = view.shot
    sample = Sample(
        photo=to_srgb(clean) if flawless else camera.develop(camera_rng, clean),
        clean=clean,
        melanin=surface.melanin,
        haemoglobin=surface.haemoglobin,
        light_diffuse=diffuse * (gain * levels)[:, None, None],
        light_specular=specular * (gain * levels)[:, None, None],
        mask=mask,
        labels=labels,
        normals=np.tensordot(view.normals, shot.rotation, (0, 1)),
        depth_mm=view.depth_mm,
        landmarks=shot.project(view.figure.landmarks).astype(np.float32),
        cast=cast,
        light_weights=spectra.light_weights,
        temperature_k=spectra.temperature_k,
        light_filters=spectra.filters,
        light_colours=colours / levels[:, None],
        camera=spectra.camera,
        exposure_stops=held.stops,
        setting=lighting.setting,
        ita=_ita(*pigments),
        head=head,
        identity=view.figure.identity,
        expression=view.figure.expression,
        pose_deg=rotation_angles(shot.rotation),
        head_to_camera=np.column_stack([shot.rotation, shot.translation]),
        focal_px=shot.camera.focal_px,
        centre_px=np.array(shot.camera.centre_px),
    )
    return sample, held
