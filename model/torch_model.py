"""The run-time for CUDA. Calls that arrive from several threads while the device is busy run as one batch."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from model.encoder.loading import load_encoder
from model.graphs import graphs
from model.weights import GPU_BATCH, GPU_TILE_PIXELS, Model, is_worth_sending

PER_PIXEL = ("state", "spread", "observed")  # the inputs whose last axis differs between calls
BATCHED = ("encode", "step", "finish")

Tensors = dict[str, Tensor]


@dataclass(frozen=True, eq=False)
class Call:
    inputs: Tensors
    outputs: Future[Tensors] = field(default_factory=Future)


class TorchModel(Model):
    tile_pixels = GPU_TILE_PIXELS

    def __init__(self, folder: Path, device: str) -> None:
        super().__init__(folder)
        self.device = device
        self.graphs = graphs(load_encoder(folder).to(device))
        self.waiting: dict[str, deque[Call]] = {graph: deque() for graph in self.graphs}
        self.driver = ThreadPoolExecutor(1)  # cuDNN would plan its convolutions anew in every thread

    def run(self, graph: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        if not is_worth_sending(inputs):
            return super().run(graph, **inputs)
        call = Call({name: torch.tensor(np.ascontiguousarray(x), device=self.device) for name, x in inputs.items()})
        self.waiting[graph].append(call)
        self.driver.submit(self._serve, graph)
        return {name: values.contiguous().cpu().numpy() for name, values in call.outputs.result().items()}

    def _serve(self, graph: str) -> None:
        waiting = self.waiting[graph]
        calls = [waiting.popleft() for _ in range(min(len(waiting), GPU_BATCH if graph in BATCHED else 1))]
        if not calls:
            return
        try:
            # Convolutions default to TF32, whose 10-bit mantissa would make the maps differ from the CPU's.
            with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                outputs = self.run_batch(graph, [call.inputs for call in calls])
        except Exception as error:
            for call in calls:
                call.outputs.set_exception(error)
        else:
            for call, values in zip(calls, outputs, strict=True):
                call.outputs.set_result(values)

    def run_batch(self, graph: str, inputs: list[Tensors]) -> list[Tensors]:
        module, count = self.graphs[graph], len(inputs)
        if count == 1:
            return [module(**inputs[0])]
        if graph == "encode":  # filled up, since each size of batch has to be planned
            together = module(**_joined(inputs + inputs[:1] * (GPU_BATCH - count)))
            return [{name: values[i : i + 1] for name, values in together.items()} for i in range(count)]
        lengths = [each["observed"].shape[2] for each in inputs]
        longest = max(lengths)
        padded = [
            each | {name: functional.pad(each[name], (0, longest - length)) for name in PER_PIXEL}
            for each, length in zip(inputs, lengths, strict=True)
        ]
        together = module(**_joined(padded))
        return [
            {
                name: values[i : i + 1].narrow(values.shape.index(longest), 0, length)
                for name, values in together.items()
            }
            for i, length in enumerate(lengths)
        ]


def _joined(inputs: list[Tensors]) -> Tensors:
    return {name: torch.cat([each[name] for each in inputs]) for name in inputs[0]}
