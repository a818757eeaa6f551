import docx
import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

CELLS = [["Plan", "Monthly fee"], ["Small one", "$5"], ["Large", "$1,200.50"]]
ROWS = [("Small one", 5), ("Large", 1200.5)]


def fill(table):
    for top, row in enumerate(CELLS):
        for left, text in enumerate(row):
            table.cell(top, left).text = text


def test_word(read):
    document = docx.Document()
    document.add_heading("Terms", 1)
    document.add_heading("Fees", 2)
    paragraph = document.add_paragraph("Due in ")
    for text, tag in (("30 days", "del"), ("14 days", "ins")):
        run = paragraph.add_run(text)._r
        change = run.makeelement(docx.oxml.ns.qn(f"w:{tag}"))
        run.addprevious(change)
        change.append(run)
    document.add_paragraph("by card", style="List Bullet")
    fill(document.add_table(3, 2))
    document.sections[0].footer.paragraphs[0].text = "Draft"
    content = read("t.docx", document.save)
    passage, footer = content.passages
    assert passage.heading == "Terms > Fees"
    assert passage.text.startswith(
        "Terms\nFees\nDue in ⟦deleted: 30 days⟧⟦inserted: 14 days⟧\n- by card\nPlan | Monthly fee\n"
    )
    assert (footer.text, content.tables[0].rows) == ("Footer\nDraft", ROWS)
    assert "tracked changes" in content.notes[0]


def test_slides(read):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Fees"
    fill(slide.shapes.add_table(3, 2, 0, 0, 100, 100).table)
    data = CategoryChartData()
    data.categories = ["North", "South"]
    data.add_series("Users", (3, 4))
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 200, 100, 100, data)
    slide.notes_slide.notes_text_frame.text = "Speak slowly"
    content = read("t.pptx", deck.save)
    assert [table.rows for table in content.tables] == [ROWS, [("North", 3), ("South", 4)]]
    assert (content.passages[0].location, content.passages[0].text[-19:]) == (
        "slide 1",
        "Notes: Speak slowly",
    )


@pytest.mark.parametrize("name", ["t.html", "export.xls"])
def test_html(read, name):
    content = read(
        name,
        "<html><script>hidden()</script><h1>Fees</h1><p>Per <b>seat</b>\n&amp; month</p><table>"
        "<tr><th>Tier<th>Plan<th>Fee<tr><td rowspan=2>Paid<td>S<td>5<tr><td>L<td>9</table>",
    )
    assert content.passages[0].text.startswith("Fees\nPer seat & month\nTier | Plan | Fee")
    assert content.tables[0].rows == [("Paid", "S", 5), ("Paid", "L", 9)]


def test_markdown(read):
    text = "# Data\n\nIntro\n\n```\n# no heading\n```\n\n## Columns\n\nName | Meaning\n---|---\n`a` | first\n"
    content = read("README.md", text)
    assert [(each.heading, each.location) for each in content.passages] == [
        ("Data", "line 1"),
        ("Data > Columns", "line 9"),
    ]
    assert "\n\n".join(each.text for each in content.passages) + "\n" == text
    assert content.tables[0].rows == [("a", "first")]


def test_source_code_is_text_whose_passages_know_their_line(read):
    lines = [f"    value_{number} = {number}" for number in range(1, 400)]
    passages = read("t.py", "\n".join(lines)).passages
    assert len(passages) > 3
    assert "\n".join(each.text for each in passages).split("\n") == lines
    assert all(each.text.startswith(f"    value_{each.location[5:]} ") for each in passages)


def test_a_text_file_is_a_table_only_if_it_is_one(read):
    assert read("t.txt", "a\tb\nx\t1\ny\t2\n".encode("utf-16")).tables[0].rows == [("x", 1), ("y", 2)]
    assert not read("t.txt", "Well, yes.\nNo, never.\nOh, fine.\n").tables


def test_marks_beside_a_number_do_not_become_its_digits(read):
    cells = ["12<sup>3</sup>", '<span style="display: none">0004</span>40', "<del>10</del>8"]
    page = "<table><tr><th>Plot<th>Area" + "".join(f"<tr><td>P<td>{cell}" for cell in cells)
    assert [row[1] for row in read("t.html", page).tables[0].rows] == ["12^3", "40", "~~10~~8"]
    document = docx.Document()
    document.add_paragraph("Paid 12").add_run("3").font.superscript = True
    assert read("t.docx", document.save).passages[0].text == "Paid 12^3"
