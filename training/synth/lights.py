"""Random lighting, and the diffuse and specular shading that it gives a view."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from model.physics.constants import FRESNEL
from training.synth.patterns import Chart, chance, log_uniform, pick, silhouette
from training.synth.stage import Stage
from training.synth.view import TARGET, View

MAIN, FILL, BOUNCE = range(3)  # which spectrum a lamp has
SKY_RAD = np.pi / 2
LENGTH_OF_FALL_OFF_MM = 900.0


@dataclass(frozen=True)
class Lamp:
    azimuth_deg: float  # in the room: 0 is behind the camera and 90 is to the right
    elevation_deg: float
    radius_rad: float  # as seen from the face; SKY_RAD is half of the sky
    strength: float  # the diffuse shading of a surface that faces it
    spectrum: int = MAIN

    @property
    def direction(self) -> np.ndarray:
        azimuth, elevation = np.radians([self.azimuth_deg, self.elevation_deg])
        way = [np.sin(azimuth) * np.cos(elevation), np.sin(elevation), np.cos(azimuth) * np.cos(elevation)]
        return np.array(way, np.float32)


@dataclass(frozen=True)
class Lighting:
    setting: str
    lamps: list[Lamp]  # the first is the key light
    ambient: float  # light from all sides, of the fill's spectrum


def random_lighting(rng: Generator) -> Lighting:
    setting = pick(rng, {"studio": 27, "flash": 11, "sun": 12, "overcast": 16, "window": 16, "room": 18})
    side, uniform = rng.choice([-1, 1]), rng.uniform
    if setting == "studio":
        key = Lamp(rng.normal(0, 32), uniform(0, 40), log_uniform(rng, 0.15, 0.7), 1)
        others = [
            Lamp(-key.azimuth_deg + rng.normal(0, 25), uniform(-10, 25), uniform(0.3, 0.8), uniform(0.1, 1), FILL)
        ]
        ambient = log_uniform(rng, 0.05, 0.7)
    elif setting == "flash":
        key = Lamp(rng.normal(0, 4), uniform(2, 12), 0.03, 1)
        others = [Lamp(rng.normal(0, 70), uniform(30, 80), 0.6, log_uniform(rng, 0.05, 0.7), FILL)]
        ambient = log_uniform(rng, 0.02, 0.3)
    elif setting == "sun":
        key = Lamp(rng.normal(0, 55), uniform(10, 65), 0.02, 1)
        others = [Lamp(0, 80, SKY_RAD, uniform(0.1, 0.45), FILL)]
        ambient = uniform(0.03, 0.2)
    elif setting == "overcast":
        key = Lamp(rng.normal(0, 45), uniform(25, 80), uniform(0.9, SKY_RAD), 1)
        others, ambient = [], log_uniform(rng, 0.08, 1.5)
    elif setting == "window":
        key = Lamp(side * uniform(10, 95), uniform(-5, 25), uniform(0.25, 0.8), 1)
        others = [Lamp(-side * uniform(0, 90), uniform(0, 70), uniform(0.3, 1.2), log_uniform(rng, 0.05, 0.6), FILL)]
        ambient = log_uniform(rng, 0.05, 0.4)
    else:
        key = Lamp(rng.normal(0, 45), uniform(20, 70), log_uniform(rng, 0.08, 0.6), 1)
        others = [Lamp(rng.normal(0, 70), uniform(-10, 60), uniform(0.2, 0.7), uniform(0.1, 0.9), FILL)]
        ambient = log_uniform(rng, 0.1, 0.6)
    if chance(rng, 0.2):
        others.append(Lamp(side * uniform(100, 150), uniform(0, 45), 0.3, uniform(0.3, 1.3), int(rng.integers(2))))
    others.append(Lamp(rng.normal(0, 60), uniform(-80, -10), 1.2, log_uniform(rng, 0.03, 0.25), BOUNCE))
    return Lighting(setting, [key, *others], ambient)


def _outside_shadow(rng: Generator, view: View, direction: np.ndarray) -> np.ndarray:
    """The light let through by something between the lamp and the face."""
    across = np.cross(direction, [0.05, 1, 0.02])
    axes = np.stack([across, np.cross(across, direction)]) / np.linalg.norm(across)
    plane = np.tensordot(axes, view.points, 1) - (axes @ (TARGET * [1, 1, 0]))[:, None, None]
    chart = Chart(plane[0].astype(np.float32), plane[1].astype(np.float32), view.shot.pixel_mm)
    return 1 - rng.triangular(0.3, 1, 1) * silhouette(rng, chart, max(log_uniform(rng, 0.8, 30), chart.pixel_mm))


def irradiance(cosine: np.ndarray, radius_rad: float) -> np.ndarray:
    """Of a round lamp, which wraps past the terminator by its own radius."""
    wrap = float(np.sin(radius_rad)) + 0.03
    return np.maximum(cosine, (cosine.clip(-wrap, wrap) + wrap) ** 2 / (4 * wrap))


def _fresnel(cosine: np.ndarray | float) -> np.ndarray | float:
    """Schlick's approximation."""
    grazing = 1 - cosine
    squared = grazing * grazing
    return FRESNEL + (1 - FRESNEL) * squared * squared * grazing


