"""One function over many items, in a process for each core."""

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

import cv2
import torch

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

IN_FLIGHT = 512

_work: Callable[[Any], Any]  # a worker's own, sent once because it may carry much data


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent lets the items in hand finish.
    torch.set_num_threads(1)
    cv2.setNumThreads(0)


def _do(item: Any) -> Any:
    return _work(item)


def in_processes(work: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    """The outcomes, in the items' order."""
    workers = min(cv2.getNumberOfCPUs(), len(items))
    if workers <= 1:
        yield from map(work, items)
        return
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (work,))
    try:
        for start in range(0, len(items), IN_FLIGHT):
            yield from pool.map(_do, items[start : start + IN_FLIGHT])
    finally:
        pool.shutdown(cancel_futures=True)
