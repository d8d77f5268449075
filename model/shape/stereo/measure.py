"""From files or views to disparity, depth and a mesh. The command line and the page both call this."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from model.errors import InputError
from model.photo import Photo
from model.shape.raycast import Pinhole
from model.shape.stereo.dense import Matching, complete, match_views
from model.shape.stereo.depth import DepthScale, depth_scale
from model.shape.stereo.doubts import check_halves, check_scene, looks_swapped
from model.shape.stereo.features import find_matches
from model.shape.stereo.mesh import Surface, largest_piece, surface
from model.shape.stereo.options import StereoOptions
from model.shape.stereo.pairs import Pair, are_videos, load_pair, naming, open_videos, video_pairs
from model.shape.stereo.rectify import Rectification
from model.video import Frame, Video

if TYPE_CHECKING:
    from model.shape.stereo.learned import LearnedMatcher

MAX_MATCHED_PIXELS = 1920 * 1088
HEAD_REACH_MM = 180  # how much is meshed before and behind a face
HORIZON_PER_MEDIAN = 10  # what is further away is left out of a scene's mesh
PATIENCE_S = 1  # a video with no stereo pair this far in is tried once a second from then on

SWAPPED = "The views were swapped, as the right one seemed to come first. Results are for the true left view."
HALVES_HINT = "A single file must be an MPO with two views, or show the views side by side"


@dataclass(frozen=True, eq=False)
class StereoResult:
    """Maps are (H, W), in the pixels of `left`: the left view as given, unless `rectification.turned` is "both"."""

    left: Photo
    right: Photo
    disparity: np.ndarray  # float32 pixels, without holes
    measured: np.ndarray  # bool; the rest is filled in from beside
    scale: DepthScale
    camera: Pinhole  # of `left`
    mesh: Surface  # in the unit of `scale`
    rectification: Rectification  # at the size matched
    swapped: bool
    face: bool  # whether a head guided the matching
    options: StereoOptions
    warnings: tuple[str, ...]

    @property
    def depth(self) -> np.ndarray:
        return self.scale.depth(self.disparity)


def measure_stereo(
    left: Path | str, right: Path | str | None = None, options: StereoOptions | None = None
) -> StereoResult:
    """The result of one or two files. Of a video, that is its first frame that is a stereo pair.

    An InputError names the files.
    """
    paths, options = [Path(path) for path in (left, right) if path is not None], options or StereoOptions()
    if are_videos(paths):
        outcomes = measure_frames(open_videos(paths), options)
        return next(outcome for _, outcome in outcomes if isinstance(outcome, StereoResult))
    pair, matcher = load_pair(paths, options.squeezed), _learned_matcher(options)
    with naming(*paths):
        return _measure(pair, options, matcher)


def measure_frames(
    videos: list[Video], options: StereoOptions, every: int = 1
) -> Iterator[tuple[Frame, StereoResult | InputError]]:
    """Each frame's result, or why it has none. A video that is broken, or is not stereo, raises an InputError."""
    earlier: StereoResult | None = None
    matcher = _learned_matcher(options)
    refusal, tried_s = InputError("the video has no frames"), 0.0
    for frame, pair in video_pairs(videos, options.squeezed, every):
        if earlier is None and PATIENCE_S < frame.time_s < tried_s + 1:
            yield frame, refusal
            continue
        tried_s = frame.time_s
        try:
            earlier = _measure(pair, options, matcher, earlier)
        except InputError as error:
            refusal = error
            yield frame, error
        else:
            yield frame, earlier
    if earlier is None:
        with naming(*(video.path for video in videos)):
            raise refusal


def measure_pair(pair: Pair, options: StereoOptions, earlier: StereoResult | None = None) -> StereoResult:
    """`earlier` is a video's last result, whose order and rectification hold unless this pair speaks against them."""
    return _measure(pair, options, _learned_matcher(options), earlier)


def _learned_matcher(options: StereoOptions) -> "LearnedMatcher | None":
    if options.method != "madnet":
        return None
    from model.shape.stereo.learned import LearnedMatcher  # imports PyTorch

    return LearnedMatcher(options)


