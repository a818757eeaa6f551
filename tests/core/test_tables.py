import csv
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envopt.core.errors import BadInput
from envopt.core.tables import parse_delimited, parse_grids, read_grids

CELLS = st.text("ab ,;|\t\"'\né1.", max_size=6)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    rows=st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_cells_in_any_dialect_read_back_equal(rows, separator, line_end, quoting, encoding):
    rows = [["first", "second", "third"], *rows]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", quoting=quoting).writerows(rows)
    assert parse_grids(text.getvalue().replace("\n", line_end).encode(encoding))[0].rows == rows


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("sep=;\na,b;c\n", [["a,b", "c"]]),
        ('a, b\n1, "x, y"\n', [["a", "b"], ["1", "x, y"]]),
        ('a,b\n1,"say \\"hi\\" now"\n', [["a", "b"], ["1", 'say "hi" now']]),
        ("price\n1,5\n2,25\n", [["price"], ["1,5"], ["2,25"]]),
        ("name\nLee, Ann\nBo\nCy\n", [["name"], ["Lee, Ann"], ["Bo"], ["Cy"]]),
        ("a;b\n1,5;2,5\n3,5;4,5\n", [["a", "b"], ["1,5", "2,5"], ["3,5", "4,5"]]),
    ],
)
def test_dialects(text, rows):
    assert parse_delimited(text).rows == rows


def test_an_unclosed_quote_does_not_swallow_later_rows():
    grid = parse_delimited('a,b\n1,"open\n2,x\n')
    assert grid.rows == [["a", "b"], ["1", '"open'], ["2", "x"]]
    assert "line 2" in grid.warnings[0]


def saved(tmp_path, cells):
    book = openpyxl.Workbook()
    for place, value in cells.items():
        book.active[place] = value
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_cells_keep_their_place_and_whole_numbers_stay_whole(tmp_path):
    [grid] = read_grids(saved(tmp_path, {"B2": 3, "C2": "007"}))
    assert repr(grid.rows) == repr([["", "", ""], ["", 3, "007"]])


def test_cells_that_read_as_empty_are_reported(tmp_path):
    [grid] = read_grids(saved(tmp_path, {"A1": 1, "A2": "=A1*2", "A3": "#N/A"}))
    assert "1 formula with no saved result" in grid.warnings[0]
    assert "1 error cell" in grid.warnings[1]


def test_a_far_away_cell_is_refused_before_it_is_allocated(tmp_path):
    with pytest.raises(BadInput, match="XFD1048576"):
        read_grids(saved(tmp_path, {"A1": 1, "XFD1048576": 2}))