def highlight(normals: np.ndarray, roughness: np.ndarray, lamp: np.ndarray, eye: np.ndarray, size: float) -> np.ndarray:
    """Specular over diffuse shading: GGX widened by the lamp's size, with Kelemen's visibility term."""
    half = (lamp + eye) / (np.linalg.norm(lamp + eye) + 1e-6)
    incidence = max(float(half @ lamp), 0.35)
    alpha_squared = roughness * roughness + (0.42 * size) ** 2
    cosine = np.tensordot(half, normals, 1).clip(0, 1)
    spread = cosine * cosine * (alpha_squared - 1) + 1
    return alpha_squared / (spread * spread) * (_fresnel(incidence) / (4 * incidence**2))


def illuminate(
    rng: Generator, stage: Stage, lighting: Lighting, normals: np.ndarray, roughness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(3, H, W) diffuse and specular shading, one map for each spectrum. `normals` holds the skin's fine bumps."""
    view, shadows = stage.view, stage.shadows
    diffuse, specular = np.zeros((2, 3, *view.filled.shape), np.float32)
    eye = view.shot.rotation[2]
    key = lighting.lamps[0]
    # Most eyes lie deeper than the head model's, and lose more of the light that does not come from straight ahead.
    sockets = stage.parts.around_eyes * -rng.exponential(0.2 if lighting.setting == "studio" else 0.9)
    shaded = chance(rng, 0.3)
    outside = _outside_shadow(rng, view, key.direction @ view.shot.to_room) if shaded else np.float32(1)
    spill = 1 - (1 - outside) * rng.uniform(0, 0.9) * chance(rng, 0.5)  # A near thing dims the other lights too.
    for lamp in lighting.lamps:
        direction = lamp.direction @ view.shot.to_room
        light = lamp.strength * shadows.of_light(direction, lamp.radius_rad) * (outside if lamp is key else spill)
        if lamp is key and lighting.setting not in ("sun", "overcast"):
            nearer_mm = np.tensordot(direction, view.points, 1).clip(-300, 300)
            light *= np.exp(nearer_mm * (rng.uniform(0, 3) / LENGTH_OF_FALL_OFF_MM))
        light *= np.exp(sockets * min(1.0, 1 - float(direction[2])))
        light *= irradiance(np.tensordot(direction, view.normals, 1), lamp.radius_rad)
        diffuse[lamp.spectrum] += light
        specular[lamp.spectrum] += light * highlight(normals, roughness, direction, eye, lamp.radius_rad)
    ambient = lighting.ambient * shadows.openness * spill * np.exp(0.4 * sockets)
    diffuse[FILL] += ambient
    # A rough surface never reaches the mirror's reflectance at grazing angles.
    specular[FILL] += ambient * shadows.openness * _fresnel(0.3 + 0.7 * np.tensordot(eye, normals, 1).clip(0, 1))
    return diffuse, specular
