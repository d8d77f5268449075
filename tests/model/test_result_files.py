import json

import cv2
import numpy as np
import pytest

from biofacenet import Edit, InputError, edit, load_result, save_result
from model.result import MAPS


def read_image(path):
    image = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    return image[..., ::-1] if image.ndim == 3 else image


def test_a_saved_result_opens_whole_and_edits_alike(portrait, decomposed, model, tmp_path):
    save_result(decomposed, portrait, tmp_path)
    opened = load_result(tmp_path)
    assert opened.box == decomposed.box and opened.report == decomposed.report
    for name in (*MAPS, "regions"):
        np.testing.assert_array_equal(getattr(opened, name), getattr(decomposed, name))
    first, second = (edit(portrait, result, Edit(melanin=2), model).pixels for result in (opened, decomposed))
    assert np.abs(first.astype(int) - second).max() <= 1


def test_exported_maps_hold_the_values(portrait, decomposed, tmp_path):
    save_result(decomposed, portrait, tmp_path, maps=False, export="png16")
    save_result(decomposed, portrait, tmp_path, maps=False, export="tiff")
    scales = json.loads((tmp_path / "scales.json").read_text())
    assert not (tmp_path / "maps.npz").exists()
    for name in MAPS:
        values = getattr(decomposed, name).astype(np.float32)
        np.testing.assert_array_equal(read_image(tmp_path / f"{name}.tiff"), values)
        step = scales[name] / 65535
        np.testing.assert_allclose(read_image(tmp_path / f"{name}.png") * step, values, atol=step)


def test_damaged_and_newer_results_are_refused(portrait, decomposed, tmp_path):
    save_result(decomposed, portrait, tmp_path)
    (tmp_path / "maps.npz").write_bytes((tmp_path / "maps.npz").read_bytes()[:5000])
    with pytest.raises(InputError, match="cannot be read"):
        load_result(tmp_path)
    (tmp_path / "report.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="newer"):
        load_result(tmp_path)
