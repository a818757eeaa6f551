"""Sheets that are easily misread, and the cells of a workbook, as `ws` shows them."""

import io
import re
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import pytest

from envopt.compiler.readers.registry import read_file
from envopt.core.text import read_text

FILES = Path(__file__).parent / "readers/sheets"
RIGHT = {
    "csv_bracketed_share.csv": "Owners|120|60\nTenants|50|25\nLodgers|30|15\n",
    "csv_inch_marks.tsv": 'A1|"Best buy hose|4\nA2|Plain clamp|5\nA3|Pipe 12"|6\nA4|Tap|7\n',
    "czech.csv": "Jiří Dvořák|Plzeň\nŠárka Růžičková|České Budějovice\n",
    "xlsx_comment_textbox.xlsx": "Comment at Sheet1!B2: Disputed, do not pay",
    "xlsx_hidden_row.xlsx": "hidden\nValve|100|7|0\nScrapped pump|900|8|1\n",
    "xlsx_hidden_sheet.xlsx": "sheet Plan (2) is hidden",
    "xlsx_thousands_points.xlsx": "Omar|7|89.25\nTess|1400|23000.75\n",
}


def test_known_misreads(compiled):
    workspace = compiled({name: (FILES / name).read_bytes() for name in RIGHT})
    said = {name: workspace.text("read", name) for name in RIGHT}
    assert [name for name, right in RIGHT.items() if right not in said[name]] == []
    assert "Text box at Sheet1!D2: All amounts are in thousands" in said["xlsx_comment_textbox.xlsx"]
    assert workspace.json("sql", "SELECT sum(budget) FROM xlsx_hidden_sheet")["rows"] == [[350]]


SAVED_AS = {
    "with a mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CR and no last line end": lambda text: text.strip().replace("\n", "\r").encode(),
    "semicolons": lambda text: re.sub("[,\t]", ";", text).encode(),
    "a title and blank lines": lambda text: f"Figures of May\n\n{text}\n\n".encode(),
    "full-width brackets": lambda text: text.replace("(", "（").replace(")", "）").encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("name", [name for name in RIGHT if name.endswith("sv")])
def test_known_misreads_as_people_save_them(tmp_path, name, form):
    (tmp_path / name).write_bytes(SAVED_AS[form](read_text(FILES / name)))
    assert read_file(tmp_path / name).tables[0].rows == read_file(FILES / name).tables[0].rows


def budget():
    """With a formula filled down, which a spreadsheet saves once."""
    book, data, saved = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.title = "Plan 24"
    for row in (
        ["Item", "Due", "Cost", "Taxed"],
        ["Rye", date(2024, 3, 1), 10, "=ONE"],
        ["Oat", None, 2.5, "=TWO"],
    ):
        book.active.append(row)
    book.active["C4"] = "=SUM(C2:C3)"
    book.active.row_dimensions[3].hidden = True
    book.create_sheet("Logins").append(["Site", "Password"])
    book["Logins"].append(["Bank", "quietotter"])
    book.save(data)
    first = b'<f t="shared" ref="D2:D3" si="0">C2*$C$2+LOG10(C2)&amp;"A1"</f>'
    with zipfile.ZipFile(data) as old, zipfile.ZipFile(saved, "w") as new:
        for name in old.namelist():
            xml = re.sub(rb"<f>ONE</f>.*?</c>", first + b"<v>1010</v></c>", old.read(name))
            new.writestr(name, xml.replace(b"<f>TWO</f>", b'<f t="shared" si="0"/>'))
    return saved.getvalue()


def test_cells_give_addresses_and_formulas(compiled):
    workspace = compiled({"budget.xlsx": budget(), "a.csv": "a,b\n1,2\n"})
    assert workspace.text("read", "budget.xlsx", "--cells").splitlines() == [
        "sheet Plan 24:",
        "A1 Item | B1 Due | C1 Cost | D1 Taxed",
        'A2 Rye | B2 2024-03-01 | C2 10 | D2 =C2*$C$2+LOG10(C2)&"A1" -> 1010',
        'A3 Oat | C3 2.5 | D3 =C3*$C$2+LOG10(C3)&"A1" -> (no result) (hidden)',
        "C4 =SUM(C2:C3) -> (no result)",
        "sheet Logins:",
        "A1 Site | B1 Password",
        "A2 Bank | B2 [secret]",
    ]
    assert workspace.text("read", "budget.xlsx", "--cells", "'plan 24'!a1:b2").splitlines()[1:] == [
        "A1 Item | B1 Due",
        "A2 Rye | B2 2024-03-01",
    ]
    assert (
        "The sheets are: Plan 24, Logins" in workspace.run("read", "budget.xlsx", "--cells", "Plans").stderr
    )
    assert "xlsx and xlsm" in workspace.run("read", "a.csv", "--cells").stderr


@pytest.mark.parametrize(("width", "is_read"), [(1999, True), (2000, False)])
def test_the_widest_table(compiled, width, is_read):
    lines = (",".join(f"{mark}{at}" for at in range(1, width + 1)) for mark in ("c", "", "7"))
    built = compiled({"wide.csv": "\n".join(lines)}).built
    assert [file.reason for file in built.unreadable] == ["a table has more than 1,999 columns"] * (
        not is_read
    )
