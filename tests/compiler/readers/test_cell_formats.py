import base64
import gzip
import zipfile

import openpyxl
import pytest

from envopt.compiler.shaping.values import FRACTION
from envopt.tasks.files import read_tasks

# Written with xlwt: a title, then lot (00000), vaccine, doses, wasted (0%) and expires (DD.MM.YYYY).
XLS = """
H4sIAAAAAAACA+1YS2gTQRj+d7N5tkmT9GEfGkLFqrUURRAvbVRai2BKFbEqgqbpCqEhKdkUtAdbrT0qgifFS6UKeqiPgw98oDdfUNGD
IAhtxZMnQcFDm/X//+zWtu5CA1qp7LfMvzPfzP/N7Dx2ZvfNeGBi5Hb1JCxAM9ggp7rBMYcTMLj1hB8wX1Upqt9dGFQLywpuFw6kww4P
va+dNIY03pMgwi3pGVqAKQyHoRfa0yk5vITYwW2ICdSGJrQCXEbGB1XcqiDbONtStje55CO225g5y7YJy04Ih2A80l6/VZvFB8RazvMB
6d5jnw/MbIJyeE6zeOC8kC9rh+2ZRCxpZSz3jJBUDKOAc7xNTskZSnvgKmbCRkJIKoFr4AFoaWmMRhsPIiagDFfDKHxXwwDf9Nfe07DF
Ly0vAPI/5vNOE96FQ2rEu/Ey4j046EZ8kYlOsYmO10THZ6JTYqLjN9EJmOgETXRKDXQuiBLAIKhH+W06jHUNOPK79v5YPJ5Iyco09NAS
4OAFnQ4r2XS8xwawO511zrK4cFrSiqygRGdMycrdmNV6vDeRkRWM7ZOzsVQfxaJyTEnKCh4bdqWOJfvkVH8MXTvSyUSaqslvP/5524+X
X8vFaLuxoyge4JezH5s6ff3r22hXR+QIM4N85MgfTNbQ44EKp8gDnX2cw6K0yqGePTawPc2qNRyvZluGZfBe11GuRXYOcZkznFuH9Wxm
vIusnRNfh/HhL3vuh4Y/RdZjfKxtsr9s7H1kBGpxYLrRn64haBAahEsXCQ8i+l3QNrGPbKt+29Bcol9ru6qdvkpghocGsD8IT8DHzx7Q
Lol9RAMfkX2ol/IpvUfzKRFTttmUjZX0lIQpu9Ya2wLlk6KHuSBOtnx5GyvTGD6GSkyR8pRAT1TEfXzlhai1UjLQIq4cbmhaEms5NS2J
tXKoVYFqACsg9FLXshtoEVcJY5qWnbVcmpadtapF6vUangHnZrUcBlrE1cAdTcvBWm5Ny8FaW1BrJaxGbhV4XpHWZywpaEtPgmYxCHep
w/Fo8gsesGDBggULFv4RaJOincnGG1X+qOTQDk70X2cGQ876TfLfYi+k8crit0IrpPCegRMFzZ8KsAu6lrBIH/1/IaETa8/gd0cXt6On
4PmLh2hh7vMs2tH/55ZQofXnCmnnX67/J9SCb0gAFgAA
"""
ODS = """<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"
xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><office:body><office:spreadsheet>
<table:table table:name="Rota">{}</table:table></office:spreadsheet></office:body>
</office:document-content>"""


def xlsx(*rows):
    """A cell is a value, or a value and its format."""

    def save(path):
        book = openpyxl.Workbook()
        for number, row in enumerate(rows, 1):
            for column, cell in enumerate(row, 1):
                value, code = cell if isinstance(cell, tuple) else (cell, "General")
                book.active.cell(number, column, value).number_format = code
        book.save(path)

    return save


@pytest.mark.parametrize(
    ("number", "code", "value", "unit"),
    [
        (0.25, "0%", 0.25, FRACTION),
        (0.2534, "0.0%;[Red]-0.0%", 0.2534, FRACTION),
        (25, '0"%"', 25, ""),
        (7, "000", "007", ""),
        (10670042, r"00000\-0000", "01067-0042", ""),
        (7, '"INV-"0000', "INV-0007", ""),
        (7.5, "000", 7.5, ""),
        (7, '00 "days"', 7, ""),
        (7, "0.00", 7, ""),
        (40, r"#,##0.00\ [$€-407]", 40, "€"),
        (40.5, '_("$"* #,##0.00_)', 40.5, "$"),
        (40.5, "[$-407]0.00", 40.5, ""),
    ],
)
def test_a_format_gives_the_unit_or_the_leading_zeros(read, number, code, value, unit):
    [table] = read("a.xlsx", xlsx(["name", "x"], ["a", (number, code)], ["b", (number, code)])).tables
    assert (repr(table.rows[0][1]), table.columns[1].unit) == (repr(value), unit)


def test_mixed_formats_keep_the_numbers_and_say_so(read):
    rows = [["name", "x", "y"], ["a", (0.5, "0%"), (1, "$0")], ["b", 3, (2, "£0")]]
    [table] = read("a.xlsx", xlsx(*rows)).tables
    assert table.rows == [("a", 0.5, 1), ("b", 3, 2)]
    assert [column.unit for column in table.columns] == ["", "", ""]
    assert "percentages" in table.columns[1].note
    assert "mixed currencies" in table.columns[2].note


def test_a_crosstab_of_percentages_has_their_unit(read):
    rows = [[name, *[(0.25, "0%")] * 4] for name in ("Yes", "No", "Unsure")]
    header = [[None, "Men", None, "Women"], [None, "Young", "Old", "Young", "Old"]]
    [table] = read("a.xlsx", xlsx(*header, *rows)).tables
    assert {column.name: column.unit for column in table.columns}["value"] == FRACTION


def test_xls(read):
    [table] = read("a.xls", gzip.decompress(base64.b64decode(XLS))).tables
    assert table.title == "Vaccine stock"
    assert table.rows[0] == ("00041", "Tetanus", 120, 0.02, "2025-01-15")
    assert table.columns[3].unit == FRACTION


def test_ods_with_repeated_rows_and_cells(read):
    def cell(text, kind, more=""):
        return (
            f'<table:table-cell office:value-type="{kind}" {more}><text:p>{text}</text:p></table:table-cell>'
        )

    header = "".join(cell(name, "string") for name in ("badge", "day", "night", "rate"))
    body = (
        cell("007", "float", 'office:value="7"')
        + cell("50 %", "percentage", 'office:value="0.5" table:number-columns-repeated="2"')
        + cell("20,50 €", "currency", 'office:value="20.5" office:currency="EUR"')
    )
    row = '<table:table-row table:number-rows-repeated="{}">{}</table:table-row>'

    def save(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest/>")
            archive.writestr("content.xml", ODS.format(row.format(1, header) + row.format(2, body)))

    [table] = read("a.ods", save).tables
    assert table.rows == [("007", 0.5, 0.5, 20.5)] * 2
    assert [column.unit for column in table.columns] == ["", FRACTION, FRACTION, "EUR"]


def test_a_task_sheet_reads_as_it_is_shown(tmp_path):
    rows = [["Rate?", (0.07, "0%")], ["Room?", (7, "000")], ["Fee?", (200, "$0.00"), (0.02, "0%")]]
    xlsx(["prompt", "answer", "tolerance"], *rows)(tmp_path / "tasks.xlsx")
    tasks = read_tasks(tmp_path / "tasks.xlsx")
    assert [task.answer for task in tasks] == ["7%", "007", 200]
    assert tasks[2].tolerance == 4
