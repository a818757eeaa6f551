import csv
import io
import json
import re
from datetime import date

import openpyxl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from envopt.compiler.content import Unreadable
from envopt.compiler.readers.registry import read_file
from envopt.compiler.shaping.lines import cell_text
from envopt.compiler.shaping.values import MISSING, is_value, number_in
from envopt.core.tables import read_grids

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

HEADER = ["code", "name", "day", "amount", "count"]
PROOF = ("001", "Zoë Müller für Café Schäfer", date(2024, 1, 31), 1234.5, 1)
"""A row that shows the file's conventions; without one, some tables are truly ambiguous."""
ROWS = st.lists(
    st.tuples(
        st.from_regex(r"[0-9]{3}", fullmatch=True),
        st.from_regex(r"[A-C][a-c,;|\"' ]{0,8}[a-c]", fullmatch=True),
        st.dates(date(1900, 3, 1), date(2100, 1, 1)),
        st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
        st.none() | st.integers(-(10**7), 10**7),
    ),
    max_size=8,
).map(lambda rows: [PROOF, *rows])
TITLES = st.sampled_from([[], [["Stock list"]], [["Stock list"], ["Second draft"], []]])


def stored(rows):
    return [(code, name, day.isoformat(), amount, count) for code, name, day, amount, count in rows]


