"""Which pixels are skin.

No colour is skin as such. The landmarks say where skin must be, and its colour there is compared, as ratios, with the
rest of the head and with what must be hair and clothes. So neither skin tone nor exposure moves a threshold.
"""

import cv2
import numpy as np

from model.face import mesh
from model.face.canvas import Canvas
from model.face.evidence import colour_evidence, contrast_evidence, log_colour, roughness, spread_within_edges
from model.face.find import Face
from model.face.mesh import whole
from model.face.networks import INPUT_PX, run_person
from model.face.regions import both_sides, silhouette
from model.face.window import brightened
from model.photo import Box, Photo, Size

WORK_PX = 192
DETAIL_PX = 768  # eyes, brows and mouth are cut out at up to this size

# Ellipsoids on the canonical face: centre and radii, in centimetres.
SKULL = (0.0, 3.5, -3.0), (8.3, 11.0, 10.0)
EARS = [((side * 8.3, 0.3, -4.0), (2.2, 4.4, 2.8)) for side in (-1, 1)]
HAIRLESS = (0.0, 0.0, -1.0), (8.6, 11.0, 8.0)
NECK_RADIUS_CM, NECK_LENGTH_CM = 6.8, 25.0

# Log odds of skin, before colour is seen.
ODDS_CORE, ODDS_FACE, ODDS_NECK, ODDS_EARS, ODDS_SKULL, ODDS_CHEST, ODDS_ELSE = 2.5, 1.5, 0.8, 0.5, -0.3, -1.0, -4.0
ODDS_LIPS = 4.0
ODDS_BACKGROUND = -6.0
MAX_ODDS = 4.0
SHARPNESS = 4.0


def skin_mask(photo: Photo, face: Face, box: Box, size: Size) -> np.ndarray:
    """(h, w) float32, 0 to 1: face, lips, ears and neck, without eyes, brows, teeth, hair, clothes or objects."""
    work = _fitted((box[2] - box[0], box[3] - box[1]), WORK_PX)
    odds = _skin_odds(photo, Canvas(face, box, work), box)
    canvas = Canvas(face, box, _fitted(size, min(max(size), DETAIL_PX)))
    mask = 0.5 + cv2.resize(odds, canvas.shape[::-1], interpolation=cv2.INTER_LINEAR)
    features = cv2.GaussianBlur(_features(canvas).astype(np.float32), (0, 0), 0.06 * canvas.px_per_cm)
    return cv2.resize(mask.clip(0, 1) * (1 - features).clip(0, 1), size, interpolation=cv2.INTER_LINEAR)


def _fitted(size: Size, long_side: int) -> Size:
    width, height = (max(1, round(side * long_side / max(size))) for side in size)
    return width, height


def _features(canvas: Canvas) -> np.ndarray:
    eyes = canvas.fill(*both_sides(canvas, mesh.EYE), grow_cm=0.12)
    return eyes | canvas.fill(*both_sides(canvas, mesh.BROW), canvas.outline(whole(mesh.HALF_MOUTH)))


def _skin_odds(photo: Photo, canvas: Canvas, box: Box) -> np.ndarray:
    size = canvas.shape[::-1]
    oval = canvas.outline(whole(mesh.HALF_OVAL))
    face = canvas.fill(*silhouette(canvas))
    lips = canvas.fill(canvas.outline(whole(mesh.HALF_LIPS)), grow_cm=0.1)
    sample = canvas.fill(*both_sides(canvas, mesh.CHEEK), canvas.outline(whole(mesh.HALF_NOSE)))
    if not sample.any():
        return np.full(canvas.shape, -MAX_ODDS, np.float32)
    person = _person(photo, box, size)
    skull, ears = canvas.fill(canvas.ellipsoid(*SKULL)), canvas.fill(*(canvas.ellipsoid(*ear) for ear in EARS))
    neck = canvas.fill(canvas.neck(NECK_RADIUS_CM, NECK_LENGTH_CM))
    columns, rows = np.meshgrid(*(np.arange(side) for side in size))
    jaw = canvas.project((0, -7, -4.5))
    below = (columns - jaw[0]) * canvas.down[0] + (rows - jaw[1]) * canvas.down[1] > 0
    core = canvas.fill(oval, grow_cm=-1.2) & ~canvas.fill(canvas.outline(whole(mesh.HALF_FOREHEAD)))
    zones = [lips, core, face, neck, ears, skull, below]
    priors = [ODDS_LIPS, ODDS_CORE, ODDS_FACE, ODDS_NECK, ODDS_EARS, ODDS_SKULL, ODDS_CHEST]
    prior = np.select(zones, priors, ODDS_ELSE).astype(np.float32)

    colour = log_colour(photo.linear(box, size), sample)
    glabella = canvas.fill(canvas.outline((8, 107, 108, 151, 337, 336)))
    sample = sample | glabella
    fit = colour_evidence(colour, sample, shaded=neck & ~face)
    known = face & ~_features(canvas) & ~lips & (fit > 0) | sample & (fit > -2)
    others = (person > 0.5) & ~(face | neck | ears | canvas.fill(canvas.ellipsoid(*HAIRLESS)))
    rival = np.where(
        below, contrast_evidence(colour, known, others & below), contrast_evidence(colour, known, others & ~below)
    )
    rough = roughness(colour, sample) * ~(core | ears | lips)
    odds = prior + fit + np.where(core | lips, 0, rival) - rough + ODDS_BACKGROUND * (1 - person) * ~core
    odds = np.where(lips, ODDS_LIPS, odds)
    odds = spread_within_edges(odds.clip(-MAX_ODDS, MAX_ODDS).astype(np.float32), colour, canvas.px_per_cm)
    return _attached(odds, sample | ears & (odds > 1) | neck & below & (odds > 1.5), canvas.px_per_cm)


def _person(photo: Photo, box: Box, size: Size) -> np.ndarray:
    """(h, w) probability of a person. The network needs to see past the box."""
    low, high = np.array(box[:2]), np.array(box[2:])
    margin = (1.4 * (high - low).max() - (high - low)) / 2
    start, end = np.maximum(low - margin, 0).astype(int), np.minimum(high + margin, photo.size).astype(int)
    side = INPUT_PX["person"]
    person = run_person(brightened(photo.srgb_u8((*start, *end), (side, side))))
    step = (high - low) / size * side / (end - start)
    matrix = np.column_stack([np.diag(step), (low - start) * side / (end - start) + step / 2 - 0.5])
    return cv2.warpAffine(
        person, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
    )


def _attached(odds: np.ndarray, anchors: np.ndarray, px_per_cm: float) -> np.ndarray:
    """Drops thin strands of skin colour, and islands that touch no anchor."""
    side = 2 * round(0.3 * px_per_cm) + 1
    opened = cv2.morphologyEx(odds, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
    count, labels = cv2.connectedComponents((opened > 0).view(np.uint8))
    anchored = np.bincount(labels[anchors], minlength=count) > px_per_cm**2
    anchored[0] = False
    near = cv2.dilate(anchored[labels].view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    return cv2.GaussianBlur(np.where(near, opened.clip(-1, 1), np.float32(-1)), (0, 0), 0.7)
