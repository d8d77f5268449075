"""Which files a batch reads, and what their results are called."""

import os
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from pathlib import Path

from app.batch.summary import SUMMARY
from model.errors import InputError

MAX_NAME_BYTES = 200


def files_in(paths: Sequence[str], suffixes: Collection[str]) -> list[str]:
    """Files as they were given, and for a folder those below it, leaving out hidden files and earlier results."""
    files = []
    for given in paths:
        if not Path(given).is_dir():
            files.append(given)
            continue
        files += [str(path) for path in _walk(Path(given), suffixes)] or [given]
    return files


def _walk(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    if not _can_open(folder):
        yield folder  # to be refused by name, like a bad file
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            if path.suffix.lower() in suffixes:
                yield path
        elif not path.is_symlink() and not (_can_open(path) and _is_result(path)):
            yield from _walk(path, suffixes)


def _can_open(folder: Path) -> bool:
    return os.access(folder, os.R_OK | os.X_OK)


def _is_result(folder: Path) -> bool:
    return (folder / "report.json").exists() and (folder / "overview.png").exists()


def refuse_folder(path: Path) -> None:
    """`files_in` lists a folder only if it found nothing in it."""
    if path.is_dir():
        raise InputError("the folder holds no photos" if _can_open(path) else "the folder may not be read")


def folder_names(files: Sequence[str], out: Path) -> list[str]:
    """A name for each file's result that no other has, nor anything already in `out`, whatever the letters' case."""
    taken = {path.name.casefold() for path in out.iterdir()} | {SUMMARY}
    numbers: dict[str, Iterator[int]] = {}
    names = []
    for file in files:
        stem = Path(file).stem.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore")
        # These first characters would hide the folder, or need escaping in the summary.
        name = stem = stem.lstrip(".=+-@ \t\r\n").rstrip(". ") or "photo"
        while name.casefold() in taken:
            name = f"{stem}-{next(numbers.setdefault(stem.casefold(), count(2)))}"
        taken.add(name.casefold())
        names.append(name)
    return names
