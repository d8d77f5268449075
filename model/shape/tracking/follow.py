"""The pass through a video: the face's landmarks in every frame, and the best frame from each side."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from model.errors import InputError
from model.face.find import Face, find_faces, follow_face, window_around
from model.photo import Photo, Size
from model.shape.fit import fit_landmarks
from model.shape.head import LANDMARK_COUNT, HeadModel
from model.shape.pose import angles_deg
from model.video import Frame, Video

SEARCH_EVERY_S = 0.2  # while the face is lost
JUDGE_EVERY_S = 0.15
KEY_YAWS_DEG = np.array([0, -20, 20, -40, 40])
MAX_KEY_YAW_DEG, MAX_KEY_ERROR_MM = 55, 2.3  # beyond these, the landmarks are guesses
YAW_TOLERANCE_DEG, PITCH_TOLERANCE_DEG = 15, 25
EXPRESSION_TOLERANCE_MM = 2.0
SHARPNESS_PX = 160
RECORD = np.dtype([("time_s", np.float64), ("landmarks", np.float32, (LANDMARK_COUNT, 2))])


@dataclass(frozen=True, eq=False)
class KeyFrame:
    frame: Frame
    face: Face
    merit: tuple[bool, float]  # whether its landmarks can be trusted, then how good it is


class Track:
    """Each frame's landmarks, in a file without a name so that memory does not grow with the clip."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self.frame_count = 0
        self.keys: list[KeyFrame] = []
        self.most_faces = 0  # at once, in the frames that were searched
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def append(self, time_s: float, face: Face | None) -> None:
        self._file.write(np.array((time_s, face.landmarks[:, :2] if face else np.nan), RECORD).tobytes())
        self.frame_count += 1

    def __iter__(self) -> Iterator[tuple[float, np.ndarray | None]]:
        """Each frame's time, and its (478, 2) landmarks unless the face was lost."""
        self._file.seek(0)
        while stored := self._file.read(RECORD.itemsize):
            time_s, landmarks = np.frombuffer(stored, RECORD)[0]
            yield float(time_s), None if np.isnan(landmarks[0, 0]) else landmarks

    def close(self) -> None:
        self._file.close()


def follow_video(
    video: Video, head: HeadModel, max_frames: int, on_frame: Callable[[Video], object] | None = None
) -> Track:
    """Follows the largest face. An InputError says why the video cannot be used. The caller closes the track."""
    track = Track(video.size)
    try:
        keys: dict[int, KeyFrame] = {}
        judged_s = -np.inf
        for frame, face in _faces(video, track, max_frames):
            track.append(frame.time_s, face)
            if face and frame.time_s >= judged_s + JUDGE_EVERY_S:
                judged_s = frame.time_s
                side, key = _judged(frame, face, head)
                keys[side] = max(keys.get(side, key), key, key=lambda each: each.merit)
            if on_frame:
                on_frame(video)
        if not keys:
            raise InputError("no face was found in the video")
    except BaseException:
        track.close()
        raise
    trusted = [key for _, key in sorted(keys.items()) if key.merit[0]]
    track.keys = trusted or [max(keys.values(), key=lambda key: key.merit)]
    return track


def _faces(video: Video, track: Track, max_frames: int) -> Iterator[tuple[Frame, Face | None]]:
    face = last = None
    searched_s = -np.inf
    for frame in video.frames():
        if max(frame.index + 1, video.frame_count or 0) > max_frames:
            raise InputError(f"the video has over {max_frames:,} frames: cut it shorter")
        face = follow_face(frame.photo, face) if face else None
        if face is None and frame.time_s >= searched_s + SEARCH_EVERY_S:
            searched_s = frame.time_s
            found = find_faces(frame.photo)
            track.most_faces = max(track.most_faces, len(found))
            face = _likeliest(found, last)
        last = face or last
        yield frame, face


def _likeliest(found: list[Face], last: Face | None) -> Face | None:
    """The largest face at first; after a loss, the one nearest to where it was."""
    if not found or last is None:
        return next(iter(found), None)
    return min(found, key=lambda face: float(np.linalg.norm(face.landmarks[:, :2] - last.landmarks[:, :2])))


def _judged(frame: Frame, face: Face, head: HeadModel) -> tuple[int, KeyFrame]:
    """Which of KEY_YAWS_DEG a frame stands for, and its merit: sharp, level, well fitted and without expression."""
    fit = fit_landmarks(face.landmarks, frame.photo.size, head)
    yaw, pitch, _ = angles_deg(fit.rotation)
    side = int(abs(KEY_YAWS_DEG - yaw).argmin())
    moved_mm = np.linalg.norm(head.landmarks(head.vertices(None, fit.expression) - head.mean), axis=1).mean()
    faults = (
        ((yaw - KEY_YAWS_DEG[side]) / YAW_TOLERANCE_DEG) ** 2
        + (pitch / PITCH_TOLERANCE_DEG) ** 2
        + moved_mm / EXPRESSION_TOLERANCE_MM
        + fit.error_mm
    )
    trusted = bool(abs(yaw) < MAX_KEY_YAW_DEG and fit.error_mm < MAX_KEY_ERROR_MM)
    return side, KeyFrame(frame, face, (trusted, float(np.log(_sharpness(frame.photo, face) + 1e-6) - faults)))


def _sharpness(photo: Photo, face: Face) -> float:
    view = window_around(face.landmarks[:, :2]).view(photo, SHARPNESS_PX)
    middle = view[SHARPNESS_PX // 4 : -SHARPNESS_PX // 4, SHARPNESS_PX // 4 : -SHARPNESS_PX // 4, 1]
    return float(cv2.Laplacian(middle, cv2.CV_32F).std() / (middle.mean() + 1e-3))
