import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from envopt.compiler.content import Unreadable
from tests.compiler.printing import printed, rows_at

CELLS = [["Plan", "Monthly fee"], ["Small one", "$5"], ["Large", "$1,200.50"]]
ROWS = [("Small one", 5), ("Large", 1200.5)]
LEFTS = (72, 300, 380, 460)


def text_of(content):
    return "\n".join(passage.text for passage in content.passages)


def pdf(*pages):
    """Each page is drawn a column at a time, which is what tears rows apart in plain extraction."""

    def save(path):
        with PdfPages(path) as file:
            for rows in pages:
                figure = Figure(figsize=(8, 11))
                for left, cells in enumerate(zip(*rows, strict=True)):
                    for top, text in enumerate(cells):
                        figure.text(0.1 + 0.4 * left, 0.9 - 0.025 * top, text, parse_math=False)
                file.savefig(figure)

    return save


def test_a_pdf_table_keeps_its_rows_together_across_pages(read):
    content = read("t.pdf", pdf(CELLS, CELLS, []))
    [table] = content.tables
    assert (table.rows, table.location) == (ROWS * 2, "pages 1-2")
    assert "Large | $1,200.50" in content.passages[0].text
    assert not content.notes


def test_a_list_in_a_pdf_is_no_table(read):
    content = read("t.pdf", pdf([["1.", "Wash"], ["2.", "Dry"], ["3.", "Fold"]]))
    assert not content.tables
    assert "Fold" in content.passages[0].text


def test_a_pdf_with_no_text_is_called_blank(read):
    with pytest.raises(Unreadable, match="blank"):
        read("t.pdf", pdf([]))


def test_pdf_rows_with_wrapped_cells_under_a_centred_header(read):
    def save(path):
        figure = Figure(figsize=(8, 11))
        rows = [("Item", "Qty", "Cost"), ("Hay", "1", "5"), ("Pellets\nin sacks", "2", "6")]
        for top, row in enumerate([*rows, ("Fish,\nfrozen\nwhole", "3", "7"), ("Oats", "4", "8")]):
            for left, text in zip((0.1 if top else 0.15, 0.5, 0.7), row, strict=True):
                figure.text(left, 0.9 - (0, 0.03, 0.07, 0.13, 0.18)[top], text, va="center")
        figure.savefig(path)

    assert [table.rows for table in read("t.pdf", save).tables] == [
        [("Hay", 1, 5), ("Pellets in sacks", 2, 6), ("Fish, frozen whole", 3, 7), ("Oats", 4, 8)]
    ]


def test_a_statement_keeps_each_figure_under_its_year(read, records):
    page = [
        (72, 60, "Statement of Cash Flows", "bold"),
        (322, 80, "Years ended June 30"),
        *rows_at(92, (72, 330, 410), ["(Millions)", "2018", "2017"]),
        *rows_at(104, (72,), ["Investing"]),
        *rows_at(116, (72, 300, 325, 358, 405), ["Purchases of property", "$", "(1,577)", "$", "(1,373)"]),
        *rows_at(128, (72, 335, 415), ["Proceeds from the sale of"], ["other assets", "262", "49"]),
        *rows_at(152, (72, 335, 415), ["Grants", "", "12"]),
    ]
    content = read("t.pdf", printed([], page))
    [table] = content.tables
    assert records(table) == [
        {"item": "Investing", "_2018": None, "_2017": None},
        {"item": "Purchases of property", "_2018": -1577, "_2017": -1373},
        {"item": "Proceeds from the sale of other assets", "_2018": 262, "_2017": 49},
        {"item": "Grants", "_2018": None, "_2017": 12},
    ]
    assert (table.location, table.title) == ("page 2", "Statement of Cash Flows / Years ended June 30")
    assert {(each.location, each.heading) for each in content.passages} == {
        ("page 2", "Statement of Cash Flows")
    }
    assert "Purchases of property | $(1,577) | $(1,373)" in text_of(content)
    assert "Grants |  | 12" in text_of(content)


