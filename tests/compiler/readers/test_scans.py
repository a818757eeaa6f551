import io

import pypdfium2
import pytest

from envopt.compiler.content import Unreadable
from envopt.compiler.readers import ocr
from tests.compiler.printing import printed, scanned

INVOICE = "Invoice from the harbour office\nMooring for the season\t480.50\nCrane hire\t120.00"


def mixed():
    """A printed page, two scanned ones and a blank one."""
    document = pypdfium2.PdfDocument(printed([(72, 72, "Cover letter")]))
    for data in (scanned("PDF", INVOICE, "Please pay within thirty days"), printed([])):
        document.import_pages(pypdfium2.PdfDocument(data))
    document.save(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def no_tesseract(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    ocr.languages.cache_clear()
    yield
    ocr.languages.cache_clear()


@pytest.mark.ocr
def test_scanned_pages_are_read_and_marked_and_give_no_table(read):
    content = read("t.pdf", mixed())
    assert [each.location for each in content.passages] == ["page 1", "page 2 (OCR)", "page 3 (OCR)"]
    assert "Mooring for the season | 480.50" in content.passages[1].text
    assert (content.tables, content.notes) == ([], [f"pages 2-3 {ocr.WARNING}"])


@pytest.mark.ocr
@pytest.mark.parametrize(("name", "kind", "angle"), [("t.jpg", "JPEG", 0), ("t.tif", "TIFF", 90)])
def test_an_image_is_read_even_on_its_side(read, name, kind, angle):
    [passage] = read(
        name, scanned(kind, INVOICE + "\nPlease pay the whole amount within thirty days" * 3, angle=angle)
    ).passages
    assert (passage.location, "480.50" in passage.text) == ("page 1 (OCR)", True)


@pytest.mark.ocr
def test_an_image_with_no_text_is_not_covered(read):
    with pytest.raises(Unreadable, match="no text"):
        read("t.png", scanned("PNG", " "))


def test_without_tesseract_the_pages_and_files_that_are_not_covered_are_named(read, no_tesseract):
    assert read("t.pdf", mixed()).notes == [f"not read: pages 2-3, scanned: {ocr.NOT_INSTALLED}"]
    for name, kind in (("t.pdf", "PDF"), ("t.png", "PNG")):
        with pytest.raises(Unreadable, match=ocr.NOT_INSTALLED):
            read(name, scanned(kind, INVOICE))
