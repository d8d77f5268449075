"""What a pixel's colour says about its being skin, in log odds, given samples from the same photo."""

import cv2
import numpy as np

BLACK_LEVEL = 0.04  # of the skin's brightness: added before the log, so that noise in the dark has no hue
# Rows take log RGB to lightness, warmth (red against blue) and tint (green against both).
OPPONENTS = np.float32([[0.3, 0.6, 0.1], [1, 0, -1], [-0.5, 1, -0.5]])
MIN_SPREAD = np.float32([0.17, 0.06])  # of warmth and tint: what differs between parts of one person's skin
BIN_WIDTHS = np.float32([0.2, 0.07, 0.035])
BINS = 32


def log_colour(linear: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """(h, w, 3) lightness, warmth and tint, as log ratios to the median of the pixels marked `skin`."""
    black = BLACK_LEVEL * np.median(linear[skin], axis=0) + 5e-4
    colour = cv2.transform(np.log(linear + black), OPPONENTS)
    return colour - np.median(colour[skin], axis=0)


def colour_evidence(colour: np.ndarray, skin: np.ndarray, shaded: np.ndarray) -> np.ndarray:
    """Positive for colours like the sample's. Pixels marked `shaded` may be much darker than it."""
    lightness, chroma = colour[..., 0], colour[..., 1:]
    spread = np.hypot(1.48 * np.median(np.abs(chroma[skin]), axis=0), MIN_SPREAD)
    dark, bright = np.percentile(lightness[skin], (20, 90))
    warmth, tint = np.moveaxis(chroma / spread, 2, 0)
    # Shadows deepen the colour of skin, and gloss washes it out.
    warmth = np.where(warmth > 0, warmth / (1.3 + (-lightness).clip(0, 1)), warmth / (1 + lightness.clip(0, 1)))
    too_dark = (dark - lightness - np.where(shaded, 1.0, 0.4)).clip(min=0) / 0.3
    too_bright = (lightness - bright - 0.7).clip(min=0) / 0.3
    return 2 - 0.5 * (warmth**2 + tint**2 + too_dark**2 + too_bright**2)


def contrast_evidence(colour: np.ndarray, skin: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Negative for colours that are commoner among `others` than among `skin`."""
    bins = (colour / BIN_WIDTHS + BINS / 2).clip(0, BINS - 1).astype(np.int32) @ [BINS**2, BINS, 1]
    floor = 1e-3
    ratio = np.log((_density(bins[skin]) + floor) / (_density(bins[others]) + floor))
    return ratio.clip(-3, 0.5)[bins]


def _density(bins: np.ndarray) -> np.ndarray:
    counts = np.bincount(bins, minlength=BINS**3).astype(np.float32).reshape(BINS, BINS, BINS)
    blur = np.exp(-0.5 * np.subtract.outer(np.arange(BINS), np.arange(BINS)) ** 2).astype(np.float32)
    blur[blur < 1e-4] = 0
    blur /= blur.sum(axis=1)
    smooth = blur @ (blur @ counts @ blur).reshape(BINS, -1)
    return smooth.ravel() / max(len(bins), 100)


def roughness(colour: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """How much more fine texture than skin a pixel's surroundings have, as hair does. A lone edge does not count."""
    lightness = np.ascontiguousarray(colour[..., 0])
    detail = cv2.blur(np.abs(lightness - cv2.medianBlur(lightness, 5)), (5, 5))
    return (2 * np.log(detail / (2 * np.median(detail[skin]) + 0.01) + 1e-3)).clip(0, 3)


def spread_within_edges(odds: np.ndarray, colour: np.ndarray, px_per_cm: float) -> np.ndarray:
    """Averages over about a centimetre, but not across edges (Gastal and Oliveira's recursive filter, 2011)."""
    edge_sizes = np.float32([0.35, 0.3, 0.15])
    for _ in range(2):
        steps = np.linalg.norm(np.diff(colour, axis=0) / edge_sizes, axis=2)
        carry = np.exp(-1 / (1.5 * px_per_cm) - steps**2 * 2)
        odds = np.ascontiguousarray(odds)
        forward, backward = odds.copy(), odds.copy()
        for row in range(1, len(odds)):
            forward[row] += carry[row - 1] * (forward[row - 1] - forward[row])
            backward[-row - 1] += carry[-row] * (backward[-row] - backward[-row - 1])
        odds, colour = ((forward + backward) / 2).T, colour.transpose(1, 0, 2)
    return odds
