import io
import subprocess

import openpyxl
import pytest

from envopt.compiler.build import build, refresh
from envopt.compiler.recipes import RECIPES, parse_recipe
from envopt.compiler.settings import read_settings, write_settings
from envopt.core.advice import ADVICE
from envopt.core.errors import BadInput
from envopt.trajectory.tokens import estimate_tokens
from envopt.workspace.layer import read_config
from tests.compiler.conftest import SHOP, Workspace
from tests.compiler.printing import printed

LEASE = (
    "<h1>Lease</h1><h2>Rent</h2><p>The rent of the mill is 900 euros a month.</p>"
    + "".join(f"<h2>Clause {at}</h2><p>The tenant sweeps yard {at} weekly.</p>" for at in range(90))
    + "<h2>Notice</h2><p>Either side may end the lease with ninety days of notice.</p>"
)
FILES = SHOP | {
    "legal/lease.html": LEASE,
    "legal/notes.eml": "From: a@b.org\nSubject: Keys\n\nThey are under the mat.\n",
    "shop/orders.csv": "order_id,buyer,state\n"
    + "".join(f"ORD-{7000 + at},B-10{at % 6},{'open' if at % 3 else 'paid'}\n" for at in range(300)),
}


@pytest.fixture(scope="module")
def lean(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("lean"), FILES, recipe=None)


def test_the_default_for_tables_has_a_short_guide(lean):
    guide = (lean.root / ".envopt/guide.md").read_text()
    assert lean.built.recipe == "lean"
    assert guide.startswith(ADVICE)
    assert "ws sql" in guide
    assert estimate_tokens(guide) <= 105


def test_the_advice_recipe_is_the_sentence_alone(compiled):
    layer = compiled(recipe="advice").root
    assert sorted(path.name for path in (layer / ".envopt").iterdir()) == ["guide.md", "layer.json"]
    assert (layer / ".envopt/guide.md").read_text().strip() == ADVICE
    assert not read_config(layer).brief
    assert not read_config(layer).build


def test_a_part_can_be_switched_off(compiled):
    root = compiled(FILES, "advice+catalog").root
    assert not read_config(root).brief
    assert not (root / ".envopt/text").exists()
    assert ".envopt/text" not in (root / ".envopt/guide.md").read_text()


def test_a_recipe_s_name_gives_the_recipe_again():
    for recipe in [*RECIPES.values(), parse_recipe("brief=300+advice")]:
        assert parse_recipe(recipe.name) == recipe


@pytest.mark.parametrize("text", ["", "leen", "advice+", "mirror=3", "brief=-1", "brief=1e9"])
def test_an_unknown_recipe_is_refused(text):
    with pytest.raises(BadInput, match="is not a recipe"):
        parse_recipe(text)


def test_a_layer_keeps_its_recipe_until_another_is_named(compiled, tmp_path):
    root, layer = compiled().root, tmp_path / "other"
    build(root, layer, recipe="full")
    (layer / ".envopt/guide.md").write_text("Mine.")
    assert build(root, layer).recipe == "full"
    assert (layer / ".envopt/guide.md").read_text() == "Mine."
    assert "previous-1" in build(root, layer, recipe="lean").notes[0]
    assert (layer / ".envopt/previous-1/guide.md").read_text() == "Mine."
    assert ADVICE in (layer / ".envopt/guide.md").read_text()


def test_the_mirror_follows_its_documents(compiled):
    workspace = compiled(FILES, "lean")
    mirror = workspace.root / ".envopt/text/legal/lease.html.txt"
    assert "900 euros" in subprocess.check_output(["grep", "rent", mirror], text=True)
    workspace.write({"legal/lease.html": LEASE.replace("900", "1950")})
    refresh(workspace.root)
    assert "1950 euros" in mirror.read_text()
    mirror.write_text("")
    assert refresh(workspace.root, check=True).stale
    (workspace.root / "legal/lease.html").unlink()
    refresh(workspace.root)
    assert not mirror.exists()


@pytest.mark.parametrize("prompt", ["ok, go on", "Thanks, that looks right!", "Who wrote Middlemarch?", ""])
def test_talk_and_other_subjects_get_no_brief(lean, prompt):
    assert lean.text("brief", stdin=prompt) == ""


def test_a_brief_quotes_the_row_that_is_named(lean):
    assert "order_id='ORD-7123', buyer='B-103', state='paid'" in lean.text("brief", "Who placed ORD-7123?")


def test_a_brief_has_the_spellings_for_a_query(lean):
    brief = lean.text("brief", "How many orders are in the open state?")
    assert "orders (shop/orders.csv, 300 rows)" in brief
    assert "state {'open'|'paid'}" in brief


def test_a_brief_has_all_of_a_small_table_and_what_its_columns_mean(lean):
    brief = lean.text("brief", "What were the takings for rye loaves?")
    for wanted in ("all 6 rows", "B-105|rye|1|3", "Takings in euros", "Refunds are not netted"):
        assert wanted in brief


