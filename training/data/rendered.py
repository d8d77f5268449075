"""Rendered faces as examples, with their exact maps."""

from pathlib import Path

import numpy as np

from model.errors import InputError
from model.face.crop import face_box
from model.photo import Photo
from model.result import box_size, fitted_size
from model.tiles import resampled
from training.data.example import Example
from training.data.real import LEAST_SKIN
from training.synth.sample import Label, load_sample

MAPS_PER_PHOTO = 0.75  # the labels' resolution; the photo needs more, because views trim and stretch it


def rendered_example(path: Path, side: int) -> Example:
    """`truth` holds log melanin, log haemoglobin, log diffuse and specular."""
    sample = load_sample(path)
    photo = Photo(sample.photo)
    box = x0, y0, x1, y1 = face_box(sample.landmarks, photo.size)
    logs = (np.log(values.clip(1e-3)) for values in (sample.melanin, sample.haemoglobin, sample.diffuse))
    maps = {"truth": np.dstack([*logs, sample.specular]), "mask": sample.mask, "normals": sample.normals}
    maps["cues"] = np.dstack([sample.labels == Label.SCLERA, sample.labels == Label.TEETH])
    size = fitted_size(box_size(box), round(MAPS_PER_PHOTO * side))
    maps = {name: resampled(values[y0:y1, x0:x1], size) for name, values in maps.items()}
    if np.mean(maps["mask"] > 0.9) < LEAST_SKIN:
        raise InputError("too little skin can be seen")
    facts = {name: np.asarray(getattr(sample, name)) for name in ("cast", "light_weights", "temperature_k", "camera")}
    return Example.of(photo, box, maps, facts, side)
