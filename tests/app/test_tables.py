import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.tables import write_table


def read(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def test_formulas_become_text_while_numbers_and_paths_stay(tmp_path):
    cells = ["=1+1", "@SUM(A1)", " +A1", "-2+3", -2.5, "-31.2", "photos/Zoë, 1.jpg", None]
    write_table(tmp_path / "t.csv", [{"cell": cell, "other": 0} for cell in cells], ["cell"])
    written = [row[0] for row in read(tmp_path / "t.csv")]
    assert written == ["cell", "'=1+1", "'@SUM(A1)", "' +A1", "'-2+3", "-2.5", "-31.2", "photos/Zoë, 1.jpg", ""]
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbf")


@given(text=st.text())
def test_any_text_survives_in_one_cell(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(path, [{"a": text, "b": 1}], ["a", "b"])
    assert read(path)[1:] in ([[text, "1"]], [[f"'{text}", "1"]])
    assert not read(path)[1][0].startswith(("=", "@"))


def test_a_failure_leaves_the_old_table(tmp_path):
    write_table(tmp_path / "t.csv", [{"a": 1}], ["a"])
    with pytest.raises(ZeroDivisionError):
        write_table(tmp_path / "t.csv", ({"a": 2 / n} for n in (1, 0)), ["a"])
    assert read(tmp_path / "t.csv") == [["a"], ["1"]]
    assert len(list(tmp_path.iterdir())) == 1
