"""Examples are made once and kept on disk, so that training's memory does not grow with its data."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
from tqdm import tqdm

from model.errors import InputError
from training.data.example import Example

CACHE_FORMAT = 1


def cached_examples(
    sources: Sequence[Path], make: Callable[[Path, int], Example], side: int, cache: Path
) -> dict[Path, Path]:
    """Each source's example file. A source that cannot be used is named and left out."""

    def prepare(source: Path) -> Path | None:
        try:
            status = source.stat()
            key = repr((source.resolve().as_posix(), status.st_size, status.st_mtime_ns, side, CACHE_FORMAT))
            cached = cache / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz"
            if not cached.exists():
                make(source, side).save(cached)
        except (InputError, OSError) as error:
            tqdm.write(f"skipped {source}: {error}", sys.stderr)
            return None
        return cached

    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        files = list(tqdm(pool.map(prepare, sources), "preparing", len(sources), disable=None))
    return {source: file for source, file in zip(sources, files, strict=True) if file}
