"""The low-resolution guess that the solve starts from: the encoder's or a prior's, corrected by any grey patch."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from model.errors import InputError
from model.face.find import Face
from model.face.mask import skin_mask
from model.face.regions import face_parts
from model.photo import Box, Photo, Size
from model.physics.constants import FRESNEL, LUMINANCE
from model.priors import ALBEDO_SPREAD, EXPOSURE_SPREAD, GREY_CARD_SPREAD, SPREAD
from model.result import Scene, box_size, fitted_size
from model.views import enlarged, quarter_turns, scene_view, upright_view
from model.weights import Model

WHOLE_IMAGE_SIDE = 128
SHADING_BLUR = 0.08  # of the side: without a face, what varies more slowly than this is taken for shading
MASK_EDGE = (0.2, 0.8)  # probabilities that become exactly 0 and 1, so that edits leave the background alone
FADE = 0.08  # of the box's side
PATCH_RADIUS = 0.006  # of the photo's longer side
PATCH_RANGE = (0.004, 0.97)  # linear values between which a grey patch can be read
LIT_PERCENTILE = 80  # skin this well lit faces the light as a card held beside it does
LEVELLING_STEPS = (10, 3, 3)  # between which the tint is renewed
CAST_SAMPLES = 2000
TINT_RANGE = (0.5, 2.0)
DARKEST = 1e-4  # linear; keeps a black channel from dividing by zero


@dataclass(frozen=True, eq=False)
class Guess:
    observed: np.ndarray  # (3, h, w) linear sRGB of the box
    state: np.ndarray  # (4, h, w); see model.solve
    spread: np.ndarray  # (4, h, w)
    mask: np.ndarray  # (h, w)
    scene: Scene
    # (3,) the skin's typical colour over the nearest that two pigments give. The solve leaves this part unexplained.
    tint: np.ndarray = field(default_factory=lambda: np.ones(3, np.float32))

    def pixels(self) -> dict[str, np.ndarray]:
        """What the solve's graphs take of it, each as (1, C, N)."""
        return {name: getattr(self, name).reshape(1, -1, self.mask.size) for name in ("state", "spread", "observed")}


def guess_face(photo: Photo, face: Face, box: Box, model: Model) -> Guess:
    turns, size = quarter_turns(face.landmarks), model.config.size
    crop = upright_view(photo, box, size, turns)
    found = model.run("encode", crop=crop[None], scene=scene_view(photo, box, turns)[None])

    def as_photographed(planes: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(enlarged(planes, size), -turns, (1, 2)))

    observed = as_photographed(crop)
    crop_size = observed.shape[2], observed.shape[1]
    if "mask_logit" in found:
        probability = 0.5 + 0.5 * np.tanh(as_photographed(found["mask_logit"][0])[0] / 2)
        # In a small or blurred face the network can take teeth for skin; the landmarks do not.
        mouth = face_parts(face, box, crop_size).mouth
        mask = np.interp(probability * ~mouth, MASK_EDGE, (0, 1)).astype(np.float32)
    else:
        mask = skin_mask(photo, face, box, crop_size)
    scene = Scene(
        found["light_weights"][0],
        float(found["temperature_k"][0]),
        found["camera"][0],
        found["cast"][0],
        float(found["exposure_spread"][0]),
    )
    state, spread = as_photographed(found["state"][0]), as_photographed(found["spread"][0])
    guess = Guess(observed, state, spread, _faded(mask, box, photo.size), scene)
    return _with_cast_settled(guess, model) if "mask_logit" in found else guess


