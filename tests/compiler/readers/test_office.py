"""Documents that are easily misread. The `marks` files are one docx, saved anew by LibreOffice."""

from pathlib import Path

import docx
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from lxml import etree
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from envopt.compiler.catalog.pieces import split
from envopt.compiler.readers.office.package import Package, packed

FILES = Path(__file__).with_name("documents")
RIGHT = {
    "docx_equation.docx": [r"The refund is $\frac{1}{2}$ of the fee.", "The tank holds ${10}^{3}$ litres."],
    "docx_hidden.docx": ["The deposit is ⟦hidden: (drafter: was 900) ⟧500 euros."],
    "docx_inserted_html.docx": ["The board approved the new quay."],
    "docx_smartart.docx": ["- Buyer", "- Controller"],
    "docx_strict.docx": ["The gate opens at six."],
    "docx_struck.docx": ["Notice is ~~30~~60 days.", "The tenant may ~~not~~ sublet.", "Mooring | ~~90~~75"],
    "docx_symbols.docx": ["The dose is 5 µg, stored at -20 C.", "Part AB-12.", "North | ☑", "South | ☐"],
    "pptx_date_axis.pptx": ["2024-01-01 | 310"],
    "pptx_scatter.pptx": ["Fuel | 110 | 7.5"],
    "pptx_struck_raised.pptx": ["Price ~~90~~75 euros. Staff: 240^1"],
    "pdf_close_columns_named.pdf": ["480 | 560"],
    "pdf_first_row_as_header.pdf": ["2016 | 41,210"],
    "pdf_form.pdf": ["Marsh"],
}
MATH = (
    '<m:oMath xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"><m:f>'
    "<m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f></m:oMath>"
)


def text(content):
    return "\n".join(passage.text for passage in content.passages)


def word(*paragraphs):
    document = docx.Document()
    for inner in paragraphs:
        document.element.body.insert(-1, parse_xml(f"<w:p {nsdecls('w', 'r')}>{inner}</w:p>"))
    return document


def run(words):
    return f'<w:r><w:t xml:space="preserve">{words}</w:t></w:r>'


@pytest.mark.parametrize("name", RIGHT)
def test_known_misreads(read, name):
    content = read(name, (FILES / name).read_bytes())
    assert [line for line in RIGHT[name] if line not in text(content)] == []
    assert not any("41_210" in column.name for table in content.tables for column in table.columns)


@pytest.mark.parametrize("suffix", ["docx", "doc", "odt", "rtf"])
def test_every_format_marks_the_same(read, suffix):
    content = read("t.doc", (FILES / f"marks.{suffix}").read_bytes())  # The name does not matter.
    assert text(content).split("\n")[1:8] == [
        "Due in ⟦deleted: 30⟧⟦inserted: 14⟧ days.",
        "Staff: 240^1",
        "Price ~~90~~75",
        "Deposit ⟦hidden: was 900 ⟧500.",
        "Dose 5 µg☑",
        "1. One",
        "2. Two",
    ]
    assert content.tables[0].rows == [("S", 5), ("L", 9)]
    notes = " ".join(content.notes)
    assert "[Ann] Too low" in text(content) or "comments" in notes
    assert "Draft" in text(content) or "footers" in notes


def test_double_strikes_in_doc_and_rtf_behind_a_byte_order_mark(read):
    assert "may ~~not~~ sublet" in text(read("t.doc", (FILES / "struck.doc").read_bytes()))
    assert text(read("t.rtf", b"\xef\xbb\xbf{\\rtf1 Staff: 240\\super 1\\nosupersub .}")) == "Staff: 240^1."


def test_a_book(read):
    book = {
        "mimetype": b"application/epub+zip",
        "META-INF/container.xml": b'<container><rootfile full-path="a.opf"/></container>',
        "a.opf": b'<package><manifest><item id="a" href="a.xhtml" media-type="application/xhtml+xml"/>'
        b'</manifest><spine><itemref idref="a"/></spine></package>',
        "a.css": b".note { font-size: 58%; vertical-align: super }",
        "a.xhtml": b'<html><body><p>240<sup>1</sup> or 12<span class="note">2</span> in <del>30</del>14 days'
        b"</p></body></html>",
    }
    assert text(read("t.epub", packed(book))).endswith("240^1 or 12^2 in ~~30~~14 days")


