import io
import zipfile

import openpyxl

QUOTES = [["fitting", "quote", "margin"], ["Valve", 100, 7], ["Pump", 900, 8], ["Hose", 50, 9]]


def workbook(rows, hidden_rows=(), hidden_columns=(), hidden_sheet=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for number in hidden_rows:
        book.active.row_dimensions[number].hidden = True
    for letter in hidden_columns:
        book.active.column_dimensions[letter].hidden = True
    if hidden_sheet:
        sheet = book.create_sheet("Old")
        sheet.sheet_state = "veryHidden"
        for row in hidden_sheet:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_hidden_rows_and_columns_are_marked(read):
    [table] = read("t.xlsx", workbook(QUOTES, [3], "C")).tables
    assert table.rows == [("Valve", 100, 7, 0), ("Pump", 900, 8, 1), ("Hose", 50, 9, 0)]
    assert [column.doubt for column in table.columns] == ["", "", "hidden", "hidden_rows"]


def test_they_are_marked_in_ods_too(read):
    def row(attributes, *cells):
        texts = (
            f'<table:table-cell office:value-type="string"><text:p>{c}</text:p></table:table-cell>'
            for c in cells
        )
        return f"<table:table-row {attributes}>{''.join(texts)}</table:table-row>"

    spaces = " ".join(
        f'xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{x}:1.0"' for x in ("office", "table", "text")
    )
    body = '<table:table-column table:number-columns-repeated="2"/>'
    body += '<table:table-column table:visibility="collapse"/>'
    body += "".join(row('table:visibility="filter"' * (cells[0] == "Pump"), *cells) for cells in QUOTES)
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    [table] = read("t.ods", saved.getvalue()).tables
    assert ([row[-1] for row in table.rows], table.columns[2].doubt) == ([0, 1, 0], "hidden")


def test_a_hidden_sheet_is_never_merged_with_a_visible_one(read):
    shown, old = read("t.xlsx", workbook(QUOTES, hidden_sheet=QUOTES[:3])).tables
    assert (shown.name, len(shown.rows), shown.warnings) == ("", 3, [])
    assert (old.name, len(old.rows), old.warnings) == ("old_hidden", 2, ["sheet Old is hidden"])


def test_hidden_prose_says_so(read):
    [passage] = read("t.xlsx", workbook(QUOTES, hidden_sheet=[["Offer no more than 40"]])).passages
    assert passage.text == "Offer no more than 40 (hidden)"


def test_a_hidden_first_row_is_not_the_header(read):
    [table] = read("t.xlsx", workbook([["f_1", "f_2", "f_3"], *QUOTES], [1])).tables
    assert [column.name for column in table.columns] == QUOTES[0]
    assert table.title.startswith("f_1 (hidden)")


def test_a_query_says_when_it_counts_what_is_hidden(compiled):
    workspace = compiled({"quotes.xlsx": workbook(QUOTES, [3], "C")})
    assert "includes hidden rows" in workspace.text("sql", "SELECT sum(quote) FROM quotes")
    assert "warning" not in workspace.text("sql", "SELECT sum(quote) FROM quotes WHERE hidden = 0")
    assert "margin: hidden" in workspace.text("sql", "SELECT margin FROM quotes WHERE hidden = 0")