@pytest.mark.parametrize(
    "above",
    [
        [],
        rows_at(88, LEFTS, ["", "2018", "", "2016"]),
        rows_at(88, LEFTS, ["", "2018", "2017", "2018"]),
        [(315, 76, "Three months ended"), *rows_at(88, LEFTS, ["", "2018", "2017", "Change"])],
        [(382, 70, "Q2"), *rows_at(88, LEFTS, ["", "2018", "2017", "Change"])],
        [*rows_at(58, (290, 450), ["Revenue", "Volume"]), *rows_at(88, LEFTS, ["", "Sum", "Rate", "Tons"])],
    ],
    ids=["no header", "a column has none", "two are alike", "one stands over some columns", "short", "far"],
)
def test_a_table_whose_header_is_in_doubt_is_only_text(read, above):
    body = rows_at(100, LEFTS, ["Sales", "1,100", "1,200", "1,300"], ["Costs", "4,000", "5,000", "6,000"])
    content = read("t.pdf", printed(above + body))
    assert not content.tables
    assert "Sales | 1,100 | 1,200 | 1,300" in text_of(content)


def test_a_table_goes_on_without_its_header_and_its_total_is_kept_apart(read):
    first = rows_at(700, LEFTS, ["Port", "Ships"], ["Leith", "12"], ["Dover", "9"])
    rows, total = read("t.pdf", printed(first, rows_at(60, LEFTS, ["Goole", "7"], ["Total", "28"]))).tables
    assert (rows.rows, total.rows) == ([("Leith", 12), ("Dover", 9), ("Goole", 7)], [("Total", 28)])


def test_small_losses_a_wrapped_label_and_the_page_number_are_not_misplaced(read):
    rows = [["Area", "2018", "2017"], ["North", "40", "30"], ["South", "(5)", "(8)"], ["Middle East"]]
    page = [cell for at, row in enumerate(rows) for cell in rows_at(100 + 16 * at, LEFTS, row)]
    page += [*rows_at(158, (80, *LEFTS[1:]), ["Region", "7", "9"]), (380, 190, "51")]
    [table] = read("t.pdf", printed(page)).tables
    assert table.rows == [("North", 40, 30), ("South", -5, -8), ("Middle East Region", 7, 9)]


def test_a_table_that_may_go_on_after_a_gap_is_incomplete(read):
    top = rows_at(100, LEFTS, ["", "2018"], ["Cash", "12"], ["Stock", "9"])
    assert read("t.pdf", printed(top)).tables[0].complete
    [table] = read("t.pdf", printed(top + rows_at(190, LEFTS, ["Debt", "7"], ["Equity", "14"]))).tables
    assert not table.complete and "page 1" in table.warnings[-1]


def test_a_table_of_words_needs_a_bold_header(read):
    body = rows_at(112, LEFTS, ["Ada", "Sales"], ["Bo", "Stores"])
    header = rows_at(100, LEFTS, ["Name", "Team"])
    assert not read("t.pdf", printed(header + body)).tables
    [table] = read("t.pdf", printed([(*cell, "bold") for cell in header] + body)).tables
    assert table.rows == [("Ada", "Sales"), ("Bo", "Stores")]


@pytest.mark.parametrize("how", [{"turned": True}, {"rotate": 90}, {"rotate": 180}, {"twice": True}])
def test_turned_and_twice_printed_pages_read_as_plain_ones(read, how):
    assert read("t.pdf", printed(rows_at(100, LEFTS, *CELLS), **how)).tables[0].rows == ROWS


def test_prose_in_columns_is_read_a_column_at_a_time(read):
    left, right = (
        [f"the {side} column goes on in its line {at}" for at in range(20)] for side in ("left", "right")
    )
    content = read("t.pdf", printed(rows_at(100, (72, 320), *zip(left, right, strict=True))))
    assert [line for line in text_of(content).splitlines() if line] == left + right


def test_a_comment_is_read(read):
    note = "/Annots [<< /Subtype /Text /Rect [9 9 20 20] /T (Ada) /Contents (Not agreed) >>]"
    assert "Comment by Ada: Not agreed" in text_of(
        read("t.pdf", printed([(72, 72, "Rent: 500")], extra=note))
    )


@pytest.mark.parametrize("data", [b"%PDF-1.4 and no more", b"PK, or anything else"])
def test_a_damaged_pdf_says_so(read, data):
    with pytest.raises(Unreadable, match="damaged"):
        read("t.pdf", data)
