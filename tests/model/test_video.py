import struct

import cv2
import numpy as np
import pytest
from PIL import Image

from model.errors import InputError
from model.video import is_video, open_video


def picture(index):
    """Red on the left, and a green that tells the frame's number."""
    rgb = np.zeros((48, 64, 3), np.uint8)
    rgb[:, :32, 0], rgb[..., 1] = 250, 8 * index
    return rgb


def write_clip(path, codec="mp4v", count=30):
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*codec), 25, (64, 48))
    for index in range(count):
        writer.write(picture(index)[..., ::-1].copy())
    writer.release()
    return path


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mp4v"), ("a.webm", "VP80"), ("a.avi", "MJPG")])
def test_frames_come_in_order_with_their_times(tmp_path, name, codec):
    video = open_video(write_clip(tmp_path / name, codec))
    frames = list(video.frames())

    assert (video.size, video.frames_per_s, video.frame_count) == ((64, 48), 25, 30)
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(30) / 25, atol=1e-3)
    for frame in frames:
        np.testing.assert_allclose(frame.photo.pixels[24, 8], picture(frame.index)[24, 8], atol=8)
    assert len(list(video.frames())) == 30


def test_a_gif_keeps_its_uneven_times(tmp_path):
    first, *others = (Image.fromarray(picture(index)) for index in range(4))
    first.save(tmp_path / "a.GIF", save_all=True, append_images=others, duration=[100, 300, 50, 100], loop=0)

    assert is_video(tmp_path / "a.GIF")
    assert [frame.time_s for frame in open_video(tmp_path / "a.GIF").frames()] == pytest.approx([0, 0.1, 0.4, 0.45])


def test_a_phone_held_upright_gives_upright_frames(tmp_path):
    content = write_clip(tmp_path / "a.mp4").read_bytes()
    matrix = content.index(b"tkhd") + 44  # ISO 14496-12, 8.3.2
    clockwise = struct.pack(">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    (tmp_path / "a.mp4").write_bytes(content[:matrix] + clockwise + content[matrix + 36 :])
    video = open_video(tmp_path / "a.mp4")

    assert video.size == (48, 64)
    assert np.abs(next(video.frames()).photo.pixels - np.rot90(picture(0), -1).astype(int)).mean() < 5


def test_a_name_is_only_a_name(tmp_path):
    path = write_clip(tmp_path / "a.mp4").rename(tmp_path / "concat:é %03d.mp4")
    assert open_video(path).frame_count == 30


def test_broken_files_are_refused_quietly(tmp_path, capfd):
    whole = write_clip(tmp_path / "whole.mp4").read_bytes()
    playlist = b"ffconcat version 1.0\nfile whole.mp4\n"
    for content, cause in ((b"", "empty"), (b"text", "damaged"), (whole[:900], "cut off"), (playlist, "is not MP4")):
        (tmp_path / "a.mp4").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            open_video(tmp_path / "a.mp4")
    with pytest.raises(InputError, match="does not exist"):
        open_video(tmp_path / "missing.mp4")
    assert capfd.readouterr().err == ""


def test_a_clip_that_ends_early_says_where(tmp_path, capfd):
    whole = write_clip(tmp_path / "a.avi", "MJPG").read_bytes()
    start = whole.index(b"movi")
    (tmp_path / "a.avi").write_bytes(whole[: (start + len(whole)) // 2])

    with pytest.raises(InputError, match=r"after 1\d of its 30 frames"):
        list(open_video(tmp_path / "a.avi").frames())
    assert capfd.readouterr().err == ""