def _with_cast_settled(guess: Guess, model: Model) -> Guess:
    """A hue that the solve would leave unexplained all over the skin belongs to the light."""
    skin = np.flatnonzero((guess.mask > 0.5) & (guess.observed.max(0) < PATCH_RANGE[1]))
    if not len(skin):
        return guess
    some = skin[:: 1 + len(skin) // CAST_SAMPLES]
    given = {name: values[..., some] for name, values in guess.pixels().items()}
    given |= {"table": guess.scene.optics(model)["table"], "cast": guess.scene.cast[None]}
    given["state"] = model.run("step", **given)["moved"]
    explained = model.run("finish", **given)["reconstruction"][0].mean(0, dtype=np.float32)
    cast = guess.scene.cast * ((given["observed"][0].mean(1) + DARKEST) / (explained + DARKEST)).clip(*TINT_RANGE)
    return replace(guess, scene=replace(guess.scene, cast=cast / np.float32(cast @ LUMINANCE)))


def _faded(mask: np.ndarray, box: Box, photo_size: Size) -> np.ndarray:
    """Bare skin can run on beyond the box; fading the mask there leaves an edit no seam."""
    for axis, (start, stop, limit) in enumerate(((box[1], box[3], photo_size[1]), (box[0], box[2], photo_size[0]))):
        along = np.linspace(0, 1, mask.shape[axis], dtype=np.float32)
        fade = np.minimum(along / FADE + (start == 0), (1 - along) / FADE + (stop == limit)).clip(max=1)
        mask = mask * np.expand_dims(fade, 1 - axis)
    return mask


def guess_whole(photo: Photo, box: Box, model: Model, *, is_albedo: bool) -> Guess:
    """For close-ups of skin, taken to be well exposed and white-balanced, and for textures, which hold no light."""
    observed = upright_view(photo, box, fitted_size(box_size(box), WHOLE_IMAGE_SIDE))
    red, green, blue = observed
    mask = np.interp((red - np.maximum(green, blue)) / (red + 0.005), (0.0, 0.06), (0, 1)).astype(np.float32)
    if not (mask > 0.5).any():
        raise InputError("nothing in the picture has the colour of skin")
    state = np.zeros((4, *mask.shape), np.float32)
    if not is_albedo:
        log_brightness = np.log(np.tensordot(LUMINANCE, observed, 1) + 1e-4)
        relative = log_brightness - np.median(log_brightness[mask > 0.5])
        blurred, weight = (cv2.GaussianBlur(x, (0, 0), SHADING_BLUR * max(mask.shape)) for x in (relative * mask, mask))
        state[2] = blurred / (weight + 1e-3)
        state[3] = FRESNEL * np.exp(state[2])
    spread = np.zeros_like(state) + np.array(ALBEDO_SPREAD if is_albedo else SPREAD, np.float32)[:, None, None]
    scene = replace(Scene.daylight(0.0), colorimetric=True) if is_albedo else Scene.daylight(EXPOSURE_SPREAD)
    return with_pigments_levelled(Guess(observed, state, spread, mask, scene), model)


def with_grey_patch(guess: Guess, patch: np.ndarray, reflectance: float, model: Model) -> Guess:
    """Take the light's colour and strength from the linear colour of a neutral patch of known reflectance."""
    brightness = float(patch @ LUMINANCE)
    state = guess.state.copy()
    shift = np.log(brightness / reflectance) - np.percentile(state[2][guess.mask > 0.5], LIT_PERCENTILE)
    state[2] += shift
    state[3] *= np.exp(shift)
    scene = replace(guess.scene, cast=patch / brightness, exposure_spread=GREY_CARD_SPREAD)
    return with_pigments_levelled(replace(guess, state=state, scene=scene), model)


def read_patch(photo: Photo, point: tuple[float, float]) -> np.ndarray:
    """The median linear colour around a point, since one pixel is too noisy."""
    width, height = photo.size
    if not (0 <= point[0] < width and 0 <= point[1] < height):
        raise InputError(f"the grey patch at {point[0]:g},{point[1]:g} lies outside the {width}×{height} photo")
    x, y, radius = int(point[0]), int(point[1]), max(2, round(PATCH_RADIUS * max(photo.size)))
    box = max(0, x - radius), max(0, y - radius), min(width, x + radius + 1), min(height, y + radius + 1)
    patch = np.median(photo.linear(box), (0, 1))
    if patch.min() < PATCH_RANGE[0] or patch.max() > PATCH_RANGE[1]:
        raise InputError("the grey patch is too dark or too bright to be read; choose a mid-grey one")
    return patch


def with_pigments_levelled(guess: Guess, model: Model) -> Guess:
    """Shift both pigment maps so that they explain the skin's typical colour under the shading as it stands.

    Two pigments cannot match three coordinates. What remains of the hue becomes the guess's tint; otherwise the solve
    would buy it with more melanin under more light, and undo an exposure that is known.
    """
    skin = guess.mask > 0.5
    start, observed = (np.median(planes[:, skin], 1)[None, :, None] for planes in (guess.state, guess.observed))
    spread = np.array([0.3, 0.3, 0, 0], np.float32)[None, :, None]
    given = {"observed": observed, "table": guess.scene.optics(model)["table"]}
    typical, tint = start, np.ones(3, np.float32)
    for steps in LEVELLING_STEPS:
        given["cast"] = (guess.scene.cast * tint)[None]
        for _ in range(steps):
            typical = model.run("step", state=typical, spread=spread, **given)["moved"]
        explained = model.run("finish", state=typical, spread=0 * spread, **given)["reconstruction"]
        tint = (tint * (observed.ravel() + DARKEST) / (explained.ravel() + DARKEST)).clip(*TINT_RANGE)
    state = guess.state + (typical - start).reshape(4, 1, 1)
    state[:2] = state[:2].clip(-1, 1)
    return replace(guess, state=state, tint=tint)
