import csv
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from app.batch import files_in, folder_names, run_batch
from biofacenet import load_photo, load_result


def run(*arguments):
    return subprocess.run([Path(sys.executable).with_name("biofacenet"), *arguments], capture_output=True, text=True)


def summary(folder):
    with (folder / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_bad_file_costs_only_itself(examples, tmp_path):
    good = examples / "astronaut.jpg"
    bad = [tmp_path / f"{name}.png" for name in ("empty", "cut", "faceless", "grey", "huge", "missing")]
    bad[0].touch()
    Image.open(good).save(bad[1])
    bad[1].write_bytes(bad[1].read_bytes()[:9000])
    Image.new("RGB", (200, 200), "teal").save(bad[2])
    Image.open(good).convert("L").save(bad[3])
    Image.new("1", (16000, 16000)).save(bad[4])

    done = run("decompose", *bad, good, "--out", tmp_path / "out")
    *refused, last = summary(tmp_path / "out")
    assert done.returncode == 1
    assert sorted(done.stderr.splitlines()) == sorted(f"{row['file']}: {row['error']}" for row in refused)
    assert [row["file"] for row in refused] == list(map(str, bad)) and len({row["error"] for row in refused}) == 6
    assert load_result(tmp_path / "out" / last["result"]).report["skin"]["ita"] == float(last["ita"])


def test_a_folder_that_may_not_be_read_costs_only_itself(tmp_path, monkeypatch):
    (tmp_path / "lost+found").mkdir()
    (tmp_path / "photo.jpg").touch()
    monkeypatch.setattr("os.access", lambda path, _: path.name != "lost+found")  # Modes do not stop root.

    assert not run_batch(files_in([str(tmp_path)], {".jpg"}), tmp_path / "out", lambda *_: {}, ())
    rows = [(row["result"], row["error"]) for row in summary(tmp_path / "out")]
    assert rows == [("", "the folder may not be read"), ("photo", "")]


def test_no_result_overwrites_another_and_results_are_not_taken_for_photos(examples, tmp_path):
    for folder, name in (("a", "astronaut"), ("b", "grace_hopper")):
        (tmp_path / folder).mkdir()
        shutil.copy(examples / f"{name}.jpg", tmp_path / folder / "face.jpg")
    out = tmp_path / "out"
    assert run("decompose", tmp_path / "a", "--out", out).returncode == 0
    assert run("decompose", tmp_path / "b", "--out", out).returncode == 0
    assert [row["result"] for row in summary(out)] == ["face", "face-2"]
    assert load_result(out / "face").box != load_result(out / "face-2").box
    assert run("decompose", tmp_path, "--out", out, "--no-maps").returncode == 0
    assert len(summary(out)) == 2


@given(st.lists(st.text(alphabet="aA2-./=\\ é", max_size=5), max_size=12))
def test_result_folders_are_distinct_plain_names(tmp_path_factory, files):
    names = folder_names(files, tmp_path_factory.getbasetemp())
    assert len({name.casefold() for name in names}) == len(files)
    assert all(Path(name).name == name and name[0] not in ".=-" for name in names)


def test_edit_writes_the_photo_and_never_over_its_input(examples, tmp_path):
    photo = shutil.copy(examples / "astronaut.jpg", tmp_path)
    assert run("edit", photo, "--out", tmp_path / "same.png").returncode == 0
    assert run("edit", photo, "--out", tmp_path / "tan.png", "--melanin", "1.5").returncode == 0
    np.testing.assert_array_equal(load_photo(tmp_path / "same.png").pixels, load_photo(photo).pixels)
    assert load_photo(tmp_path / "tan.png").pixels.mean() < load_photo(photo).pixels.mean()
    refused = run("edit", photo, "--out", photo, "--melanin", "2")
    assert refused.returncode == 1 and "overwrite" in refused.stderr and "Traceback" not in refused.stderr
