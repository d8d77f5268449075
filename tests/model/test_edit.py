from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biofacenet import Edit, InputError, Photo, edit
from model.edit import shrink
from model.face.regions import REGIONS
from model.physics.constants import LUMINANCE
from model.result import MAPS, box_size
from model.tiles import sampled


def placed(values, result, photo):
    whole = np.zeros(photo.pixels.shape[:2])
    x0, y0, x1, y1 = result.box
    whole[y0:y1, x0:x1] = sampled(values, box_size(result.box))
    return whole


def test_a_neutral_edit_is_exact(portrait, decomposed, model):
    for change in (Edit(), Edit(region="nose"), Edit(melanin=1 + 1e-12)):
        np.testing.assert_array_equal(edit(portrait, decomposed, change, model).pixels, portrait.pixels)


@settings(max_examples=10)
@given(st.floats(0, 10), st.floats(0, 10), st.floats(0, 10), st.floats(0, 2), st.booleans())
def test_only_skin_changes(portrait, decomposed, model, melanin, haemoglobin, specular, shading, deep):
    photo = Photo(portrait.pixels.astype(np.uint16) * 257) if deep else portrait
    edited = edit(photo, decomposed, Edit(melanin, haemoglobin, specular, shading), model)
    elsewhere = placed(decomposed.mask, decomposed, photo) == 0
    assert edited.pixels.dtype == photo.pixels.dtype
    np.testing.assert_array_equal(edited.pixels[elsewhere], photo.pixels[elsewhere])


def test_each_slider_does_what_it_says(portrait, decomposed, model):
    skin = placed(decomposed.mask, decomposed, portrait) > 0.9

    def ratio(**change):
        return edit(portrait, decomposed, Edit(**change), model).linear()[skin].mean(0) / portrait.linear()[skin].mean(
            0
        )

    assert ratio(melanin=1.5).max() < 0.95 and ratio(melanin=0.7).min() > 1.02
    red, green, _ = ratio(haemoglobin=2)
    assert green < red - 0.03
    assert ratio(specular=0).max() < 1
    red, green, blue = ratio(light_k=4000)
    assert red > green > blue
    assert np.abs(ratio(camera=(3, 0)) - 1).max() > 1e-3
    flat = edit(portrait, decomposed, Edit(shading=0), model).linear()[skin] @ LUMINANCE
    assert flat.std() < 0.8 * (portrait.linear()[skin] @ LUMINANCE).std()


def test_an_edit_keeps_the_focal_length(portrait, decomposed, model):
    assert edit(Photo(portrait.pixels, 900.0), decomposed, Edit(melanin=2), model).focal_px == 900


def test_an_edit_can_be_limited_to_a_region(portrait, decomposed, model):
    changed = (edit(portrait, decomposed, Edit(melanin=2, region="nose"), model).pixels != portrait.pixels).any(2)
    regions = placed(decomposed.regions, decomposed, portrait)
    assert changed[regions == REGIONS.index("nose") + 1].mean() > 0.9
    assert not changed[regions == REGIONS.index("neck") + 1].any()


def test_small_copies_and_small_maps_give_the_same_edit(portrait, decomposed, model):
    change = Edit(melanin=2)
    expected = edit(portrait, decomposed, change, model)
    preview = edit(*shrink(portrait, decomposed, 256), change, model)
    assert np.abs(preview.pixels.astype(int) - expected.srgb_u8(size=preview.size)).mean() < 0.5
    coarse = replace(decomposed, **{name: getattr(decomposed, name)[::2, ::2] for name in MAPS})
    assert np.abs(edit(portrait, coarse, change, model).pixels.astype(int) - expected.pixels).mean() < 0.5


@pytest.mark.parametrize("change", [{"melanin": -1}, {"specular": float("nan")}, {"light_k": 100}, {"region": "knee"}])
def test_impossible_edits_are_refused(change):
    with pytest.raises(InputError, match=next(iter(change))):
        Edit(**change)
