import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import openpyxl
import pptx
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from envopt import api
from envopt.compiler.catalog.sources import scan
from envopt.compiler.code.index import update_index
from envopt.core.errors import BadInput
from envopt.tasks.evidence import judge_evidence
from envopt.tasks.files import read_tasks
from envopt.tasks.task import Task
from envopt.workspace.selection import Selection

HEAD = "Harbour Works annual report for the shareholders"
PAGES = [
    ["The board met eleven times during the year", "and approved a second dredger"],
    ["Revenue from mooring fees rose to 4,210", "because the northern pier reopened early"],
]


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    deck = pptx.Presentation()
    with PdfPages(folder / "report.pdf") as file:
        for lines in PAGES:
            figure = Figure(figsize=(8, 11))
            for top, line in enumerate([HEAD, *lines]):
                figure.text(0.1, 0.9 - 0.025 * top, line)
            file.savefig(figure)
            deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "\n".join([HEAD, *lines])
    deck.save(folder / "report.pptx")
    return folder


def passed(folder, seen, name="report.pdf", **fields):
    return judge_evidence(Task(id="t", prompt="Why?", evidence=[name], **fields), [folder], seen).passed


@pytest.mark.parametrize("name", ["report.pdf", "report.pptx"])
def test_only_the_named_pages_count(reports, name):
    first, second = ("\n".join([HEAD, *lines]) for lines in PAGES)
    assert passed(reports, first, name)
    assert passed(reports, second, name, pages=[2])
    assert passed(reports, first, name, pages=[2]) is False


def test_lines_that_are_led_by_their_page_are_recognised(reports):
    assert passed(reports, "p2 fees rose to 4,210\np2 because the northern", pages=[2])


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
@pytest.mark.parametrize("flags", [[], ["-layout"]])
def test_the_text_of_pdftotext_is_recognised(reports, flags):
    seen = subprocess.check_output(["pdftotext", *flags, "-f", "2", reports / "report.pdf", "-"], text=True)
    assert passed(reports, seen, pages=[2])


def test_many_threads_judge_pdfs_at_once(reports, tmp_path):
    names = [shutil.copy(reports / "report.pdf", tmp_path / f"{number}.pdf").name for number in range(4)]
    with ThreadPoolExecutor(len(names)) as threads:
        assert all(threads.map(lambda name: passed(tmp_path, PAGES[0][0], name), names))


@pytest.fixture
def crashing(tmp_path, monkeypatch):
    """Makes a library crash, as a fault in native code does, in every process that is started."""

    def spoil(library):
        (tmp_path / "site").mkdir()
        (tmp_path / "site" / f"{library}.py").write_text("import os\nos.kill(os.getpid(), 11)\n")
        monkeypatch.setattr(sys, "path", [str(tmp_path / "site"), *sys.path])

    return spoil


def test_a_run_outlives_a_pdf_reader_that_dies(reports, tmp_path, crashing):
    tasks = tmp_path / "tasks.jsonl"
    tasks.write_text(json.dumps({"prompt": "What does the report say?", "evidence": ["report.pdf"]}))
    crashing("pypdfium2")
    (rollout,) = api.evaluate(reports, tasks, out=tmp_path / "run").rollouts
    assert (rollout.status, rollout.passed) == ("done", None)


@pytest.mark.parametrize("name", ["tasks.xlsx", "renamed.csv"])
def test_a_task_file_whose_reader_dies_is_bad_input(tmp_path, crashing, name):
    openpyxl.Workbook().save(tmp_path / name)
    crashing("python_calamine")
    with pytest.raises(BadInput, match="its reader crashed"):
        read_tasks(tmp_path / name)


def test_a_build_outlives_a_code_parser_that_dies(tmp_path, crashing):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/main.go").write_text("package main\nfunc Launch() {}\n")
    (tmp_path / "project/tides.py").write_text("def high_tide():\n    return 7\n")
    crashing("tree_sitter_go")
    sources = scan(tmp_path / "project", Selection())
    update_index(sources, tmp_path / "index", tmp_path / "index")
    with closing(sqlite3.connect(tmp_path / "index")) as index:
        assert index.execute("SELECT path FROM files WHERE text NOTNULL").fetchall() == [("tides.py",)]


@pytest.mark.parametrize(
    ("given", "pages"),
    [(4, (4,)), ([3, "5"], (3, 5)), ("3, 7-9", (3, 7, 8, 9)), ("[1, 2]", (1, 2)), ([], ())],
)
def test_pages_as_people_write_them(tmp_path, given, pages):
    (tmp_path / "tasks.json").write_text(json.dumps({"prompt": "Why?", "pages": given}))
    assert read_tasks(tmp_path / "tasks.json")[0].pages == pages


@pytest.mark.parametrize("given", [0, "iv", -3, 2.5])
def test_what_is_no_page_is_refused(tmp_path, given):
    (tmp_path / "tasks.json").write_text(json.dumps({"prompt": "Why?", "pages": given}))
    with pytest.raises(BadInput, match="pages"):
        read_tasks(tmp_path / "tasks.json")
