"""Finds the readings in a delimited text file: its separator, its header and which way the wavelengths run."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from app.tables import read_text
from model.errors import InputError

MAX_SAMPLES = 100_000
SEARCHED_LINES = 3000  # enough for a title and a column of wavelengths in steps of 1 nm
SEPARATORS = "\t;,| "
LEADING_COLUMNS = 4  # a column of wavelengths may follow margins and row numbers
MIN_WAVELENGTHS = 6
NEEDED_NM = (450, 650)  # the pigments cannot be told apart in a narrower range

WAVELENGTH = re.compile(r"[^\d.,]{0,24}(\d[.,]\d+e\+?0?[23]|\d{3,4}(?:[.,]\d+)?)\D{0,14}", re.IGNORECASE)
LAB = re.compile(r"(?:cie)?(?:lab)?[\s_]*([lab])[\s_]*(?:\*|star)?(?:[\s_]*[(\[].*[)\]]|[\s_]+d65)?", re.IGNORECASE)
UNIT = re.compile(r"\W*(nm|r|reflectance|wavelength( \(nm\))?|units?)?\W*", re.IGNORECASE)
ID_NAMES = ("id", "sampleid", "samplename", "sample", "dataname", "name", "label", "subject")

Row = tuple[int, list[str]]  # a line's number and its cells


@dataclass(frozen=True)
class Sample:
    name: str
    cells: list[str]  # one per wavelength, or L, a and b
    lines: int | list[int]  # the line of all the cells, or of each

    def place(self, cell: int | None = None) -> str:
        """Where to look in the file, for a message."""
        if isinstance(self.lines, int):
            return f"line {self.lines}"
        return f"column {self.name[:40]!r}" + ("" if cell is None else f", line {self.lines[cell]}")


@dataclass(frozen=True)
class Layout:
    wavelengths_nm: list[float] | None  # None for CIELAB
    samples: Callable[[], Iterator[Sample]]


def find_layout(path: Path) -> Layout:
    text = read_text(path)
    for finder in (_spectra_across, _lab, _spectra_down):
        for separator in SEPARATORS:
            if separator in text and (layout := finder(text, separator)):
                # Counted first and not kept, so that too long a table is refused soon and in little memory.
                if next(islice(layout.samples(), MAX_SAMPLES, None), None):
                    raise InputError(f"the table has more than {MAX_SAMPLES:,} samples: split it")
                return layout
    raise InputError(
        f"found no header with L, a and b, nor wavelengths that cover {NEEDED_NM[0]} to {NEEDED_NM[1]} nm: "
        "start the table with a line such as id,400,410,...,700 or id,L,a,b"
    )


def _rows(text: str, separator: str, strict: bool = True) -> Iterator[Row]:
    """The rows that hold something, with their cells trimmed."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"line {line}: {error}; check its quotation marks") from error


def _first_rows(text: str, separator: str) -> Iterator[Row]:
    return islice(_rows(text, separator, strict=False), SEARCHED_LINES)


def _wavelength(cell: str) -> float | None:
    match = WAVELENGTH.fullmatch(cell)
    return float(match[1].replace(",", ".")) if match else None


def _wavelengths(cells: list[str]) -> dict[int, float]:
    """The wavelength at each position, if the cells hold enough of them to be a spectrum's axis."""
    found = {position: nm for position, cell in enumerate(cells) if (nm := _wavelength(cell))}
    if len(found) < MIN_WAVELENGTHS or min(found.values()) > NEEDED_NM[0] or max(found.values()) < NEEDED_NM[1]:
        return {}
    return found


def _refuse_repeats(wavelengths: dict[int, float]) -> None:
    nm, count = Counter(wavelengths.values()).most_common(1)[0]
    if count > 1:
        raise InputError(f"the wavelength {nm:g} appears {count} times: keep one set, with specular included (SCI)")


def _spectra_across(text: str, separator: str) -> Layout | None:
    for line, header in _first_rows(text, separator):
        if wavelengths := _wavelengths(header):
            _refuse_repeats(wavelengths)
            return Layout(
                list(wavelengths.values()), partial(_row_samples, text, separator, (line, header), list(wavelengths))
            )
    return None


