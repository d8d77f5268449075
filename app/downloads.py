"""The files that a result can be downloaded as."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal
from zipfile import ZipFile

from app.library import Library
from app.tables import write_table
from app.visitors import Visitor
from db.tables import Result
from model.edit import Edit, edit
from model.report import FIGURES, spectra_rows
from model.result_files import save_result

MapsFormat = Literal["npz", "png16", "tiff"]
RESULT_FILES = ("maps.npz", "overview.png", "report.json")


def write_edited(library: Library, row: Result, change: Edit, path: Path) -> None:
    edit(*library.full_size(row), change, library.model).save(path)


def write_maps(library: Library, row: Result, maps: MapsFormat, path: Path) -> None:
    """A decomposition's folder as a zip file, uncompressed because the maps barely shrink."""
    if maps == "npz":
        _zip([library.folder(row) / name for name in RESULT_FILES], path)
        return
    photo, result = library.full_size(row)
    with TemporaryDirectory(dir=path.parent) as folder:
        save_result(result, photo, Path(folder), maps=False, export=maps)
        _zip(sorted(Path(folder).iterdir()), path)


def _zip(files: list[Path], path: Path) -> None:
    with ZipFile(path, "w") as archive:
        for file in files:
            archive.write(file, file.name)


def write_spectra(report: dict[str, Any], path: Path) -> None:
    rows = spectra_rows(report)
    write_table(path, rows, list(rows[0]))


def write_regions(report: dict[str, Any], path: Path) -> None:
    rows = [
        {"region": name, **reading}
        | dict(zip(("ita_low", "ita_high", "L", "a", "b"), reading["ita_interval"] + reading["lab"], strict=True))
        for name, reading in {"skin": report["skin"], **report["regions"]}.items()
    ]
    write_table(path, rows, ("region", "pixels", "ita", "ita_low", "ita_high", "melanin", "haemoglobin", "L", "a", "b"))


def write_history(library: Library, visitor: Visitor, path: Path) -> None:
    rows = (
        {"file": name, "created_utc": created.isoformat(" ", "seconds"), **summary["figures"]}
        for name, summary, created in library.store.results.summaries(visitor.id)
    )
    write_table(path, rows, ("file", "created_utc", *FIGURES))
