"""A worker's part of a batch: run the job into a scratch folder, and note what went wrong with which file."""

import errno
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from app.batch.paths import refuse_folder
from app.batch.receipts import Receipt, content_of, sizes_in
from app.batch.summary import Row
from model.errors import InputError

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)

Refusing = Callable[[Path], AbstractContextManager[None]]
FileJob = Callable[[Path, Path], Mapping[str, object]]
GroupJob = Callable[[Sequence[Path], Path, Refusing], Mapping[str, object] | None]


@dataclass(frozen=True)
class Alone:
    job: FileJob

    def __call__(self, files: Sequence[Path], folder: Path, refusing: Refusing) -> Mapping[str, object]:
        return self.job(files[0], folder)


@dataclass
class Outcome:
    folder: Path | None = None  # still in scratch
    figures: Row = field(default_factory=dict)
    errors: dict[Path, str] = field(default_factory=dict)

    @contextmanager
    def refusing(self, *files: Path) -> Iterator[None]:
        """An error costs only these files, unless the disk is full."""
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) and error.errno in DISK_FULL:
                raise
            cause = str(error) if isinstance(error, InputError | OSError) else f"it failed with {error!r}"
            self.errors = dict.fromkeys(files, cause) | self.errors


@dataclass(frozen=True)
class Attempt:
    job: GroupJob
    scratch: Path

    def __call__(self, task: tuple[str, list[Path]]) -> Outcome:
        request, files = task
        outcome = Outcome()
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
