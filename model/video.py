"""The one video reader: upright frames, one at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2

from model.errors import InputError
from model.image_files import check_file
from model.photo import Photo, Size

VIDEO_SUFFIXES = frozenset({".3gp", ".avi", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mts", ".webm"})
MAX_FRAME_PIXELS = 8192 * 4320
MIN_DECODED_SHARE = 0.9  # of the stated length, which is only an estimate in some containers
MISSING_FRAMES_ALLOWED = 2

# FFmpeg goes by a file's content, and a playlist named clip.mp4 would have it open other files or the network.
os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "format_whitelist;mov,matroska,avi,gif,mpegts|protocol_whitelist;file"
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # quiet
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


@dataclass(frozen=True, eq=False)
class Frame:
    index: int
    time_s: float  # as the file gives it: phones and GIFs do not space their frames evenly
    photo: Photo


@dataclass(frozen=True)
class Video:
    """A file whose first frame can be read. It holds nothing open, and can be gone through any number of times."""

    path: Path
    size: Size  # upright
    frames_per_s: float
    frame_count: int | None  # as the file states it, for progress bars; a browser's recording states none

    def frames(self) -> Iterator[Frame]:
        """Every frame, in order. If the file is cut off, an InputError follows the last one that can be read."""
        count, time_s = 0, 0.0
        with _capture(self.path) as capture:
            while capture.grab():
                stated_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                time_s = stated_s if count == 0 or stated_s > time_s else time_s + 1 / self.frames_per_s
                yield Frame(count, time_s, _retrieve(capture))
                count += 1
        reached = max(count, time_s * self.frames_per_s) + MISSING_FRAMES_ALLOWED
        if self.frame_count and reached < MIN_DECODED_SHARE * self.frame_count:
            raise InputError(
                f"the video is cut off or damaged after {count} of its {self.frame_count} frames: "
                "copy or export it again"
            )


def is_video(path: Path | str) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def open_video(path: Path | str) -> Video:
    """Checks a video file. An InputError gives the cause, and leaves it to the caller to name the file."""
    path = Path(path)
    check_file(path)
    with _capture(path) as capture:
        if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_FRAME_PIXELS:
            raise InputError("the video's frames are larger than 8K: scale it down")
        capture.grab()
        stated_count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        return Video(
            path, _retrieve(capture).size, capture.get(cv2.CAP_PROP_FPS), stated_count if stated_count > 0 else None
        )


@contextmanager
def _capture(path: Path) -> Iterator[cv2.VideoCapture]:
    """Python opens the file, so that FFmpeg never takes a name for an address or a numbered sequence."""
    try:
        file = path.open("rb")
    except PermissionError as error:
        raise InputError("there is no permission to read the file") from error
    with file:
        capture = cv2.VideoCapture(file, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload]
        try:
            if not capture.isOpened():
                raise InputError("the video is cut off or damaged, or is not MP4, MOV, WebM, MKV, AVI, MTS or GIF")
            yield capture
        finally:
            capture.release()


def _retrieve(capture: cv2.VideoCapture) -> Photo:
    decoded, bgr = capture.retrieve()
    if not decoded:
        raise InputError("the video is damaged, or its codec is not supported: export it as H.264")
    return Photo(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
