"""PyTorch must give what the ONNX graphs give: on the CPU everywhere, and on CUDA where there is one."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from biofacenet import Edit, Options, decompose, edit, load_model
from model.result import MAPS
from model.torch_model import TorchModel
from model.weights import DEFAULT_MODEL, GRAPHS, PAPER_MODEL
from training.export import example_inputs

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    return request.param


def assert_alike(ours, theirs, tolerance):
    assert ours.keys() == theirs.keys()
    for name, values in ours.items():
        np.testing.assert_allclose(values, theirs[name], atol=tolerance, rtol=tolerance, err_msg=name, strict=True)


@pytest.mark.parametrize("folder", [DEFAULT_MODEL, PAPER_MODEL])
def test_the_shipped_graphs_match_the_modules(folder, device):
    onnx, pytorch = load_model(folder, "cpu"), TorchModel(folder, device)
    for graph in GRAPHS:
        inputs = example_inputs(onnx.config)[graph]
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            outputs = pytorch.graphs[graph](**{name: values.to(device) for name, values in inputs.items()})
        expected = onnx.run(graph, **{name: values.numpy() for name, values in inputs.items()})
        assert_alike({name: values.cpu().numpy() for name, values in outputs.items()}, expected, 2e-3)


@pytest.mark.parametrize("options", [Options(), Options(whole_image=True)])
def test_maps_and_edits_match(portrait, model, device, options):
    pytorch, change = TorchModel(DEFAULT_MODEL, device), Edit(1.4, 0.7, 0.5, 0.8, light_k=5000)
    expected, result = decompose(portrait, model, options), decompose(portrait, pytorch, options)
    for name in MAPS:
        gap = getattr(expected, name).astype(float) - getattr(result, name)
        assert np.abs(gap)[expected.mask > 0].max() < 0.01, name
    assert result.report["skin"]["ita"] == pytest.approx(expected.report["skin"]["ita"], abs=0.1)
    edited = [edit(portrait, expected, change, each).pixels.astype(int) for each in (model, pytorch)]
    assert np.abs(edited[0] - edited[1]).max() <= 2


@pytest.mark.parametrize("graph", ["encode", "step", "finish"])
def test_calls_that_wait_run_as_one_batch_and_each_gets_its_own_answer(device, graph, monkeypatch):
    monkeypatch.setattr("model.weights.GPU_LEAST_VALUES", 0)
    onnx, pytorch, rng = load_model(PAPER_MODEL, "cpu"), TorchModel(PAPER_MODEL, device), np.random.default_rng(0)
    example = example_inputs(onnx.config)[graph]

    def varied(name, repeats):
        values = example[name].numpy()
        values = values.repeat(repeats, 2) if name in ("state", "spread", "observed") else values
        return values * rng.uniform(0.99, 1.01, values.shape).astype(np.float32) * (1 + repeats / 100)

    calls = [{name: varied(name, repeats) for name in example} for repeats in (5, 20, 11)]
    passes, busy = [], threading.Event()
    pytorch.graphs[graph].register_forward_hook(lambda *_: passes.append(1))
    pytorch.driver.submit(busy.wait, 60)
    with ThreadPoolExecutor(len(calls)) as pool:
        answers = [pool.submit(pytorch.run, graph, **inputs) for inputs in calls]
        while len(pytorch.waiting[graph]) < len(calls) and not any(answer.done() for answer in answers):
            time.sleep(0.001)
        busy.set()
    assert len(passes) == 1
    for inputs, answer in zip(calls, answers, strict=True):
        assert_alike(answer.result(), onnx.run(graph, **inputs), 2e-3)
