"""What `ws read` and its passages show of a long document, and how they say what they leave out."""

import shlex
import subprocess
import sys

import pytest

from tests.compiler.conftest import Workspace
from tests.compiler.printing import printed, rows_at

FILLER = "".join(
    f"Clause {at} is about the equipment of the plant, and its purchase.\n\n" for at in range(500)
)
STEPS = [
    "1. Close the valve of the boiler, and wait until the needle has come to rest.",
    "2. Hold the red button down for as long as it takes for the lamp to go out.",
    "3. Write the time and your name in the book that hangs beside the door.",
]
MANUAL = f"# Manual\n\n## Terms\n\n{FILLER}## Shutdown\n\n" + "\n".join(STEPS) + f"\n\n## Annex\n\n{FILLER}"
STATEMENT = rows_at(
    100,
    (50, 350, 450),
    ("", "2018", "2017"),
    *[(f"Item {name}", "10", "20") for name in "ABCDEF"],
    ("Purchases of plant and equipment", "(1,577)", "(1,373)"),
)
PROSE = [(50, 100 + 24 * at, f"Purchases of plant and equipment rose in week {at}.") for at in range(25)]


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    pages = [[(50, 60, f"Chapter {at}", "bold"), *(STATEMENT if at == 20 else PROSE)] for at in range(1, 31)]
    return Workspace(tmp_path_factory.mktemp("drive"), {"manual.md": MANUAL, "report.pdf": printed(*pages)})


def test_a_step_comes_with_its_whole_list_and_cuts_are_marked(drive):
    shown = drive.text("read", "manual.md", "valve").splitlines()
    at = shown.index(STEPS[0])
    assert shown[at : at + 4] == [*STEPS, "[…]"]
    assert "[…]" in shown[:at]


def test_lines_from_far_apart_are_never_spliced(drive):
    shown = drive.text("read", "manual.md", "317", "144").splitlines()
    clauses = [at for at, line in enumerate(shown) if "Clause 144 " in line or "Clause 317 " in line]
    assert len(clauses) == 4 and all(shown[at + 1] == "[…]" for at in clauses)


@pytest.mark.parametrize("verb", [("read", "report.pdf"), ("find",)])
def test_an_exact_row_label_gives_its_row_under_its_header_and_page(drive, verb):
    shown = drive.text(*verb, "Purchases of plant and equipment")
    assert (
        shown.index("[page 20") < shown.index("2018 | 2017\n") < shown.index("equipment | (1,577) | (1,373)")
    )


def test_pages_and_ranges(drive):
    def chapters(*arguments):
        text = drive.text("read", "report.pdf", *arguments)
        return [int(line.split()[-1]) for line in text.splitlines() if "Chapter" in line]

    assert chapters("--page", "20") == [20]
    assert chapters("--page=2-3,20") == [2, 3, 20]
    assert "(no text on page 31)" in drive.text("read", "report.pdf", "--page", "30-99")


@pytest.mark.parametrize(
    ("name", "pages", "said"),
    [("report.pdf", "31", "is 30"), ("report.pdf", "5-2", "takes a page"), ("manual.md", "1", "no pages")],
)
def test_a_page_that_is_not_there_is_refused(drive, name, pages, said):
    done = drive.run("read", name, "--page", pages)
    assert done.returncode == 2 and said in done.stderr


def test_a_long_document_gives_its_outline(drive):
    assert "page 20: Chapter 20\n" in drive.text("read", "report.pdf")
    outline = drive.text("read", "manual.md")
    assert outline == drive.text("read", "manual.md", "--outline")
    line = outline.split(": Shutdown")[0].split()[-1]
    assert drive.text("read", "manual.md", "--from", line).startswith(f"## Shutdown\n{STEPS[0]}")


@pytest.mark.parametrize("ending", ["| cat", "2>&1 | cat", "> copy; cat copy"])
def test_piped_text_is_whole(drive, tmp_path, ending):
    command = shlex.join([sys.executable, str(drive.root / ".envopt/ws"), "read", "manual.md"])
    done = subprocess.run(f"{command} {ending}", shell=True, capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout == drive.text("read", "manual.md", "--all")
    assert done.stdout.count("Clause 499 ") == 2


@pytest.mark.parametrize("recipe", ["lean", "full"])
def test_a_prompt_about_an_unread_file_gets_no_other_text(compiled, recipe):
    cut = b"%PDF-1.4 cut short"
    files = {"lease.pdf": cut, "scan_invoice_4471.pdf": cut, "invoice_4470.md": "The rent invoice total: 90"}
    workspace = compiled(files | {"prices.csv": "item,rent\nflat,80\nshop,70\n"}, recipe)
    assert "Not covered: lease.pdf" in (workspace.root / ".envopt/guide.md").read_text()
    for verb in ("brief", "find"):
        for prompt in ("What is the rent in the lease?", "What is the total of invoice 4471?"):
            shown = workspace.text(verb, prompt)
            assert shown.startswith("Not covered: ") and "90" not in shown and "80" not in shown
        assert "total: 90" in workspace.text(verb, "What is the total of invoice 4470?")