def test_a_brief_quotes_the_passage_and_names_the_mirror(lean):
    brief = lean.text("brief", "How much notice ends the lease?")
    assert ".envopt/text/legal/lease.html.txt" in brief
    assert "ninety days" in brief
    assert "sweeps" not in brief


def test_a_brief_says_where_a_table_stands_in_a_workbook_that_is_to_be_edited(compiled):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.title = "Rota"
    for row in [["Baker name", "Shift"], *([f"baker {at}", "night"] for at in range(120))]:
        book.active.append(row)
    book.save(saved)
    workspace = compiled(FILES | {"staff/rota.xlsx": saved.getvalue()}, "lean")
    edit = workspace.text("brief", "In the rota workbook, give each baker the day shift.")
    assert "staff/rota.xlsx (no charts, pictures or macros), cell by cell:\nsheet Rota:\n" in edit
    assert "A1 Baker name | B1 Shift\n" in edit and "[…]\nA121 baker 119 | B121 night" in edit
    assert "A1 Baker name" in workspace.text("brief", "Fill in the gaps of rota.xlsx")
    assert "A1" not in workspace.text("brief", "How many bakers in the rota have the night shift?")


def test_a_prompt_that_names_an_unread_file_gets_no_other_text(compiled):
    workspace = compiled(FILES | {"legal/new lease.pdf": b"%PDF-1.4 cut short"}, "lean")
    assert "Not covered: legal/new lease.pdf" in (workspace.root / ".envopt/guide.md").read_text()
    [line] = workspace.text("brief", "What is the rent in the new lease?").splitlines()
    assert line.startswith("Not covered: legal/new lease.pdf")


def test_a_brief_keeps_to_its_size(compiled):
    workspace = compiled(FILES, "lean")
    for size in (0, 60, 150):
        write_settings(
            workspace.root, read_settings(workspace.root).model_copy(update={"brief_tokens": size})
        )
        brief = workspace.text("brief", "What rent is in the lease, and which buyers have open orders?")
        assert estimate_tokens(brief) <= size
    assert brief


def test_a_brief_quotes_an_unbroken_stretch_of_the_best_page(compiled):
    def page(title, lines):
        return [(72, 60, title, "bold"), *((72, 90 + 14 * at, line) for at, line in enumerate(lines))]

    filler = [
        page(f"Chapter {n}", [f"Yard {n}{at} is swept on weekdays." for at in range(30)]) for n in range(6)
    ]
    rules = ["The oven warranty lasts nine years.", "It is void after a flood.", "Claims go to the maker."]
    workspace = compiled({"manual.pdf": printed(*filler, page("Oven warranty", rules))}, None)
    brief = workspace.text("brief", "How long is the oven warranty in the manual?")
    assert workspace.built.recipe == "documents"
    assert "manual.pdf.txt (extracts of 7 pages)" in brief and "[page 7" in brief
    assert all(rule in brief for rule in rules) and "swept" not in brief
    assert f"p7 {rules[0]}" in (workspace.root / ".envopt/text/manual.pdf.txt").read_text()


def test_the_mirror_of_a_pdf_has_a_sentence_a_line(compiled):
    prose = [
        "The mill was sold in March to Mr. Ash of Ely, who paid the whole price of the",
        "building in cash. Its wheel is driven by the river, and it was mended by a well-",
        "known firm.",
        "Repairs",
        "(1) The roof was laid again after the storm that came in the second week of June",
        "(2) The door was painted",
    ]
    workspace = compiled(
        {"mill.pdf": printed([(72, 90 + 14 * at, line) for at, line in enumerate(prose)])}, None
    )
    assert (workspace.root / ".envopt/text/mill.pdf.txt").read_text().splitlines() == [
        "p1 The mill was sold in March to Mr. Ash of Ely, who paid the whole price of the building in cash.",
        "p1 Its wheel is driven by the river, and it was mended by a well-known firm.",
        *(f"p1 {line}" for line in prose[3:]),
    ]


def test_a_task_that_ends_in_a_file_is_told_how_to_make_it_in_one_call(lean):
    asked = "the open orders of each buyer"
    assert "catalog.db" in lean.text("brief", f"Save {asked} as open.csv")
    assert "catalog.db" not in lean.text("brief", f"Count {asked} in orders.csv")


def test_a_long_series_of_two_column_files_is_one_table(compiled):
    towns = ["Leeds", "York", "Hull", "Bath", "Ely", "Derby", "Truro", "Wells", "Ripon", "Perth"]
    files = {f"rain/{town}.csv": f"month,rain\nMay,{at}\nJune,1\n" for at, town in enumerate(towns)}
    files |= {f"sun/{town}.csv": "month,sun\nMay,2\nJune,1\n" for town in towns[:5]}
    workspace = compiled(files, "lean")
    assert workspace.text("sql", "SELECT sum(rain) n FROM rain").split() == ["n", "55"]
    assert workspace.text("sql", "SELECT sum(sun) n FROM leeds").split() == ["n", "3"]
