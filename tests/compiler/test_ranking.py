"""Which file and page `ws find` puts first, and how sure it is."""

import os

import pytest

from envopt.compiler.build import refresh
from envopt.compiler.programs.ws.search.languages import FUNCTION_WORDS, language_of
from envopt.compiler.programs.ws.words import stem
from tests.compiler.conftest import Workspace
from tests.compiler.printing import printed, rows_at


def report(firm, year):
    prose = [
        [f"{firm} annual report {year}", "To the owners of the company"],
        ["Our inventories of rope are discussed below.", "The balance of risk is shown on another sheet."],
        ["The harbour was dredged in the spring.", "A second crane was leased."],
    ]
    pages = [rows_at(700, [72], *([line] for line in lines)) for lines in prose]
    rows = [["Balance sheet", str(year), str(year - 1)], ["Cash", "10", "12"], ["Inventories", "31", "28"]]
    return printed(*pages, rows_at(700, [72, 300, 400], *rows, ["Buildings", "70", "75"]))


def by_year(years):
    return "year,tonnes\n" + "".join(f"{year},{year % 7}\n" for year in years)


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    files = {
        f"{firm.upper().replace(' ', '_')}_{year}.pdf": report(firm, year)
        for firm in ("Holt and Ames", "Bluewater")
        for year in (2021, 2023)
    }
    files["catch/old.csv"] = "landed,kilos\n1990-03-01,4\n1999-05-02,6\n"
    files["catch/recent.csv"] = "day,kilos\n2000-03-01,4\n2019-05-02,6\n"
    files["cargo/cargo types.csv"] = by_year([2020])
    files["cargo/all cargo types by berth and quarter.csv"] = by_year([2020]).replace("tonnes", "load")
    return Workspace(tmp_path_factory.mktemp("port"), files)


def first(workspace, prompt):
    best = workspace.json("find", prompt)["results"][0]
    return best["source"], best["page"]


@pytest.mark.parametrize(
    ("prompt", "source", "page"),
    [
        ("What were Bluewater's inventories in FY2023? Use the balance sheet.", "BLUEWATER_2023.pdf", 4),
        ("Blue Water inventories, FY21, from the balance sheet", "BLUEWATER_2021.pdf", 4),
        ("Did Bluewater's cash fall between 2021 and 2023?", "BLUEWATER_2023.pdf", 4),
        ("How many cranes did H&A lease in 2021?", "HOLT_AND_AMES_2021.pdf", 3),
        ("What was the catch in kilos in 1995?", "catch/old.csv", None),
        ("What was the catch in kilos in 2005?", "catch/recent.csv", None),
        ("Which cargo types were there?", "cargo/cargo types.csv", None),
    ],
)
def test_names_years_and_titles_pick_the_file_and_the_page(port, prompt, source, page):
    assert first(port, prompt) == (source, page)


def test_it_is_surer_where_the_prompt_singles_a_file_out(port):
    vague, exact = (
        port.json("find", prompt)["sureness"]
        for prompt in ("harbour dredged", "Bluewater harbour dredged 2021")
    )
    assert vague < 0.3 and exact > 0.6
    assert port.json("find", "zeppelin")["sureness"] == 0


PROSE = {
    "german": ("Die Rechnungen werden von der Buchhaltung mit den Belegen geprüft.", "Wo ist die Rechnung?"),
    "french": ("Les chevaux sont dans les écuries et la porte est fermée.", "Où est le cheval ?"),
    "portuguese": ("As informações dos clientes são guardadas em uma pasta.", "informação"),
    "russian": ("Все договоры хранятся на складе, как это было при переезде для отчёта.", "договорами"),
}


@pytest.mark.parametrize("language", PROSE)
def test_a_language_that_arrives_later_is_stemmed_and_only_its_stemmer_is_added(compiled, language):
    text, prompt = PROSE[language]
    workspace = compiled({"a.md": "The keys of the van are kept in a drawer that is locked."})
    workspace.write({"b.md": text})
    refresh(workspace.root)
    assert first(workspace, prompt) == ("b.md", None)
    assert text in workspace.text("read", "b.md", prompt)
    assert first(workspace, "locking") == ("a.md", None)
    carried = {name for name in os.listdir(workspace.root / ".envopt/snowballstemmer") if "_stemmer" in name}
    assert carried == {"english_stemmer.py", f"{language}_stemmer.py"}


def test_a_table_is_taken_to_be_in_the_language_of_the_documents(compiled):
    workspace = compiled({"a.md": PROSE["german"][0], "lager.csv": "teil,zahl\nZahnräder,4\nBücher,2\n"})
    assert first(workspace, "Wie viele sind es von dem Buch?") == ("lager.csv", None)


def test_every_language_has_its_stemmer_and_names_are_no_language():
    assert all(stem("abcde", language) for language in FUNCTION_WORDS)
    assert (
        language_of("Ana de Silva, Jan van Dam, Los Angeles, La Paz, New York, Rio Grande, Cape Town") == ""
    )
