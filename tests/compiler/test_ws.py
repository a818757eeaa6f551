import pytest

from envopt.compiler.programs.ws.words import tokens
from envopt.compiler.settings import Settings, write_settings


def test_dated_copies_are_one_table_with_a_source(shop):
    tables = {table["name"]: table for table in shop.json("tables")["tables"]}
    assert set(tables) == {"sales", "buyers", "answers", "readings"}
    assert tables["sales"]["columns"] == ["buyer", "kind", "qty", "amt", "source"]
    result = shop.json("sql", "SELECT source, sum(amt) FROM sales GROUP BY 1")
    assert result["rows"] == [["shop/sales-2023.csv", 25.5], ["shop/sales-2024.csv", 16.5]]


@pytest.mark.parametrize(
    ("prompt", "source"),
    [
        ("How many loaves did the bakery sell in 2024?", "shop/sales-2024.csv"),
        ("How many loaves did the bakery sell in 2023?", "shop/sales-2023.csv"),
        ("Where does Cy Roy live?", "shop/buyers.csv"),
        ("What do we pay for a night shift?", "staff/handbook.md"),
    ],
)
def test_find_puts_the_right_source_first(shop, prompt, source):
    assert shop.json("find", prompt)["results"][0]["source"] == source


def test_the_brief_has_definitions_spellings_and_join_keys(shop):
    brief = shop.text("brief", stdin="What were the takings for rye loaves, by town of the buyer?")
    for wanted in ("Takings in euros", "'spelt; dark'", "=buyers.code", "town", "Refunds are not netted"):
        assert wanted in brief


def test_the_brief_has_the_named_row_and_the_codebook_entry(shop):
    assert "code='B-102', name='Cy Roy'" in shop.text("brief", stdin="Which code has Cy Roy?")
    brief = shop.text("brief", stdin="In the poll answers, how many are fond of honey?")
    assert "q2_1..q2_2: How fond are you of each? 1. Marmalade 2. Honey" in brief


def test_no_brief_for_a_prompt_about_nothing_here(shop):
    assert shop.text("brief", stdin='zzyzx "quux" OR NEAR(*') == ""


def test_settings_cap_the_brief_without_a_build(compiled):
    workspace = compiled()
    prompt = "takings for rye loaves by town, and the handbook's rule on aprons"
    assert tokens(workspace.text("brief", prompt)) > 150
    write_settings(workspace.root, Settings(brief_tokens=150))
    assert 0 < tokens(workspace.text("brief", prompt)) <= 150


def test_several_queries_and_quoted_semicolons(shop):
    text = shop.text(
        "sql", "SELECT qty FROM sales WHERE kind = 'spelt; dark'; SELECT 2 AS b;", "-- x\nSELECT 3 c"
    )
    assert text == "qty\n1\n\nb\n2\n\nc\n3\n"


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("SELECT * FROM sale", "Nearest: sales"),
        ("SELECT s.qtty FROM sales s", "Nearest: sales.qty"),
        ("DELETE FROM sales", "read-only"),
        ("ATTACH 'other.db' AS other", "read-only"),
        ("VACUUM INTO 'copy.db'", "read-only"),
    ],
)
def test_errors_say_what_to_do(shop, query, said):
    done = shop.run("sql", query)
    assert done.returncode == 2 and said in done.stdout
    assert not list(shop.root.parent.glob("*.db"))


def test_an_endless_query_is_stopped(shop):
    query = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT max(x) FROM n"
    assert "stopped after 1 s" in shop.text("sql", query, "--seconds", "1")


def test_table_valued_functions_work(shop):
    assert shop.json("sql", "SELECT sum(value) FROM json_each('[1, 2]')")["rows"] == [[3]]
    assert shop.json("sql", "SELECT count(*) FROM pragma_table_info('sales')")["rows"] == [[5]]


def test_what_would_be_quietly_wrong_is_explained(shop):
    assert "It has 'rye'" in shop.text("sql", "SELECT count(*) FROM sales WHERE kind = 'Rye'")
    assert "kind is like '% % %'." in shop.text("sql", "SELECT count(*) FROM sales WHERE kind LIKE '% % %'")
    assert '"amount" is no column' in shop.text("sql", 'SELECT sum("amount") FROM sales')


def test_cut_output_says_how_to_get_the_rest(shop):
    assert "cut: 50 of 300 rows" in shop.text("sql", "SELECT * FROM readings")
    assert len(shop.text("sql", "SELECT * FROM readings", "--all").splitlines()) == 301
    *first, cut = shop.text("read", "handbook.md").splitlines()
    rest = shop.text("read", "handbook.md", "--from", cut.split("--from ")[1].split(",")[0]).splitlines()
    assert first + rest == shop.text("read", "handbook.md", "--all").splitlines()


def test_read_gives_just_what_matches(shop):
    passage = shop.text("read", "staff/handbook.md", "night")
    assert "40% extra" in passage and "Bicycles" not in passage
    assert "B-104" not in shop.text("read", "shop/sales-2023.csv")
    assert "Cy Roy" in shop.text("read", "shop/buyers.csv", "roy")
    assert "Nearest: shop/buyers.csv" in shop.run("read", "shop/buyer.csv").stderr


def test_a_bare_word_gives_its_row_though_a_column_is_called_rowid(compiled):
    workspace = compiled({"pens.csv": "rowid,animal,pen\n50,okapi,north\n1,tapir,south\n7,yak,east\n"})
    assert "rowid=50, animal='okapi', pen='north'" in workspace.text("find", "okapi")
    assert "It has 'tapir'\n" in workspace.text("sql", "SELECT * FROM pens WHERE animal = 'tapirs'")


def test_a_query_on_a_column_that_merged_files_write_differently_is_warned(compiled):
    workspace = compiled({"pay-1.csv": "who,sum\na,$4\nb,$5\n", "pay-2.csv": "who,sum\na,€4\nb,€6\n"})
    assert "differs between the merged files" in workspace.text("sql", "SELECT total(sum) FROM pay")
    assert "warning" not in workspace.text("sql", "SELECT who FROM pay")
