"""A model folder, loaded for one of the two run-times."""

import ctypes
import sys
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from model.assets import ASSETS
from model.config import MAP_ENCODERS, ModelConfig
from model.errors import InputError
from model.hub import model_folder

DEFAULT_MODEL = ASSETS / "production"
PAPER_MODEL = ASSETS / "compact"
GRAPHS = ("encode", "optics", "step", "finish", "recolour", "spectrum")
GPU_BATCH = 16  # calls that run together
GPU_TILE_PIXELS = 1 << 18
GPU_LEAST_VALUES = 50_000  # fewer are computed on the CPU sooner than they are sent


def open_graph(path: Path, threads: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no other base
        raise InputError(f"the model file {path} is missing or damaged") from error


class Model:
    """Runs a folder's ONNX graphs on arrays, from any thread. Those of the maps are written in model.graphs."""

    device = "cpu"
    tile_pixels = 8192  # given to a graph at once, so that its intermediate values stay in the cache

    def __init__(self, folder: Path, threads: int = 1) -> None:
        """One thread suits the maps, whose tiles and photos are spread over the cores instead."""
        self.config = ModelConfig.load(folder)
        self.name = self.config.name
        graphs = GRAPHS if self.config.encoder in MAP_ENCODERS else [path.stem for path in folder.glob("*.onnx")]
        self.sessions = {graph: open_graph(folder / f"{graph}.onnx", threads) for graph in graphs}

    def run(self, graph: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        if graph not in self.sessions:
            raise InputError(f"the model {self.name} lacks its file {graph}.onnx")
        session = self.sessions[graph]
        outputs = session.run(None, {given.name: inputs[given.name] for given in session.get_inputs()})
        return {output.name: values for output, values in zip(session.get_outputs(), outputs, strict=True)}


def is_worth_sending(inputs: dict[str, np.ndarray]) -> bool:
    """To a GPU."""
    return sum(values.size for values in inputs.values()) >= GPU_LEAST_VALUES


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def folder_of(kinds: tuple[str, ...], name: str | Path) -> Path:
    """The folder of a local model or a Hub repository, which must hold one of these kinds of network."""
    folder = model_folder(name)
    if (kind := ModelConfig.load(folder).encoder) not in kinds:
        raise InputError(f"{name} holds a {kind} network, where {' or '.join(kinds)} is needed")
    return folder


def load_network(method: str, name: str | Path | None = None) -> Model:
    """A 3D method's network; by default, the one that ships."""
    return Model(folder_of((method,), ASSETS / method if name is None else name), cv2.getNumberOfCPUs())


def load_model(name: str | Path | None = None, device: str = "auto") -> Model:
    """Load a model folder or a Hub repository; by default, the model that ships. `device` is auto, cpu or cuda."""
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"the device must be auto, cpu or cuda, not {device!r}")
    folder = folder_of(MAP_ENCODERS, DEFAULT_MODEL if name is None else name)
    if device == "cuda" or (device == "auto" and _has_nvidia_driver()):  # spares other machines a slow import
        import torch

        if torch.cuda.is_available():
            from model.torch_model import TorchModel

            return TorchModel(folder, "cuda")
    if device == "cuda":
        raise InputError("PyTorch finds no CUDA device")
    return Model(folder)
