"""The files that a result can be downloaded as."""

import shutil
from pathlib import Path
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


def write_edited(library: Library, row: Result, change: Edit, path: Path) -> None:
    edit(*library.full_size(row), change, library.model).save(path)


def write_maps(library: Library, row: Result, maps: MapsFormat, path: Path) -> None:
    """A decomposition's folder as a zip file, uncompressed because the maps barely shrink."""
    photo, result = library.full_size(row)
    folder = path.with_suffix("")
    save_result(result, photo, folder, maps=maps == "npz", export=None if maps == "npz" else maps)
    with ZipFile(path, "w") as archive:
        for file in sorted(folder.iterdir()):
            archive.write(file, file.name)
    shutil.rmtree(folder)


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
        {"file": row.name, "created_utc": row.created.isoformat(" ", "seconds"), **row.summary["figures"]}
        for row in library.store.results.newest(visitor.id)
    )
    write_table(path, rows, ("file", "created_utc", *FIGURES))
