"""The benchmark's tasks that end in a file: their checks take right work in any form, and no other."""

import json
import shutil
from collections import Counter
from pathlib import Path

import docx
import openpyxl
import pytest

from benchmarks.tasks import check
from envopt.tasks.files import read_tasks
from envopt.tasks.task import write_files

FOLDER = Path(check.__file__).parent
FILES = [FOLDER / f"{name}-files.tasks.jsonl" for name in ("office", "filings")]
TASKS = {task.id: task for file in FILES for task in read_tasks(file)}


@pytest.fixture
def start(tmp_path, monkeypatch, request):
    """Lays out a task. Gives a function that says what its check finds wrong."""

    def start(name):
        task = TASKS[name]
        for path in task.evidence if name.startswith("office") else ():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(request.getfixturevalue("office") / path, tmp_path / path)
        write_files(task.files, tmp_path)
        monkeypatch.chdir(tmp_path)
        return lambda: check.faults(json.loads(task.check_files[".check/wanted.json"]))

    return start


def solve(name):
    exec("\n".join(TASKS[name].solution.splitlines()[1:-1]), {})


def test_workspaces_kinds_and_splits_are_balanced():
    counts = Counter((*name.split("-")[:2], task.split) for name, task in TASKS.items())
    assert len(counts) == 12
    assert set(counts.values()) == {2}


@pytest.mark.parametrize("name", TASKS)
def test_doing_nothing_fails_and_the_solution_passes(start, name):
    faults = start(name)
    assert faults()
    solve(name)
    assert faults() == []


def test_a_summary_may_round_and_use_a_table_but_not_be_wrong_or_long(start):
    faults = start("filings-summary-two-quarters")

    def write(*cells):
        document = docx.Document()
        for cell, text in zip(document.add_table(1, len(cells)).rows[0].cells, cells, strict=True):
            cell.text = text
        document.save("jnj-briefing.docx")

    rest = ["(4.4)%", "$3.5B", "1.33", "2.35", "25,530", "+6.3%", "5,144 million", "$1.96", "$2.80"]
    write("23,706", *rest)
    assert faults() == []
    for wrong in ("$24 billion", "23.7 million", "23,760"):
        write(wrong, *rest)
        assert faults() == ["fact 1 is missing or wrong"]
    write("23,706", *rest, "more " * 300)
    assert faults() == ["it has 311 words"]


def test_a_table_may_have_a_title_a_total_and_any_order_but_no_other_row(start):
    faults = start("filings-workbook-segments")
    book = openpyxl.Workbook()
    for row in [
        ["Boeing"],
        [None, "Segment", "Revenue 2021 ($m)", "Revenue 2022 ($m)", "Operating Result 2022"],
        [None, "Boeing Capital", 272, 199, 29],
        [None, "BCA", 19493, "25,867", -2370],
        [None, "Defense, Space & Security", 26540, 23162, -3544],
        [None, "Global Services", 16328, 17611, 2727],
        [None, "Total", 62633, 66839, -3158],
        [None, "Source: the 10-K"],
    ]:
        book.active.append(row)
    book.save("boeing-segments.xlsx")
    assert faults() == []
    for cell, value in (("E4", 2370), ("B7", "Eliminations")):
        right, book.active[cell] = book.active[cell].value, value
        book.save("boeing-segments.xlsx")
        assert faults() == ["the table is missing or wrong"]
        book.active[cell] = right


def test_an_edit_must_leave_the_other_cells_alone(start):
    faults = start("filings-edit-typos")
    solve("filings-edit-typos")
    book = openpyxl.load_workbook("bestbuy-balance.xlsx")
    book.active["B4"] = 1
    book.save("bestbuy-balance.xlsx")
    assert faults() == ["Balance has changed where it should not"]
