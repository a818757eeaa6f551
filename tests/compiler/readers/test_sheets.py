from datetime import date

import openpyxl
import pytest


def workbook(sheets, merged=()):
    def save(path):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        for cells in merged:
            book.worksheets[0].merge_cells(cells)
        book.save(path)

    return save


def names(table):
    return [column.name for column in table.columns]


@pytest.mark.parametrize(
    ("cells", "kind", "values", "note"),
    [
        (["007", "12"], "text", ["007", "12"], ""),
        (["$1,200.50", "($3)"], "real", [1200.5, -3], ""),
        (["12%", "5%"], "integer", [12, 5], ""),
        (["1.200,5", "3"], "real", [1200.5, 3], ""),
        (["1.200", "3"], "text", ["1.200", "3"], "1.200 could be 1.2 or 1200"),
        (["1", "NA", ""], "integer", [1, None, None], "NA read as NULL"),
        (["NA", "DE"], "text", ["NA", "DE"], ""),
        (["1", "2", "soon"], "text", ["1", "2", "soon"], "numbers mixed with 'soon'"),
        (["$1", "€2"], "text", ["$1", "€2"], "mixed units"),
        (["13/02/2024", "01/03/2024"], "date", ["2024-02-13", "2024-03-01"], ""),
        (["01/02/2024", "01/03/2024"], "text", ["01/02/2024", "01/03/2024"], "day or month first"),
        (["6/17/47", "6/18/47"], "text", ["6/17/47", "6/18/47"], "no century"),
        (["TRUE", "false"], "boolean", [1, 0], ""),
        ([" a\u00a0b", "c\u200b"], "text", ["a b", "c"], "spaces tidied"),
        (["Mu\u0308ller", "Müller"], "text", ["Müller", "Müller"], ""),
    ],
)
def test_a_column_is_typed_as_a_whole_and_says_what_was_done(read, cells, kind, values, note):
    [table] = read("t.csv", "key;cell\n" + "".join(f"k;{cell}\n" for cell in cells)).tables
    column = table.columns[1]
    assert (column.type, [row[1] for row in table.rows]) == (kind, values)
    assert note in column.note if note else not column.note


def test_one_column_settles_the_conventions_of_another(read):
    [table] = read("t.csv", "a;b;c;d\n1.200;2,5;01/02/2024;25/12/2024\n").tables
    assert table.rows == [(1200, 2.5, "2024-02-01", "2024-12-25")]


def test_amounts_among_words_can_still_be_added(read):
    [table] = read("t.csv", 'n,fee\na,"$1,200"\nb,$30\nc,waived\n').tables
    assert table.rows == [("a", "$1,200", 1200), ("b", "$30", 30), ("c", "waived", None)]


@pytest.mark.parametrize(
    "text",
    [
        "Stock\n\nitem,count\na,1\nb,3\n",
        "Stock, March\nitem,count\na,1\nb,3\n",
        "# exported\n# by hand\nitem,count\na,1\nb,3\n\nSource: the shelf\n",
        "item,count\na,1\nitem,count\nb,3\n",
        "item,count\na,1\n\nitem,count\nb,3\n",
        "item,count\n,(boxes)\na,1\nb,3\n",
        ",,\n,item,count\n,a,1\n,b,3\n,,\n",
        "item,count\n\na,1\n\nb,3\n",
        "item,count\na,1\nb,3\nTotal,4\n",
        "item,count\nTotal,4\na,1\nb,3\n",
        "item,count\na,1\nb,3\n,4\n",
    ],
)
def test_what_stands_around_the_rows_is_not_among_them(read, text):
    table = read("t.csv", text).tables[0]
    assert (names(table), table.rows) == (["item", "count"], [("a", 1), ("b", 3)])


def test_a_statement_keeps_its_preamble_and_closing_line(read):
    text = "Account:,12345\n\nDate,Payee,Amount,Left\n2024-01-13,A,1,5\n2024-01-14,B,2,3\n\nClosing:,3\n"
    [table] = read("t.csv", text).tables
    assert (table.title, table.notes, table.location) == ("Account: | 12345", ["Closing: | 3"], "A3:D5")


def test_subtotals_are_kept_apart(read):
    text = "Region,City,Sales\nN,a,1\nN,b,2\nN Total,,3\nS,c,5\nS,d,7\nS Total,,12\nGrand Total,,15\n"
    table, totals = read("t.csv", text).tables
    assert sum(row[2] for row in table.rows) == 15
    assert totals.rows == [("N Total", 3), ("S Total", 12), ("Grand Total", 15)]


@pytest.mark.parametrize("last", ["Total,France,250", "Total Recall,US,7", "Lone,,"])
def test_a_record_that_only_looks_special_stays(read, last):
    [table] = read("t.csv", f"name,country,sales\nShell,UK,300\nBP,UK,200\n{last}\n").tables
    assert len(table.rows) == 3