def _lab(text: str, separator: str) -> Layout | None:
    for line, header in _first_rows(text, separator):
        found = [(match[1].lower(), column) for column, cell in enumerate(header) if (match := LAB.fullmatch(cell))]
        columns = dict(found)
        if len(columns) == 3:
            if len(found) > 3:
                raise InputError(f"line {line} has several sets of L, a and b: keep the one for D65, specular included")
            return Layout(
                None, partial(_row_samples, text, separator, (line, header), [columns[name] for name in "lab"])
            )
    return None


def _row_samples(text: str, separator: str, header: Row, columns: list[int]) -> Iterator[Sample]:
    header_line, titles = header
    id_column, last_column = _id_column(titles, columns), max(columns)
    rows = (row for row in _rows(text, separator) if row[0] > header_line and row[1] != titles)
    for number, (line, cells) in enumerate(rows, start=1):
        _refuse_extra_cells((line, cells), len(titles))
        if len(cells) <= last_column and sum(map(bool, cells)) > 1 and not cells[0].startswith("#"):
            raise InputError(f"line {line} has {len(cells)} cells but the header has {len(titles)}: is it cut off?")
        cells += [""] * (len(titles) - len(cells))
        yield Sample(str(number) if id_column is None else cells[id_column], [cells[i] for i in columns], line)


def _refuse_extra_cells(row: Row, width: int) -> None:
    line, cells = row
    if any(cells[width:]):
        raise InputError(
            f"line {line} has {len(cells)} cells where {width} are expected: "
            "put quotation marks around names and numbers that hold the separator, or separate with semicolons"
        )


def _id_column(titles: list[str], value_columns: list[int]) -> int | None:
    """The column with the likeliest name, else the first that holds no readings."""
    names = [re.sub(r"[\W_]", "", title.lower()) for title in titles]
    named = [names.index(name) for name in ID_NAMES if name in names]
    before = [column for column in range(min(value_columns)) if not LAB.fullmatch(titles[column])]
    return next(iter(named + before), None)


def _spectra_down(text: str, separator: str) -> Layout | None:
    """Wavelengths in one of the first columns, or in the last, and a sample in each column beside it."""
    start = [row for row in _first_rows(text, separator) if sum(map(bool, row[1])) > 1]
    last = len(start[len(start) // 2][1]) - 1 if start else 0
    for axis in (*range(min(last, LEADING_COLUMNS)), last):
        column_cells = [_cell(cells, axis) for _, cells in start]
        wavelengths = _wavelengths(column_cells)
        # Row numbers pass for wavelengths too, from 100 on.
        if wavelengths and "99" not in column_cells:
            break
    else:
        return None
    rows = [start[position] for position in wavelengths]
    titles = _titles([cells for _, cells in start[: min(wavelengths)]], len(rows[0][1]))
    if next(islice(_rows(text, separator), SEARCHED_LINES, None), None):
        raise InputError(f"wavelengths run down more than {SEARCHED_LINES} lines: keep those from 380 to 780 nm")
    _refuse_repeats(wavelengths)
    width, lines = len(titles or rows[0][1]), [line for line, _ in rows]
    for row in rows:
        _refuse_extra_cells(row, width)
    columns = range(axis + 1, width) if any(rows[0][1][axis + 1 :]) else range(axis)

    def samples() -> Iterator[Sample]:
        for number, column in enumerate(columns, start=1):
            title, readings = _cell(titles, column), [_cell(cells, column) for _, cells in rows]
            if title or any(readings):
                yield Sample(title or str(number), readings, lines)

    return Layout(list(wavelengths.values()), samples)


def _titles(above: list[list[str]], width: int) -> list[str]:
    """The header among the rows above the readings: the last, unless that gives only units."""
    if len(above) > 1 and len(above[-2]) == width and all(UNIT.fullmatch(cell) for cell in above[-1]):
        return above[-2]
    return above[-1] if above else []


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""