@seeded
@given(
    rows=ROWS,
    titles=TITLES,
    dialect=st.fixed_dictionaries(
        {
            "delimiter": st.sampled_from(",;\t|"),
            "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        }
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252", "mac_roman"]),
    marks=st.sampled_from([("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), (" ", ",")]),
    forms=st.tuples(
        st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]),
        st.sampled_from(["{}", "${}", "{} EUR", "{}%"]),
    ),
)
def test_a_table_in_any_dialect_reads_back_equal(read, rows, titles, dialect, encoding, marks, forms):
    # Two accents are too few to tell the encoding, and chardet then goes by the line ends of an old Mac.
    is_mac = dialect["lineterminator"] == "\r"
    assume(encoding != ("cp1252" if is_mac else "mac_roman"))
    local = str.maketrans({",": marks[0], ".": marks[1]})
    text = io.StringIO()
    writer = csv.writer(text, **dialect)
    writer.writerows([*titles, HEADER])
    for code, name, day, amount, count in rows:
        written = forms[1].format(f"{amount:,.2f}".translate(local))
        whole = "" if count is None else f"{count:,}".translate(local)
        writer.writerow([code, name, day.strftime(forms[0]), written, whole])
    [table] = read("t.csv", text.getvalue().encode(encoding)).tables
    assert ([column.name for column in table.columns], table.rows) == (HEADER, stored(rows))


def test_utf_16_without_its_mark_is_read_or_the_cause_is_named(read):
    words = "name,town\nZoë Müller,Köln\nAnna Berg,Malmö\n"
    assert read("t.csv", words.encode("utf-16-le")).tables[0].rows[0] == ("Zoë Müller", "Köln")
    figures = "day\tamount\n" + "17.01.1913\t-65,580.37\n" * 5
    with pytest.raises(Unreadable, match="UTF-16 text may need a byte order mark"):
        read("t.csv", figures.encode("utf-16-le"))


@settings(seeded, max_examples=25)
@given(rows=ROWS, titles=TITLES)
def test_a_table_in_a_workbook_or_json_reads_back_equal(read, rows, titles):
    book = openpyxl.Workbook()
    for row in [*titles, HEADER, *rows]:
        book.active.append(row)
    assert read("t.xlsx", book.save).tables[0].rows == stored(rows)
    objects = [dict(zip(HEADER, row, strict=True)) for row in stored(rows)]
    assert read("t.json", json.dumps(objects)).tables[0].rows == stored(rows)


def everything(content):
    """All the words, and all the numbers, anywhere in a content."""
    cells = {cell for table in content.tables for row in table.rows for cell in row}
    texts = [cell for cell in cells if isinstance(cell, str)] + [passage.text for passage in content.passages]
    for table in content.tables:
        texts += [table.title, *table.notes, *table.warnings]
        texts += [f"{column.header} {column.note}" for column in table.columns]
    return words(" ".join(texts)), cells


def words(text):
    return set(re.findall(r"\w+", text.replace("\u200b", "")))


def lost_cells(grids, content):
    known, cells = everything(content)
    lost = []
    for text in {cell_text(cell).strip() for grid in grids for row in grid.rows for cell in row}:
        if words(text) <= known or text.lower() in MISSING | {"true", "false"}:
            continue
        is_date = is_value(text) and number_in(text) is None
        if not is_date and number_in(text) not in cells:
            lost.append(text)
    return lost


@settings(seeded, max_examples=400)
@given(st.lists(st.lists(st.sampled_from("...wwnnT"), max_size=6), max_size=14))
def test_no_cell_of_any_layout_is_lost(read, tmp_path_factory, layout):
    forms = {".": "", "w": "word{}", "n": "{}.5", "T": "Total"}
    rows = [
        [forms[kind].format(100 + 10 * y + x) for x, kind in enumerate(row)] for y, row in enumerate(layout)
    ]
    path = tmp_path_factory.mktemp("layout") / "t.tsv"
    path.write_text("".join("\t".join(row) + "\n" for row in rows))
    assert lost_cells(read_grids(path), read("t.tsv", path.read_bytes())) == []


def test_no_cell_of_the_real_sheets_is_lost(newsroom):
    """Large delimited files are plain tables, and would take most of the time."""
    paths = [
        *newsroom.rglob("*.xlsx"),
        *(p for p in newsroom.rglob("*.?sv") if 200 < p.stat().st_size < 60_000),
    ]
    assert len(paths) > 300
    for path in paths:
        assert lost_cells(read_grids(path), read_file(path)) == [], path


KEYS = st.sampled_from(["id", "a", "a.b", "A", "", "position", "value", "order", "10", "11", "2024-01-01"])
DOCUMENTS = st.recursive(
    st.none() | st.integers(1000, 9999) | st.from_regex(r"leaf[a-z]{3}", fullmatch=True),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=25,
)


@settings(seeded, max_examples=200)
@given(DOCUMENTS)
def test_no_value_of_any_json_is_lost(read, document):
    text = json.dumps(document)
    known, cells = everything(read("t.json", text))
    assert set(re.findall(r"leaf\w+|\b\d{4}\b(?!-)", text)) <= known | {str(cell) for cell in cells}


SAMPLES = {
    "t.csv": 'Title\n\na;b;c\n;x;y\n1,5;"p;q";01.02.2024\nTotal;;\n',
    "t.json": '{"k1": {"a": [1, {"b": null}], "c": "\\ud800"}, "openapi": "3", "paths": {"/": {"get": {}}}}',
    "t.jsonl": '{"a": [1, {"b": null}], "c": "\\ud800"}\n{"a": 1e999}\n',
    "t.md": "---\na: b\n---\n# H\n\na|b\n-|-\n1|2\n\nS\n===\n",
    "t.html": "<h1>H</h1><table><tr><td colspan=2 rowspan=3>a<td>b<tr><td>1</table><pre>x</pre>",
    "t.mbox": "From x\nFrom: =?utf-8?q?=C3=A9?= <a@b.c>\nDate: 1 Jan 2024 10:00 +0100\nSubject: s\n\nbody\n",
    "t.txt": "a\tb\n1\t2\n3\t4\n",
}


@settings(seeded, max_examples=500)
@given(
    name=st.sampled_from(list(SAMPLES)),
    edits=st.lists(st.tuples(st.integers(0, 100), st.integers(0, 5), st.binary(max_size=3)), max_size=4),
)
def test_a_damaged_file_is_read_or_refused_for_a_known_reason(read, name, edits):
    data = SAMPLES[name].encode()
    for at, length, inserted in edits:
        data = data[:at] + inserted + data[at + length :]
    try:
        read(name, data)
    except Unreadable as error:
        assert "damaged or unsupported" not in str(error), "a parser of ours raised"