def test_a_file_with_no_header_loses_no_row(read):
    [table] = read("t.csv", "a,1.5\nb,2.5\n").tables
    assert (table.rows, table.warnings) == (
        [("a", 1.5), ("b", 2.5)],
        ["no header row; the first row is data"],
    )


def test_a_slipped_row_is_pointed_out(read):
    [table] = read("t.csv", "a,b\n1,2\n3,4,5\n6,7\n").tables
    assert table.warnings == ["cells beyond the header in 1 row, first row 3"]


def test_header_rows_are_joined(read):
    [table] = read("t.csv", "Region,Q1,,Q2,\n,Units,Rev,Units,Rev\nN,1,2,3,4\nS,5,6,7,9\n").tables
    assert names(table) == ["region", "q1_units", "q1_rev", "q2_units", "q2_rev"]
    assert table.columns[2].header == "Q1 / Rev"


def test_stacked_blocks_become_one_table_and_keep_their_footers(read, records):
    block = "{},,\nName,Goals,Games\na,1,2\nb,3,4\nc,5,6\n,Form,{}\n\n"
    table, notes = read("t.csv", block.format("Reds", 0.5) + block.format("Blues", 0.25)).tables
    assert table.rows[2:4] == [("Reds", "c", 5, 6), ("Blues", "a", 1, 2)]
    assert [(row["section"], row["row_label"], row["value"]) for row in records(notes)] == [
        ("Reds", "Form", 0.5),
        ("Blues", "Form", 0.25),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Staff\nName,Pay\nA,1\nB,2\nC,3\n\nOffices\nCity,Seats\nOslo,4\n",
        "Name,Pay,,City,Seats\nA,1,,Oslo,4\nB,2,,,\nC,3,,,\n",
    ],
)
def test_tables_of_different_shapes_stay_apart(read, text):
    staff, offices = read("t.csv", text).tables
    assert (staff.rows, offices.rows) == ([("A", 1), ("B", 2), ("C", 3)], [("Oslo", 4)])


def test_headings_inside_the_body_become_a_column(read):
    [table] = read("t.csv", "Item,Jan,Feb\nIn,,\nSales,1,2\nOther,3,4\nOut,,\nRent,5,6\nPay,7,8\n").tables
    assert [row[:2] for row in table.rows] == [
        ("In", "Sales"),
        ("In", "Other"),
        ("Out", "Rent"),
        ("Out", "Pay"),
    ]


def test_sheets_of_one_shape_become_one_table(read):
    def month(name, amount):
        return [[f"Sales in {name}"], [], ["Day", "Amount"], [date(2024, 1, 2), amount], ["Total", amount]]

    sheets = {"Jan": month("Jan", 1.234), "Feb": month("Feb", 2), "Staff": [["Name", "Age"], ["A", 3]]}
    table, totals, staff = read("t.xlsx", workbook(sheets)).tables
    assert table.rows == [("Jan", "2024-01-02", 1.234), ("Feb", "2024-01-02", 2)]
    assert "Feb: Sales in Feb" in table.notes
    assert (table.name, totals.kind, staff.name, staff.location) == ("", "totals", "staff", "Staff!A1:B2")


def test_a_merged_label_is_repeated_and_a_merged_amount_is_not(read):
    rows = [["Team", "Name", "Budget"], ["Red", "a", 10], [None, "b", None]]
    [table] = read("t.xlsx", workbook({"S": rows}, ["A2:A3", "C2:C3"])).tables
    assert table.rows == [("Red", "a", 10), ("Red", "b", None)]
    assert "merged" in table.warnings[0]


def test_a_crosstab_cell_comes_with_all_its_headers(read, records):
    rows = [
        ["Among adults", None, "All", "Age", None],
        [None, None, None, "Young", "Old"],
        ["Tea?", "Yes", 0.5, 0.25, 0.75],
        [None, "No", 0.5, 0.75, 0.25],
        ["Milk?", "Yes", 0.1, 0.2, 0.3],
    ]
    [table] = read("t.xlsx", workbook({"S": rows}, ["A1:B2", "C1:C2", "D1:E1", "A3:A4"])).tables
    assert (table.kind, table.title, len(table.rows)) == ("crosstab", "Among adults", 9)
    cell = {"section": "Tea?", "row_label": "No", "column_group": "Age", "column_label": "Old", "value": 0.25}
    assert cell in records(table)


def test_names_need_no_quotes(read):
    [table] = read("t.csv", "Order,2024 %,name,Name,,Größe (m²)\na,1,b,c,d,2\n").tables
    assert names(table) == ["order_", "_2024_pct", "name", "name_2", "column_5", "große_m2"]


def test_codes_that_look_like_numbers_stay_as_written(read):
    text = (
        "name,version,part code,phone,id,price\na,1.1,2E3,+15550100,1.0,1.10\nb,1.10,17,+33123456,2.0,2.5\n"
    )
    assert read("t.csv", text).tables[0].rows == [
        ("a", "1.1", "2E3", "+15550100", 1, 1.1),
        ("b", "1.10", "17", "+33123456", 2, 2.5),
    ]


