"""The public Python names."""

from model.decompose import Options, decompose
from model.edit import Edit, edit
from model.errors import InputError
from model.photo import Photo, load_photo
from model.result import Decomposition
from model.result_files import load_result, save_result
from model.weights import Model, load_model

__all__ = [
    "Decomposition",
    "Edit",
    "InputError",
    "Model",
    "Options",
    "Photo",
    "decompose",
    "edit",
    "load_model",
    "load_photo",
    "load_result",
    "save_result",
]