def test_a_long_change_is_marked_in_every_piece(read):
    clauses = "".join(run(f"The tenant pays for item {at} in full. ") for at in range(200))
    pieces = split(read("t.docx", word(f"<w:del>{clauses}</w:del>", run("Kept.")).save).passages)
    assert len(pieces) > 10 and pieces[-1].text.endswith("⟧\nKept.")
    assert all(each.text.startswith("⟦deleted: ") and each.text.count("⟦") == 1 for each in pieces)


def test_form_fields_and_text_boxes(read):
    def field(settings, code):
        marks = (f'<w:r><w:fldChar w:fldCharType="{kind}">{inner}</w:fldChar></w:r>' for kind, inner in (
            ("begin", f"<w:ffData>{settings}</w:ffData>"), ("end", "")))  # fmt: skip
        return f"<w:r><w:instrText>{code}</w:instrText></w:r>".join(marks)

    entries = '<w:result w:val="1"/><w:listEntry w:val="Red"/><w:listEntry w:val="Blue"/>'
    document = word(
        field('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>', "FORMCHECKBOX") + run(" Paid"),
        run("Colour: ") + field(f"<w:ddList>{entries}</w:ddList>", "FORMDROPDOWN"),
        f"<w:sdt><w:sdtContent>{run('Marsh')}</w:sdtContent></w:sdt>",
        '<w:r><w:pict><v:shape xmlns:v="urn:schemas-microsoft-com:vml"><v:textbox><w:txbxContent>'
        f"<w:p>{run('In thousands')}</w:p></w:txbxContent></v:textbox></v:shape></w:pict></w:r>",
    )
    assert text(read("t.docx", document.save)) == "☑ Paid\nColour: Blue\nMarsh\nIn thousands"


def test_a_chart_in_a_document_is_a_table_and_a_picture_is_named_as_left_out(read, tmp_path):
    chart = '<c:chart xmlns:c="http://schemas.openxmlformats.org/drawingml/2006/chart" r:id="c"/>'
    document = word(run("Fuel") + f"<w:r><w:drawing>{chart}</w:drawing></w:r>")
    Image.new("L", (9, 9)).save(tmp_path / "a.png")
    document.add_picture(str(tmp_path / "a.png"))
    document.save(tmp_path / "t.docx")
    parts = Package((tmp_path / "t.docx").read_bytes()).parts
    slides = Package((FILES / "pptx_scatter.pptx").read_bytes()).parts
    parts["word/c.xml"] = next(data for name, data in slides.items() if name.startswith("ppt/charts/chart"))
    links = "word/_rels/document.xml.rels"
    parts[links] = parts[links].replace(b"</Rel", b'<Relationship Id="c" Type="chart" Target="c.xml"/></Rel')
    content = read("t.docx", packed(parts))
    assert content.tables[0].rows[0] == ("Fuel", 110, 7.5)
    assert content.notes == ["left out: pictures and embedded objects (1)"]


def test_a_hidden_slide_an_equation_and_percentages(read):
    deck = pptx.Presentation()
    shown, hidden = (deck.slides.add_slide(deck.slide_layouts[1]) for _ in range(2))
    shown.placeholders[1].text, hidden.placeholders[1].text = "Refund: ", "Old price 90"
    shown.placeholders[1].text_frame.paragraphs[0]._p.append(etree.fromstring(f"<m>{MATH}</m>"))
    data = CategoryChartData(number_format="0%")
    data.categories = ["North", "South"]
    data.add_series("Share", (0.25, 0.75))
    shown.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 200, 100, 100, data)
    hidden._element.set("show", "0")
    said = text(read("t.pptx", deck.save))
    for line in (r"Refund: $\frac{1}{2}$", "North | 25%", "⟦hidden: Old price 90⟧"):
        assert line in said