@pytest.mark.parametrize(
    ("between", "header"),
    [
        ("\n", "Name,Q1,Q2,Q3,Cost"),
        ("", "Name,Q1,Q2,Q3,Cost"),
        ("", "Name,Q2,Q3,Q4,Rev"),
        ("Offices\n", "City,Seats,Rent,Desks,Floors"),
        ("\n", "Name,2024-01-01,2024-02-01,2024-03-01,2024-04-01"),
    ],
)
def test_a_block_under_another_header_is_a_table_of_its_own(read, between, header):
    top = "Name,2023-01-01,2023-02-01,2023-03-01,2023-04-01" if "2024" in header else "Name,Q1,Q2,Q3,Rev"
    text = f"{top}\nA,1,2,3,9\nB,2,3,4,1\n{between}{header}\nA,5,6,7,2\nB,2,8,1,1\n"
    first, second = read("t.csv", text).tables
    assert first.rows == [("A", 1, 2, 3, 9), ("B", 2, 3, 4, 1)]
    assert second.rows == [("A", 5, 6, 7, 2), ("B", 2, 8, 1, 1)]
    assert [column.header for column in second.columns] == header.split(",")


def test_a_block_with_its_columns_in_another_order_is_not_shifted(read):
    [table] = read("t.csv", "Name,Pay,Bonus\nA,1,5\nB,2,7\nName,Bonus,Pay\nC,4,1\nD,5,2\n").tables
    assert table.rows == [("A", 1, 5), ("B", 2, 7), ("C", 1, 4), ("D", 2, 5)]


def test_a_second_header_that_only_a_gap_suggests_is_pointed_out(read):
    [table] = read("t.csv", "Name,Town\nAda,Leeds\nBo,York\n\nProduct,Colour\nHat,Red\nCap,Blue\n").tables
    assert table.warnings == ["row 5, after a blank row, may be the header of another table"]


@pytest.mark.parametrize(("mean", "rows"), [("3", 3), ("70", 5)])
def test_closing_statistics_are_kept_apart_if_the_mean_is_right(read, mean, rows):
    table = read("t.csv", f"Year,Rain\n2021,1\n2022,2\n2023,6\nMean,{mean}\nMax,6\n").tables[0]
    assert len(table.rows) == rows


def test_a_point_beside_decimal_commas_groups_thousands_unless_the_number_is_stored(read):
    rows = [["name", "units", "weight", "amount"], ["a", "12", 1.234, "89,25"], ["b", "1.400", 2, "1.250,5"]]
    [table] = read("t.xlsx", workbook({"S": rows})).tables
    assert table.rows == [("a", 12, 1.234, 89.25), ("b", 1400, 2, 1250.5)]
    assert table.columns[1].note == "1.400 read as 1400"


def test_decimal_commas_among_words_settle_a_neighbour_too(read):
    [table] = read("t.tsv", "n\tunits\tfee\na\t1.400\t2,50\nb\t7\t3,25\nc\t9\toffen\n").tables
    assert table.rows[0] == ("a", 1400, "2,50", 2.5)


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize(("opening", "closing"), [('"Best hose', 'Pipe 12"'), ('"', '"')])
def test_inch_and_ditto_marks_swallow_no_rows(read, separator, opening, closing):
    rows = [("sku", "label", "stock"), ("A1", opening, 4), ("A2", "Clamp", 5), ("A3", closing, 6)]
    content = read("t.csv", "".join(separator.join(map(str, row)) + "\n" for row in rows))
    assert content.tables[0].rows == rows[1:]
    assert "unbalanced quotes" in content.notes[0]


def test_a_quoted_cell_of_several_lines_stays_one(read):
    [table] = read("t.csv", 'name,address\nAda,"1 Main St\nLeeds, LS1 4"\nBo,York\n').tables
    assert table.rows == [("Ada", "1 Main St\nLeeds, LS1 4"), ("Bo", "York")]


@pytest.mark.parametrize(
    ("header", "second", "values"),
    [
        ("(%)", "(40.0)", [60, 40]),
        ("Share (%)", "(40.0)", [60, 40]),
        ("(SD)", "(40.0)", [60, 40]),
        ("(%)", "40.0", [-60, 40]),
        ("Change (%)", "(40.0)", [-60, -40]),
        ("Costs ($)", "(40.0)", [-60, -40]),
    ],
)
def test_brackets_under_a_bracketed_statistic_are_no_minus(read, header, second, values):
    [table] = read("t.csv", f"Group,No.,{header}\nOwners,120,(60.0)\nTenants,80,{second}\n").tables
    assert [row[2] for row in table.rows] == values


def test_brackets_in_a_crosstab_are_read_by_their_header_too(read, records):
    text = ",Men,,Women,\n,No.,(%),No.,(%)\nOwners,6,(60.0),1,(10.0)\nTenants,4,(40.0),9,(90.0)\n"
    [table] = read("t.csv", text).tables
    assert [row["value"] for row in records(table) if row["column_label"] == "(%)"] == [60, 10, 40, 90]
