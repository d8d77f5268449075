"""Running a batch so that each result appears whole or not at all, and a stopped run can be carried on.

A job writes to a scratch folder, which is renamed when it is complete. It must pickle, and its repr must show all that
decides its result: see app.batch.jobs.
"""

import errno
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout
from tqdm import tqdm

from app.batch.paths import folder_names, refuse_folder
from app.batch.receipts import EarlierResults, Receipt, content_of, request_of, settings_of, sizes_in
from app.batch.summary import Row, add_to_summary, read_summary
from model.errors import InputError
from model.workers import Workers, spread

SCRATCH, LOCK = ".unfinished", ".lock"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
PROCESSES_FROM_FILES = 32  # fewer do not repay the processes' start
THREADS = Workers(threads=True)

Refusing = Callable[[Path], AbstractContextManager[None]]
FileJob = Callable[[Path, Path], Mapping[str, object]]
GroupJob = Callable[[Sequence[Path], Path, Refusing], Mapping[str, object] | None]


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
    return _run([[file] for file in files], out, _Alone(job), figures, workers, warn)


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


def run_together(
    files: Sequence[str],
    out: Path,
    take: Callable[[Path], None],
    finish: Callable[[Path], Mapping[str, object]],
    figures: Sequence[str],
) -> bool:
    def job(paths: Sequence[Path], folder: Path, refusing: Refusing) -> Mapping[str, object] | None:
        taken = []
        for path in paths:
            with refusing(path):
                taken.append(take(path))
        return finish(folder) if taken else None

    return run_group(files, out, job, figures)


@dataclass(frozen=True)
class _Alone:
    job: FileJob

    def __call__(self, files: Sequence[Path], folder: Path, refusing: Refusing) -> Mapping[str, object]:
        return self.job(files[0], folder)


@dataclass
class _Outcome:
    folder: Path | None = None  # still in scratch
    figures: Row = field(default_factory=dict)
    errors: dict[Path, str] = field(default_factory=dict)

    @contextmanager
    def refusing(self, *files: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) and error.errno in DISK_FULL:
                raise
            cause = str(error) if isinstance(error, InputError | OSError) else f"it failed with {error!r}"
            self.errors = dict.fromkeys(files, cause) | self.errors


@dataclass(frozen=True)
class _Attempt:
    """A worker's part."""

    job: GroupJob
    scratch: Path

    def __call__(self, task: tuple[str, list[Path]]) -> _Outcome:
        request, files = task
        outcome = _Outcome()
        for file in files:
            with outcome.refusing(file):
                refuse_folder(file)
        if not (usable := [file for file in files if file not in outcome.errors]):
            return outcome
        folder = Path(tempfile.mkdtemp(dir=self.scratch)) / "result"
        folder.mkdir()
        with outcome.refusing(*usable):
            stamps = [_stamp(file) for file in files]
            if (figures := self.job(usable, folder, outcome.refusing)) is not None:
                inputs = [
                    None if file in outcome.errors else _content_since(file, stamp)
                    for file, stamp in zip(files, stamps, strict=True)
                ]
                Receipt(request, inputs, sizes_in(folder), dict(figures)).save(folder)
                outcome.folder, outcome.figures = folder, figures
        return outcome


def _stamp(file: Path) -> tuple[int, int, int] | None:
    if not file.is_file():
        return None
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _content_since(file: Path, stamp: tuple[int, int, int] | None) -> str | None:
    """Read after the job, so that a file which the job refuses by its size is never read."""
    content = content_of(file)
    return content if _stamp(file) == stamp else None


def _run(
    groups: Sequence[Sequence[str]], out: Path, job: GroupJob, figures: Sequence[str], workers: Workers, warn: bool
) -> bool:
    rows: dict[int, list[Row]] = {}  # by group
    try:
        with _claimed(out):
            read_summary(out, figures)
            try:
                with _scratch(out) as scratch:
                    for index, finished in _rows(groups, out, _Attempt(job, workers.located(scratch)), workers):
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
    groups: Sequence[Sequence[str]], out: Path, attempt: _Attempt, workers: Workers
) -> Iterator[tuple[int, list[Row]]]:
    """Each group's index and rows: first of those that an earlier run finished, then of the others as they finish."""
    settings = settings_of(attempt.job)
    requests = [request_of(files, settings) for files in groups]
    with ThreadPoolExecutor() as pool:
        earlier = list(pool.map(EarlierResults(out).find, groups, requests))
    pending = [index for index, cells in enumerate(earlier) if cells is None]
    if done := len(groups) - len(pending):
        print(f"{done:,} of {len(groups):,} already done in {out}", file=sys.stderr)
    yield from ((i, [{"file": file, **cells} for file in groups[i]]) for i, cells in enumerate(earlier) if cells)

    unnamed = iter(folder_names([file for index in pending for file in groups[index]], out))
    names = [[next(unnamed) for _ in groups[index]] for index in pending]
    tasks = [(requests[index], [workers.located(Path(file)) for file in groups[index]]) for index in pending]
    workers = replace(workers, threads=workers.threads or len(tasks) < PROCESSES_FROM_FILES)
    with closing(spread(attempt, tasks, workers, attempt.scratch)) as outcomes:
        for task, outcome in tqdm(outcomes, total=len(tasks), unit="file", disable=None if tasks[1:] else True):
            paths = tasks[task][1]
            if isinstance(outcome, InputError):
                outcome = _Outcome(errors=dict.fromkeys(paths, str(outcome)))
            cells = {}
            if outcome.folder:
                name = next(name for name, path in zip(names[task], paths, strict=True) if path not in outcome.errors)
                outcome.folder.rename(out / name)
                outcome.folder.parent.rmdir()
                cells = {"result": name, **outcome.figures}
            each = ({"error": outcome.errors[path]} if path in outcome.errors else cells for path in paths)
            yield pending[task], [{"file": file, **row} for file, row in zip(groups[pending[task]], each, strict=True)]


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
