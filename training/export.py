"""Write a model folder: configuration, half-precision weights, and the ONNX graphs that the CPU runs."""

import logging
import re
import warnings
import zlib
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from safetensors.torch import save
from torch import Tensor, nn

from model.config import MAP_ENCODERS, SCENE_SIZE, ModelConfig
from model.encoder.layers import Graph
from model.encoder.loading import WEIGHTS_FILE, load_encoder
from model.graphs import graphs
from model.physics.constants import CAMERA_COMPONENTS, D65_K, DAYLIGHT
from model.physics.decoder import standard_table

EXAMPLE_PIXELS = 37  # no other axis has this length, which is how the free axes are told
HALF_FROM_VALUES = 40_000  # smaller arrays, such as the physics' tables and the finest layers, keep single precision


@torch.no_grad()
def with_scales_folded(encoder: nn.Module) -> nn.Module:
    """An equal encoder whose normalisations scale by 1. Each must be declared just after its convolution.

    The ONNX export multiplies the two and rounds the product, which would differ from the rounded weights' product.
    """
    encoder = deepcopy(encoder)
    for convolution, norm in pairwise(encoder.modules()):
        if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
            scale = norm.weight / (variance + norm.eps).sqrt()
            convolution.weight.mul_(scale[:, None, None, None])
            mean.mul_(scale)
            norm.weight.copy_((variance.mul_(scale.square()) + norm.eps).sqrt())
    return encoder


def save_weights(encoder: nn.Module, config: ModelConfig, folder: Path) -> None:
    if config.encoder in MAP_ENCODERS:
        encoder = with_scales_folded(encoder)
    weights = save(
        {
            name: (values.half() if values.ndim > 1 else values).cpu().contiguous()
            for name, values in encoder.state_dict().items()
        }
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS_FILE).write_bytes(weights)
    config.save(folder)


def example_inputs(config: ModelConfig) -> dict[str, dict[str, Tensor]]:
    """Plausible inputs of each graph."""
    generator = torch.Generator().manual_seed(0)

    def values(*shape: int) -> Tensor:
        return 0.05 + 0.4 * torch.rand(shape, generator=generator)

    table, cast = standard_table(values(1)), 0.75 + values(1, 3)
    observed, state = values(1, 3, EXAMPLE_PIXELS), values(1, 4, EXAMPLE_PIXELS)
    solve = {"state": state, "spread": state / 4, "observed": observed, "table": table, "cast": cast}
    return {
        "encode": {"crop": values(1, 3, *config.size[::-1]), "scene": values(1, 3, *SCENE_SIZE[::-1])},
        "optics": {
            "light_weights": torch.tensor(DAYLIGHT[None]),
            "temperature_k": torch.tensor([D65_K]),
            "camera": values(1, CAMERA_COMPONENTS),
        },
        "step": solve,
        "finish": solve,
        "recolour": {
            "observed": observed,
            "maps": state.half(),
            "weight": values(1, 1, EXAMPLE_PIXELS).half(),
            "gains": 0.75 + values(5),
            "tables": torch.cat([table, table]),
            "cast": cast,
        },
        "spectrum": {"melanin": values(EXAMPLE_PIXELS), "haemoglobin": values(EXAMPLE_PIXELS)},
    }


def graphs_of(network: nn.Module, config: ModelConfig) -> dict[str, Graph]:
    if config.encoder not in MAP_ENCODERS:
        return network.graphs()  # type: ignore[operator]
    examples, found = example_inputs(config), {}
    for name, module in graphs(network).items():
        free = {
            key: {axis: "pixels" for axis, length in enumerate(value.shape) if length == EXAMPLE_PIXELS}
            for key, value in examples[name].items()
        }
        found[name] = Graph(module, examples[name], free)
    return found


def export_onnx(folder: Path) -> None:
    """Write the graphs of a folder that has a configuration and weights.

    The model's name is made to end in their checksum, so that it changes with the weights and with the physics.
    """
    config, network = ModelConfig.load(folder), load_encoder(folder)
    checksum = zlib.crc32((folder / WEIGHTS_FILE).read_bytes())
    for chatty in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    for name, (module, inputs, free_axes) in graphs_of(network, config).items():
        free = {key: (free_axes or {}).get(key, {}) for key in inputs}
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                module.eval(), kwargs=inputs, output_names=list(module(**inputs)), dynamic_shapes=free, verbose=False
            )
        assert program is not None
        exported = program.model_proto
        strip_traces(exported.graph)
        store_in_half(exported.graph)
        onnx.save(exported, folder / f"{name}.onnx")
        checksum = zlib.crc32(exported.SerializeToString(), checksum)
    stem = re.sub(r"-[0-9a-f]{8}$", "", config.name)
    replace(config, name=f"{stem}-{checksum:08x}").save(folder)


def strip_traces(graph: onnx.GraphProto) -> None:
    """Drop the stack traces that the exporter leaves, which hold the paths of the machine that ran it."""
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")


def store_in_half(graph: onnx.GraphProto) -> None:
    """Keep the layers' weights in half precision, behind casts that the run-time folds away on loading."""
    for weights in graph.initializer:
        values, name = numpy_helper.to_array(weights), weights.name
        if name.endswith("weight") and values.dtype == np.float32 and values.size >= HALF_FROM_VALUES:
            weights.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(0, helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT))
