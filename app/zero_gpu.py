"""ZeroGPU lends a Space a GPU by the minute. Only the decomposition uses it; sliders stay on the CPU."""

import os
from collections.abc import Callable

from model.decompose import Options, decompose
from model.errors import InputError
from model.photo import Photo
from model.result import Decomposition
from model.weights import load_model

GPU_SECONDS = 20

Decomposer = Callable[[Photo, Options], Decomposition]


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def gpu_decomposer(model_name: str | None) -> Decomposer:
    import spaces  # Spaces install it themselves. It must be imported before PyTorch.

    model = load_model(model_name, "cuda")

    @spaces.GPU(duration=GPU_SECONDS)
    def attempt(photo: Photo, options: Options) -> Decomposition | InputError:
        try:
            return decompose(photo, model, options)
        except InputError as error:
            return error  # It runs in another process, from which a raised error does not arrive as itself.

    def run(photo: Photo, options: Options) -> Decomposition:
        outcome = attempt(photo, options)
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    return run
