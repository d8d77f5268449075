import os
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from app.batch import run_batch
from app.batch.jobs import Decompose, ModelChoice
from biofacenet import InputError, load_result
from model.lending import CHANNEL_BYTES, lent
from model.report import FIGURES
from model.result import MAPS
from model.weights import DEFAULT_MODEL
from model.workers import Workers, loan, spread


class Negating:
    def run(self, graph, **inputs):
        if graph == "fail":
            raise MemoryError("out of memory")
        return {name: -values for name, values in inputs.items()}


@pytest.fixture(autouse=True)
def workers_can_import_this_file(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath)


@pytest.fixture(scope="module")
def negating():
    with lent(Negating(), 1) as offered:
        yield offered


@given(st.lists(arrays(st.sampled_from(["f2", "f4", "i1"]), array_shapes(min_side=0)), max_size=4))
def test_arrays_cross_unchanged_and_outlive_the_next_call(negating, given_arrays):
    inputs = {f"x{number}": values.T if number % 2 else values for number, values in enumerate(given_arrays)}
    answer = negating.run("any", inputs)
    negating.run("any", {"other": np.ones(1000)})
    assert answer.keys() == inputs.keys()
    for name, values in inputs.items():
        np.testing.assert_array_equal(answer[name], -values, strict=True)


def test_arrays_too_large_for_the_shared_memory_cross_too(negating):
    inputs = {"first": np.arange(5), "large": np.arange(CHANNEL_BYTES // 8), "last": np.arange(7)}
    for name, values in negating.run("any", inputs).items():
        assert np.array_equal(values, -inputs[name])


def test_an_error_reaches_the_caller_and_costs_only_that_call(negating):
    with pytest.raises(RuntimeError, match="out of memory"):
        negating.run("fail", {})
    assert negating.run("any", {"x": np.ones(1)})["x"] == -1


def die_in_a_call(marker):
    marker.touch()
    offered = loan()
    offered.channels[offered.free.get()].send(("any", {"x": np.ones(3)}))
    os._exit(1)


def test_a_worker_killed_in_a_call_ends_the_run_and_leaves_no_thread(tmp_path):
    before = set(threading.enumerate())
    with pytest.raises(InputError, match="killed"):
        list(spread(die_in_a_call, [tmp_path / "called"] * 4, Workers(2, gpu_model=Negating()), tmp_path))
    assert (tmp_path / "called").exists()
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


class WithoutTorch(Decompose):
    def __call__(self, file, folder):
        assert "torch" not in sys.modules
        return super().__call__(file, folder)


def test_workers_without_pytorch_decompose_through_their_parent(examples, decomposed, tmp_path, monkeypatch):
    from model.torch_model import TorchModel  # The workers import this file.

    monkeypatch.setattr("app.batch.run.PROCESSES_FROM_FILES", 2)
    parents, passes = TorchModel(DEFAULT_MODEL, "cpu"), set()
    for graph, module in parents.graphs.items():
        module.register_forward_hook(lambda *_, graph=graph: passes.add(graph))
    job, files = WithoutTorch(ModelChoice.of(None, "cuda")), [str(examples / "astronaut.jpg")] * 2
    assert run_batch(files, tmp_path, job, FIGURES, Workers(2, gpu_model=parents))
    assert passes == {"encode", "step", "finish"}
    for folder in ("astronaut", "astronaut-2"):
        result = load_result(tmp_path / folder)
        for name in MAPS:
            gap = getattr(result, name).astype(float) - getattr(decomposed, name)
            assert np.abs(gap)[decomposed.mask > 0].max() < 0.01, name
