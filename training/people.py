"""Which photos a folder holds, whom they show, and which of those people are kept for testing."""

import csv
import zlib
from dataclasses import dataclass
from pathlib import Path

from model.errors import InputError
from model.photo import PHOTO_SUFFIXES

TEST_ONE_IN = 5


@dataclass(frozen=True)
class PersonPhoto:
    path: Path
    person: str


def photos_in(folder: Path) -> list[PersonPhoto]:
    """Every photo below a folder, in a fixed order.

    A `labels.csv` with the columns `file` and `person_id` says who is in the photos below it; those that it does not
    list are left out. Any other photo counts as a person of its own.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    people: dict[Path, str] = {}
    tables = sorted(folder.rglob("labels.csv"))
    for table in tables:
        with table.open(newline="", encoding="utf-8-sig") as file:
            rows = csv.DictReader(file)
            if not {"file", "person_id"} <= set(rows.fieldnames or ()):
                raise InputError(f"{table} needs the comma-separated columns file and person_id")
            people |= {table.parent / row["file"]: f"{table.parent.name}/{row['person_id']}" for row in rows}
    labelled = {table.parent for table in tables}
    for path in folder.rglob("*"):
        if path.suffix.lower() in PHOTO_SUFFIXES and labelled.isdisjoint(path.parents):
            people[path] = path.name
    return [PersonPhoto(path, person) for path, person in sorted(people.items())]


def is_test(person: str) -> bool:
    """One person in five, by name alone, so that adding photos moves nobody across."""
    return zlib.crc32(person.encode()) % TEST_ONE_IN == 0
