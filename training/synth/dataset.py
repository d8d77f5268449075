"""Writing a folder of samples on several cores. A run that stopped carries on where it left off."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cv2
import torch

from model.errors import InputError
from model.files import replacing
from training.synth.sample import FORMAT, Sample, sample_paths, save_sample

SETTINGS_FILE = "synth.json"
JOBS_IN_FLIGHT = 512

Maker = Callable[[int], list[Sample]]  # from a group's number to its samples


def claim_folder(out: Path, settings: dict[str, object]) -> None:
    """Record the settings in a folder, or check that they are those of the samples already there."""
    settings, record = {"format": FORMAT, **settings}, out / SETTINGS_FILE
    if sample_paths(out):
        try:
            earlier = dict(json.loads(record.read_text(encoding="utf-8")))
        except (FileNotFoundError, TypeError, ValueError) as error:
            raise InputError(f"{out} holds numbered files but no readable {SETTINGS_FILE}: use another") from error
        if changed := [name for name in settings if earlier.get(name) != settings[name]]:
            raise InputError(f"{out} holds samples made with another {', '.join(changed)}: use another folder")
    elif not record.exists() and any(out.glob("[0-9]*.png")):
        raise InputError(f"{out} holds numbered pictures that would be overwritten: use another folder")
    with replacing(record) as scratch:
        scratch.write_text(json.dumps(settings, indent=2), encoding="utf-8")


def sample_path(out: Path, index: int) -> Path:
    return out / f"{index:07d}.npz"


def unfinished_groups(out: Path, count: int, group_size: int) -> list[int]:
    missing = (index for index in range(count) if not _finished(sample_path(out, index)))
    return sorted({index // group_size for index in missing})


def _finished(path: Path) -> bool:
    return path.exists() and path.with_suffix(".png").exists()


class Writer:
    """Makes one group of samples and saves those of them that are wanted and missing."""

    def __init__(self, make: Maker, out: Path, count: int) -> None:
        self.make, self.out, self.count = make, out, count

    def __call__(self, group: int) -> None:
        samples = self.make(group)
        for index, sample in enumerate(samples, group * len(samples)):
            if index < self.count and not _finished(sample_path(self.out, index)):
                save_sample(sample, sample_path(self.out, index))


_writer: Writer  # a worker's own, sent once because it carries the library


def _start_worker(writer: Writer) -> None:
    global _writer
    _writer = writer
    torch.set_num_threads(1)
    cv2.setNumThreads(0)


def _write(group: int) -> None:
    _writer(group)


def write_groups(writer: Writer, groups: Sequence[int], workers: int) -> Iterator[None]:
    """Yields once for each group written."""
    if min(workers, len(groups)) <= 1:
        yield from map(writer, groups)
        return
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (writer,))
    try:
        for start in range(0, len(groups), JOBS_IN_FLIGHT):
            yield from pool.map(_write, groups[start : start + JOBS_IN_FLIGHT])
    finally:
        pool.shutdown(cancel_futures=True)
