"""Work on the two views at once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# One lasting thread: new ones for each frame of a video would each be left holding the memory they had freed.
_helper = ThreadPoolExecutor(1)


def both(first: Callable[[], T], second: Callable[[], T]) -> tuple[T, T]:
    pending = _helper.submit(second)
    return first(), pending.result()
