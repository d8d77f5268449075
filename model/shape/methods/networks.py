"""The learned methods, by name."""

from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from model.face.find import Face
from model.photo import Photo
from model.shape.fit import HeadFit
from model.shape.head import HeadModel
from model.shape.methods.estimate import Estimate
from model.shape.reconstruct.prior import measured_people
from model.weights import Model, load_network

MODULES = {"3ddfa": "ddfa", "prnet": "prnet", "pifuhd": "pifuhd"}


def network(method: str, weights: str | Path | None) -> Model:
    """From a folder or a Hub repository; None is the one that ships. A folder that was trained anew is read again."""
    graphs = sorted(Path(weights).expanduser().glob("*.onnx")) if weights else []
    return _loaded(method, weights, tuple(graph.stat().st_mtime_ns for graph in graphs))


@lru_cache(maxsize=6)
def _loaded(method: str, weights: str | Path | None, _times: tuple[int, ...]) -> Model:
    return load_network(method, weights)


def suit(head: HeadModel) -> bool:
    """Whether the networks that ship were trained on this head model."""
    return bool(measured_people(head))


def estimate(method: str, photo: Photo, face: Face, head: HeadModel, weights: str | Path | None = None) -> Estimate:
    return _module(method).estimate(network(method, weights), photo, face, head)


def search(photo: Photo, head: HeadModel) -> HeadFit | None:
    """3DDFA's head in a photo in which the face finder saw none."""
    found = _module("3ddfa").search(network("3ddfa", None), photo, head)
    return found and found.fit


def trunk_features(picture: np.ndarray) -> np.ndarray:
    """(H / 4, W / 4, C) of an (H, W, 3) uint8 sRGB picture."""
    image = picture.transpose(2, 0, 1)[None] / np.float32(255)
    return network("prnet", None).run("features", image=image)["features"][0].transpose(1, 2, 0)


def _module(method: str) -> ModuleType:
    return import_module(f"model.shape.methods.{MODULES[method]}")
