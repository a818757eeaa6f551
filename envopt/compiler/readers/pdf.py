"""PDF: the text of each page, with the rows of tables kept together."""

import ctypes
import re
from pathlib import Path
from typing import Any

import pypdfium2
from pypdfium2 import raw

from envopt.compiler.content import Content, Unreadable
from envopt.compiler.readers.limits import MAX_PAGES
from envopt.compiler.readers.outline import Outline
from envopt.compiler.shaping.pages import Phrase, continues, find_tables
from envopt.compiler.shaping.stored import encodable
from envopt.core.tables import Grid

_INVISIBLE = re.compile("[\u200b-\u200d\u2060\ufeff\x00\x01\x03-\x08]")
_WORD = re.compile(r"\S+")
_SOFT_HYPHEN = re.compile("[\x02\ufffe]")
_COLUMN_GAP = 0.7
"""In line heights: a wider space between two words parts two cells."""


def read(path: Path) -> Content:
    try:
        document = pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        locked = "password" in str(error).lower() or "security" in str(error).lower()
        raise Unreadable(
            "encrypted; save a copy without the password" if locked else "damaged: not a whole PDF"
        ) from error
    try:
        if len(document) > MAX_PAGES:
            raise Unreadable(f"too large: {len(document):,} pages, and the limit is {MAX_PAGES:,}")
        pages = [_phrases(document, number) for number in range(len(document))]
    finally:
        document.close()
    if not any(pages):
        raise Unreadable("no text: a scanned PDF; run OCR on it first")
    content = _content(pages)
    if blank := [str(number) for number, phrases in enumerate(pages, 1) if not phrases]:
        content.notes.append(
            f"no text on page {', '.join(blank[:20])}{', …' * (len(blank) > 20)}: scanned or blank"
        )
    return content


def _phrases(document: Any, number: int) -> list[Phrase]:
    """Runs of words on one line with no wide space between them, in the order that the page draws them."""
    page = document[number]
    characters = page.get_textpage()
    handle, box = characters.raw, raw.FS_RECTF()
    codes = (raw.FPDFText_GetUnicode(handle, at) for at in range(characters.count_chars()))
    text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
    phrases: list[Phrase] = []
    for word in _WORD.finditer(text):
        letters = _SOFT_HYPHEN.sub("-", _INVISIBLE.sub("", word[0]))
        if not letters:
            continue
        letters = encodable(letters.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
        raw.FPDFText_GetLooseCharBox(handle, word.start(), ctypes.byref(box))
        left, middle, height = box.left, (box.top + box.bottom) / 2, max(box.top - box.bottom, 1)
        raw.FPDFText_GetLooseCharBox(handle, word.end() - 1, ctypes.byref(box))
        last = phrases[-1] if phrases else None
        if (
            last
            and abs(last.middle - middle) < height / 2
            and -height < left - last.right < _COLUMN_GAP * height
        ):
            last.text, last.right = f"{last.text} {letters}", max(box.right, left)
        else:
            phrases.append(Phrase(letters, left, max(box.right, left), middle, height))
    characters.close()
    page.close()
    return phrases


def _content(pages: list[list[Phrase]]) -> Content:
    outline = Outline()
    grids: list[tuple[Grid, str, list[int]]] = []
    for number, phrases in enumerate(pages, 1):
        outline.end_passage()
        tables = find_tables(phrases)
        owners = {id(phrase): table for table in tables for phrase in table.phrases}
        lines: list[str] = []
        written: set[int] = set()
        for before, phrase in zip([None, *phrases], phrases, strict=False):
            table = owners.get(id(phrase))
            if table and id(table) not in written:
                written.add(id(table))
                lines += ["", *(" | ".join(row) for row in table.rows)]
            elif not table and before and id(before) not in owners and before.beside(phrase):
                lines[-1] += f" {phrase.text}"
            elif not table:
                apart = before and abs(before.middle - phrase.middle) > 1.8 * phrase.height
                lines += ["", phrase.text] if apart else [phrase.text]
        for paragraph in "\n".join(lines).split("\n\n"):
            outline.paragraph(paragraph, f"page {number}")
        for table in tables:
            if (
                grids
                and table is tables[0]
                and grids[-1][2][-1] == number - 1
                and continues(grids[-1][0].rows, table)
            ):
                grids[-1][0].rows += table.rows
                grids[-1][2].append(number)
            else:
                grids.append((Grid("", table.rows), table.caption, [number]))
    for grid, caption, numbers in grids:
        location = f"page {numbers[0]}" if len(numbers) == 1 else f"pages {numbers[0]}-{numbers[-1]}"
        outline.table(grid, location, caption, as_text=False)
    for found in outline.content.tables:
        found.warnings.append("columns are inferred from the page's layout")
    return outline.finish()
