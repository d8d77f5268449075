"""The one CSV writer. Its files open in a spreadsheet as UTF-8, and text in them never runs as a formula."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from model.files import replacing

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
PLAIN_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def write_table(path: Path | str, rows: Iterable[Mapping[str, object]], columns: Sequence[str]) -> None:
    """Writes the named columns of each row, whole or not at all. Missing values and None become empty cells."""
    # File names that are not valid Unicode must not stop a summary from being written.
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8-sig", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, columns))
        writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)


def _inert(value: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would run."""
    text = str(value) if isinstance(value, Path) else value
    if isinstance(text, str) and text.lstrip(" \n").startswith(FORMULA_STARTS) and not PLAIN_NUMBER.fullmatch(text):
        return f"'{text}"
    return value