def _measure(
    pair: Pair, options: StereoOptions, matcher: "LearnedMatcher | None", earlier: StereoResult | None = None
) -> StereoResult:
    focal_px = options.focal_px or pair.left.focal_px
    if options.baseline_mm and not focal_px:
        raise InputError("depth in millimetres needs the focal length in pixels too, which the files do not give")
    width, height = pair.left.size
    shrink = min(1, (MAX_MATCHED_PIXELS / (width * height)) ** 0.5)
    size = max(1, round(width * shrink)), max(1, round(height * shrink))
    zoom = width / size[0]
    small_focal_px = focal_px / zoom if focal_px else None
    swapped = earlier is not None and earlier.swapped
    views = [np.ascontiguousarray(view.srgb_u8(size=size)) for view in (pair.left, pair.right)][:: -1 if swapped else 1]
    try:
        matching = matcher.follow(views, small_focal_px) if matcher else None
        if matching is None:
            matching, turned = _match_in_order(views, small_focal_px, options, pair.ordered, earlier)
            swapped ^= turned
            if matcher:
                matching = matcher.rematch(matching, small_focal_px)
        disparity, measured = complete(matching)
        if pair.halved:
            check_halves(matching, disparity, measured)
        warnings = [SWAPPED] * swapped + check_scene(matching, disparity, measured)
    except InputError as error:
        if matcher:
            matcher.last = None
        if pair.halved:
            raise InputError(f"{error}. {HALVES_HINT}") from error
        raise

    rectification, head = matching.rectification, matching.head
    left_axis, right_axis = rectification.axes_px.tolist()
    offset_px = options.offset_px / zoom + right_axis - left_axis
    scale = depth_scale(
        disparity, measured, head, offset_px, small_focal_px, options.baseline_mm, rectification.converged
    )
    lens_px = head.fit.camera.focal_px if head else rectification.focal_px
    camera = Pinhole(*size, lens_px, (left_axis + 0.5, size[1] / 2))
    full = replace(rectification, size=pair.left.size, focal_px=rectification.focal_px * zoom)
    given = (pair.right, pair.left) if swapped else (pair.left, pair.right)
    left, right = (Photo(full.warp(view.pixels, side)) for side, view in enumerate(given))
    return StereoResult(
        left=left,
        right=right,
        disparity=cv2.resize(disparity * np.float32(zoom), left.size),
        measured=cv2.resize(measured.astype(np.uint8), left.size, interpolation=cv2.INTER_NEAREST_EXACT) > 0,
        scale=replace(scale, product=scale.product * zoom, offset_px=scale.offset_px * zoom),
        camera=Pinhole(width, height, lens_px * zoom, (camera.centre_px[0] * zoom, height / 2)),
        mesh=_mesh(matching, camera, disparity, measured, scale, options.whole_scene),
        rectification=rectification,
        swapped=swapped,
        face=head is not None,
        options=options,
        warnings=(*warnings, *filter(None, [scale.warning])),
    )


def _match_in_order(
    views: list[np.ndarray], focal_px: float | None, options: StereoOptions, ordered: bool, earlier: StereoResult | None
) -> tuple[Matching, bool]:
    """The matching with the true left view first, and whether that took a swap."""
    features = find_matches(*views)
    matching = match_views(views, features, focal_px, earlier.rectification if earlier else None)
    if ordered or options.keep_order or not looks_swapped(matching, options.offset_px, earlier is None):
        return matching, False
    return match_views(views[::-1], features[::-1], focal_px, None), True


def _mesh(
    matching: Matching, camera: Pinhole, disparity: np.ndarray, measured: np.ndarray, scale: DepthScale, whole: bool
) -> Surface:
    """The head alone if there is one, as a scan for `build-heads`; otherwise everything short of the horizon."""
    photo, head, depth = Photo(matching.views[0]), matching.head, scale.depth(disparity)
    if head is None or whole:
        kept = measured & (depth < HORIZON_PER_MEDIAN * np.median(depth[measured][::5]))
        return surface(photo, camera, disparity, depth, kept, (0, 0, *photo.size))
    face_depth = np.median(depth[head.window][head.face])
    kept = np.zeros_like(measured)
    reach = HEAD_REACH_MM * face_depth / head.distance_mm
    kept[head.window] = largest_piece(measured[head.window] & (abs(depth[head.window] - face_depth) < reach))
    return surface(photo, camera, disparity, depth, kept, head.box)
