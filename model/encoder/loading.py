"""Build a network from its configuration, or read it from a model folder."""

from pathlib import Path
from pkgutil import resolve_name

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from model.config import ModelConfig
from model.encoder.paper import PaperEncoder
from model.encoder.production import ProductionEncoder
from model.errors import InputError

WEIGHTS_FILE = "model.safetensors"
SHAPE_NETWORKS = {
    "3ddfa": "model.shape.networks.ddfa:Ddfa",
    "prnet": "model.shape.networks.prnet:Prnet",
    "pifuhd": "model.shape.networks.pifuhd:Pifuhd",
    "madnet": "model.shape.stereo.madnet:Madnet",
}


def build_encoder(config: ModelConfig) -> nn.Module:
    if config.encoder in SHAPE_NETWORKS:
        return resolve_name(SHAPE_NETWORKS[config.encoder])(config)
    return {"paper": PaperEncoder, "trunk": ProductionEncoder}[config.encoder](config.widths)


def load_encoder(folder: Path) -> nn.Module:
    """The folder's encoder, ready for inference. Every weight must be there."""
    encoder = build_encoder(ModelConfig.load(folder))
    try:
        encoder.load_state_dict(load_file(folder / WEIGHTS_FILE))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise InputError(f"the model file {folder / WEIGHTS_FILE} is missing or damaged") from error
    return encoder.eval()
