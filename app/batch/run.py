"""Running a batch so that each result appears whole or not at all, and a stopped run can be carried on.

A job writes to a scratch folder, which is renamed when it is complete. It must pickle, and its repr must show all that
decides its result: see app.batch.jobs.
"""

import shutil
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import cv2
from filelock import FileLock, Timeout
from tqdm import tqdm

from app.batch.attempt import DISK_FULL, Alone, Attempt, FileJob, GroupJob, Outcome
from app.batch.paths import folder_names
from app.batch.receipts import EarlierResults, request_of, settings_of
from app.batch.summary import Row, add_to_summary, read_summary
from model.errors import InputError
from model.tiles import MANY_THREADS
from model.workers import Workers, spread

SCRATCH, LOCK = ".unfinished", ".lock"
# Less work than either of these does not repay the processes' start.
PROCESSES_FROM_FILES = 32
PROCESSES_FROM_LARGE_FILES, LARGE_FILE_BYTES = 4, 1_000_000
THREADS = Workers(threads=True)


def run_batch(
    files: Sequence[str],
    out: Path,
    job: FileJob,
    figures: Sequence[str],
    workers: Workers = THREADS,
    warn: bool = False,
) -> bool:
    """Call `job(file, folder)` for each file, and add the figures it returns to the summary. True if none was refused.

    With `warn`, the figure `warnings` is printed too.
    """
    return _run([[file] for file in files], out, Alone(job), figures, workers, warn)


def run_group(
    files: Sequence[str],
    out: Path,
    job: GroupJob,
    figures: Sequence[str],
    workers: Workers = THREADS,
    warn: bool = False,
) -> bool:
    """Like `run_batch`, for one result that all the files share: `job(files, folder, refusing)`.

    An error inside `with refusing(file):` costs only that file. The job returns None if no file is left.
    """
    return _run([files], out, job, figures, workers, warn)


def _run(
    groups: Sequence[Sequence[str]], out: Path, job: GroupJob, figures: Sequence[str], workers: Workers, warn: bool
) -> bool:
    rows: dict[int, list[Row]] = {}  # by group
    try:
        with _claimed(out):
            read_summary(out, figures)
            try:
                with _scratch(out) as scratch:
                    for index, finished in _rows(groups, out, Attempt(job, workers.located(scratch)), workers):
                        rows[index] = finished
                        _show(finished, out, warn)
            finally:
                add_to_summary(out, [row for index in sorted(rows) for row in rows[index]], figures)
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise InputError(
            f"the disk that holds {out} is full. Finished results are kept: make room, then run the same command again"
        ) from error
    return not any("error" in row for finished in rows.values() for row in finished)


def _rows(
    groups: Sequence[Sequence[str]], out: Path, attempt: Attempt, workers: Workers
) -> Iterator[tuple[int, list[Row]]]:
    """Each group's index and rows: first of those that an earlier run finished, then of the others as they finish."""
    settings = settings_of(attempt.job)
    requests = [request_of(files, settings) for files in groups]
    with ThreadPoolExecutor() as pool:
        earlier = list(pool.map(EarlierResults(out).find, groups, requests))
    pending = [index for index, cells in enumerate(earlier) if cells is None]
    if done := len(groups) - len(pending):
        print(f"{done:,} of {len(groups):,} already done in {out}", file=sys.stderr)
    for index, cells in enumerate(earlier):
        if cells is not None:
            yield index, [{"file": file, **cells} for file in groups[index]]

    unnamed = iter(folder_names([file for index in pending for file in groups[index]], out))
    names = [[next(unnamed) for _ in groups[index]] for index in pending]
    tasks = [(requests[index], [workers.located(Path(file)) for file in groups[index]]) for index in pending]
    workers = replace(workers, threads=workers.threads or not _repays_processes([paths[0] for _, paths in tasks]))
    with closing(spread(attempt, tasks, workers, attempt.scratch)) as outcomes:
        for task, outcome in tqdm(outcomes, total=len(tasks), unit="file", disable=None if tasks[1:] else True):
            yield pending[task], _publish(outcome, groups[pending[task]], tasks[task][1], names[task], out)


def _repays_processes(files: Sequence[Path]) -> bool:
    """Threads start at once, but on many cores they queue for the interpreter."""
    if len(files) >= PROCESSES_FROM_FILES:
        return True
    if cv2.getNumberOfCPUs() < MANY_THREADS:
        return False
    large = 0
    for file in files:
        with suppress(OSError):  # The job will name the cause.
            large += file.stat().st_size >= LARGE_FILE_BYTES
    return large >= PROCESSES_FROM_LARGE_FILES


def _publish(
    outcome: Outcome | InputError, files: Sequence[str], paths: Sequence[Path], names: Sequence[str], out: Path
) -> list[Row]:
    """Name a result after its first file that was not refused. `paths` are the files as workers see them."""
    if isinstance(outcome, InputError):
        return [{"file": file, "error": str(outcome)} for file in files]
    cells = {}
    if outcome.folder:
        name = next(name for name, path in zip(names, paths, strict=True) if path not in outcome.errors)
        outcome.folder.rename(out / name)
        outcome.folder.parent.rmdir()
        cells = {"result": name, **outcome.figures}
    return [
        {"file": file, **({"error": outcome.errors[path]} if path in outcome.errors else cells)}
        for file, path in zip(files, paths, strict=True)
    ]


def _show(rows: Sequence[Row], out: Path, warn: bool) -> None:
    lines = [f"{row['file']}: {row['error']}" for row in rows if "error" in row]
    lines += {f"warning: {out / str(row['result'])}: {row['warnings']}" for row in rows if warn and row.get("warnings")}
    for line in lines:
        tqdm.write(line, sys.stderr)


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    """Two runs into one folder take turns. The system frees the lock of a run that is killed."""
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"waiting for another run to finish with {out}", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _scratch(out: Path) -> Iterator[Path]:
    scratch = out / SCRATCH
    shutil.rmtree(scratch, ignore_errors=True)  # a killed run's
    scratch.mkdir(exist_ok=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
