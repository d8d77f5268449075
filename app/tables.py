"""CSV files. Those written here open in a spreadsheet as UTF-8, and text in them never runs as a formula."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import charset_normalizer

from model.errors import InputError
from model.files import replacing

MAX_BYTES = 100_000_000
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# Where the decimal mark is a comma, a spreadsheet starts a new cell at each semicolon.
FORMULA_AFTER_SEMICOLON = re.compile(r'(?<=;)(?=[\s"]*[=+\-@])')
PLAIN_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def read_text(path: Path) -> str:
    """A table's text, in whichever encoding a spreadsheet saved it."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"the file is larger than {MAX_BYTES // 10**6} MB: split it")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError("this is a workbook or an archive: save the sheet as CSV")
    decoded = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    text = max(decoded, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if text is None:
        raise InputError("the file is not text in UTF-8, UTF-16 or Windows-1252: save it as CSV UTF-8")
    if not str(text).strip():
        raise InputError("the file is empty")
    return str(text)


def write_table(path: Path | str, rows: Iterable[Mapping[str, object]], columns: Sequence[str]) -> None:
    """Writes the named columns of each row, whole or not at all. Missing values and None become empty cells."""
    # File names that are not valid Unicode must not stop a summary from being written.
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8-sig", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(map(inert, columns))
        writer.writerows([inert(row.get(column)) for column in columns] for row in rows)


def inert(value: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would run."""
    text = str(value) if isinstance(value, Path) else value
    if not isinstance(text, str) or PLAIN_NUMBER.fullmatch(text):
        return value
    text = FORMULA_AFTER_SEMICOLON.sub("'", text)
    return f"'{text}" if text.lstrip(" \n").startswith(FORMULA_STARTS) else text
