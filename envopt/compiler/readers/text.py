"""Plain text, source code, and any other file that turns out to be text."""

import csv
import io
import re
from pathlib import Path

from envopt.compiler.content import Content, Unreadable
from envopt.compiler.readers.outline import PASSAGE_CHARACTERS, Outline
from envopt.compiler.shaping.grids import shape_grids
from envopt.core.tables import find_separator, parse_delimited
from envopt.core.text import decode_naming, is_binary

_SAVE_AS = {".pages": "docx", ".ppt": "pptx", ".odp": "pptx", ".msg": "eml"}
_PARAGRAPH = re.compile(r"^.*\S.*(?:\n.*\S.*)*", re.MULTILINE)


def read(path: Path) -> Content:
    text, notes = load_text(path)
    separator = _table_separator(text) if path.suffix.lower() in (".txt", ".dat") else ""
    content = shape_grids([parse_delimited(text, separator)]) if separator else read_plain(text)
    content.notes += notes
    return content


def load_text(path: Path) -> tuple[str, list[str]]:
    """A file's text, and a note if its encoding had to be guessed."""
    with path.open("rb") as file:
        head = file.read(8192)
        if is_binary(head):
            better = _SAVE_AS.get(path.suffix.lower())
            raise Unreadable(
                "binary, in no format that has a reader" + f"; save it as {better}" * bool(better)
            )
        text, encoding = decode_naming(head + file.read())
    return text, [] if encoding.startswith("utf") else [f"not UTF-8; read as {encoding}"]


def read_plain(text: str) -> Content:
    outline = Outline()
    line, seen = 1, 0
    for paragraph in _PARAGRAPH.finditer(text):
        gap = text.count("\n", seen, paragraph.start())
        line, seen = line + gap, paragraph.end()
        add_lines(outline, paragraph[0].split("\n"), line, "\n" * gap)
        line += paragraph[0].count("\n")
    return outline.finish()


def add_lines(outline: Outline, lines: list[str], first: int, joint: str) -> None:
    """Add a paragraph so that each passage knows the line that it starts on."""
    if sum(map(len, lines)) + len(lines) <= PASSAGE_CHARACTERS:
        outline.paragraph("\n".join(lines), f"line {first}", joint)
        return
    for number, line in enumerate(lines, first):
        outline.paragraph(line, f"line {number}", joint if number == first else "\n")


def _table_separator(text: str) -> str:
    """Spreadsheets save tab-separated tables as .txt."""
    separator = find_separator(text, "\t")
    sample = text[:20_000].rpartition("\n")[0] if len(text) > 20_000 else text
    csv.field_size_limit(2**31 - 1)
    rows = [row for row in csv.reader(io.StringIO(sample), delimiter=separator) if row]
    if len(rows) < 3 or len(rows[-1]) < 2 or (separator == "," and ", " in sample[:200]):
        return ""
    regular = [row for row in rows if len(row) == len(rows[-1]) and row[0].strip()]
    return separator if len(regular) >= 0.8 * len(rows) else ""
