"""Lend one process's model to its workers, so that they share a GPU and need neither PyTorch nor memory on it.

Arrays cross in shared memory: a pipe would take longer over them than the CPU takes to compute the answer.
"""

import copy
import ctypes
import multiprocessing
import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any

import numpy as np

from model.weights import GPU_BATCH, GPU_TILE_PIXELS, Model, is_worth_sending

CHANNEL_BYTES = 48 * GPU_TILE_PIXELS  # a tile's inputs to the solve; what does not fit goes through the pipe
ALIGNMENT_BYTES = 64


@dataclass(frozen=True)
class Channel:
    """One end of a line on which the two ends take turns."""

    pipe: Connection
    memory: ctypes.Array

    def send(self, message: object) -> None:
        memory, spans = np.ctypeslib.as_array(self.memory), list[slice]()

        def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
            content = np.frombuffer(buffer.raw(), np.uint8)
            start = spans[-1].stop + -spans[-1].stop % ALIGNMENT_BYTES if spans else 0
            if start + len(content) > len(memory):
                return True
            spans.append(slice(start, start + len(content)))
            memory[spans[-1]] = content
            return False

        self.pipe.send((pickle.dumps(message, protocol=5, buffer_callback=stays_in_pickle), spans))

    def receive(self) -> Any:
        """Its arrays are views, which the next message overwrites."""
        pickled, spans = self.pipe.recv()
        memory = np.ctypeslib.as_array(self.memory)
        return pickle.loads(pickled, buffers=[memory[span].data for span in spans])


@dataclass(frozen=True)
class Loan:
    """A worker can be given it only as it starts."""

    channels: list[Channel]
    free: SimpleQueue[int]

    def run(self, graph: str, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        index = self.free.get()
        try:
            self.channels[index].send((graph, inputs))
            answer = copy.deepcopy(self.channels[index].receive())
        finally:
            self.free.put(index)
        if isinstance(answer, Exception):
            raise answer
        return answer


class BorrowedModel(Model):
    tile_pixels = GPU_TILE_PIXELS

    def __init__(self, folder: Path, loan: Loan) -> None:
        super().__init__(folder)
        self.loan = loan

    def run(self, graph: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        return self.loan.run(graph, inputs) if is_worth_sending(inputs) else super().run(graph, **inputs)


@contextmanager
def lent(model: Model, workers: int) -> Iterator[Loan]:
    """Answer each channel on a thread of its own, which ends once the block and the workers have."""
    context = multiprocessing.get_context("spawn")
    loan = Loan([], context.SimpleQueue())
    try:
        for index in range(min(workers, GPU_BATCH)):
            (ours, theirs), memory = context.Pipe(), context.RawArray(ctypes.c_uint8, CHANNEL_BYTES)
            loan.channels.append(Channel(theirs, memory))
            loan.free.put(index)
            threading.Thread(target=_answer, args=(model, Channel(ours, memory)), daemon=True).start()
        yield loan
    finally:
        for channel in loan.channels:
            channel.pipe.close()


def _answer(model: Model, channel: Channel) -> None:
    with channel.pipe, suppress(EOFError, OSError):  # the other end has closed
        while True:
            graph, inputs = channel.receive()
            try:
                answer: object = model.run(graph, **inputs)
            except Exception as error:
                answer = RuntimeError(str(error))  # the error itself may not pickle
            channel.send(answer)
