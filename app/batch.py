"""Run one job on many files: find them, give each a folder of its own, and sum them up in a table."""

import csv
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import cv2
from tqdm import tqdm

from app.tables import write_table
from model.errors import InputError

SUMMARY = "summary.csv"
MAX_WORKERS = 8  # each holds a photo and its maps
MAX_NAME_BYTES = 200

Row = dict[str, object]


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


def _earlier_rows(summary: Path) -> list[dict[str, str]]:
    if not summary.exists():
        return []
    with summary.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        return list(csv.DictReader(file))


def run_batch(
    files: Sequence[str], out: Path, job: Callable[[Path, Path], Mapping[str, object]], figures: Sequence[str]
) -> bool:
    """Call `job(file, folder)` for each file, on every core, and add them to the summary. True if none was refused."""
    out.mkdir(parents=True, exist_ok=True)

    def attempt(file: str, name: str) -> Row:
        return _attempt(file, lambda path: {"result": name, **job(path, out / name)})

    with _summary(out, figures) as rows:
        pool = ThreadPoolExecutor(min(MAX_WORKERS, cv2.getNumberOfCPUs()))
        try:
            done = pool.map(attempt, files, folder_names(files, out))
            for row in tqdm(done, total=len(files), unit="file", disable=None):
                rows.append(row)
        finally:
            pool.shutdown(cancel_futures=True)
    return not any("error" in row for row in rows)


def run_together(
    files: Sequence[str],
    out: Path,
    take: Callable[[Path], None],
    finish: Callable[[Path], Mapping[str, object]],
    figures: Sequence[str],
) -> bool:
    """Call `take(file)` for each file, then `finish(folder)` for the one result that those not refused share."""
    out.mkdir(parents=True, exist_ok=True)
    with _summary(out, figures) as rows:
        outcomes = [_attempt(file, take) for file in files]
        shared: Row = {}
        if taken := [file for file, row in zip(files, outcomes, strict=True) if "error" not in row]:
            (name,) = folder_names(taken[:1], out)
            shared = _attempt(", ".join(taken), lambda _: {"result": name, **finish(out / name)}, is_file=False)
        rows += [row if "error" in row else shared | row for row in outcomes]
    return not any("error" in row for row in rows)


def _attempt(file: str, job: Callable[[Path], Mapping[str, object] | None], is_file: bool = True) -> Row:
    try:
        if is_file and Path(file).is_dir():
            raise InputError("the folder holds no photos" if _can_open(Path(file)) else "the folder may not be read")
        return {"file": file, **(job(Path(file)) or {})}
    except (InputError, OSError) as error:
        tqdm.write(f"{file}: {error}", sys.stderr)
        return {"file": file, "error": str(error)}


@contextmanager
def _summary(out: Path, figures: Sequence[str]) -> Iterator[list[Row]]:
    """A list whose rows join the summary at the end, even of a run that is interrupted."""
    earlier = _earlier_rows(out / SUMMARY)
    rows: list[Row] = []
    try:
        yield rows
    finally:
        redone = {row["file"] for row in rows}
        kept = [row for row in earlier if row.get("file") not in redone]
        columns = dict.fromkeys(["file", "result", "error", *figures, *(kept[0] if kept else ())])
        write_table(out / SUMMARY, [*kept, *rows], list(columns))
