"""Checks the file that a task asked for. It runs in the sandbox: `python3 check.py WANTED.json`.

WANTED has `file`, and any of:
- `facts` and `words`: figures and patterns that a summary must hold, and about how long it may be;
- `table`: a header and its rows, in any order and anywhere on `sheet` (by default, on any sheet);
- `cells`: for each sheet, the cells that must have changed, and to what;
- `kept`: for each sheet, its old range and a digest of the cells there that must not change.
"""

import hashlib
import json
import re
import sys
from pathlib import Path

SCALES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "mn": 1e6, "mm": 1e6, "million": 1e6,
          "b": 1e9, "bn": 1e9, "billion": 1e9}  # fmt: skip
FIGURE = re.compile(rf"(\d+(?:,\d{{3}})*(?:\.(\d+))?)(?:[\s-]*({'|'.join(SCALES)})\b)?", re.IGNORECASE)
SPARE_WORDS = 1.25


def text_of(path):
    if path.suffix != ".docx":
        return path.read_text(errors="replace")
    import docx

    return "\n".join(paragraph.text for paragraph in docx.Document(path).element.xpath("//w:p"))


def states(text, figure):
    """Rounded to within 1% will do, and a large figure may be in bare millions. Prose carries the sign."""
    for digits, decimals, word in FIGURE.findall(text):
        for scale in [SCALES[word.lower()]] if word else [1e6 if figure > 1e8 else 1, 1]:
            error = abs(float(digits.replace(",", "")) * scale - figure)
            if error <= min(0.501 * scale / 10 ** len(decimals), figure / 100):
                return True
    return False


def summary_faults(text, wanted):
    if (words := sum(any(map(str.isalnum, word)) for word in text.split())) > wanted["words"] * SPARE_WORDS:
        yield f"it has {words} words"
    for number, fact in enumerate(wanted["facts"], 1):
        if not (re.search(fact, text, re.IGNORECASE) if isinstance(fact, str) else states(text, fact)):
            yield f"fact {number} is missing or wrong"


def plain(value):
    """A cell's value, less what saving it with another library may change."""
    if isinstance(value, int | float):
        return round(float(value), 6)
    return "" if value is None else str(value).strip()


def label(value):
    return re.sub(r"[\W_]", "", str(value).casefold().replace("&", "and"))


def same(value, wanted):
    """A list holds the names that a row may go by."""
    if isinstance(wanted, list):
        return any(label(name) in label(value) for name in wanted)
    if isinstance(wanted, str):
        return label(value) == label(wanted)
    try:
        return abs(float(str(value).replace(",", "")) - wanted) < 0.0051
    except ValueError:
        return False


def rows_under(sheet, header):
    """Without totals, and without notes, which fill one cell."""
    rows = iter(sheet.values)
    for row in rows:
        names = [label(str(name).partition("(")[0].partition(",")[0]) for name in row]  # Less a unit.
        if all(label(name) in names for name in header):
            picked = [[row[names.index(label(name))] for name in header] for row in rows]
            filled = [row for row in picked if sum(plain(value) != "" for value in row) > 1]
            return [row for row in filled if "total" not in label(row[0])]
    return []


def holds_table(sheet, table):
    header, *wanted = table
    rows = rows_under(sheet, header)
    return len(rows) == len(wanted) and all(any(all(map(same, row, one)) for row in rows) for one in wanted)


def digest(sheet, area, changed):
    values = [plain(cell.value) for row in sheet[area] for cell in row if cell.coordinate not in changed]
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


def workbook_faults(path, wanted):
    import openpyxl

    book = openpyxl.load_workbook(path, data_only=True)
    sheets = [sheet for sheet in book if label(sheet.title) == label(wanted.get("sheet", sheet.title))]
    if "table" in wanted and not any(holds_table(sheet, wanted["table"]) for sheet in sheets):
        yield "the table is missing or wrong"
    for name, (area, before) in wanted.get("kept", {}).items():
        changed = wanted.get("cells", {}).get(name, {})
        if name not in book or digest(book[name], area, changed) != before:
            yield f"{name} has changed where it should not"
        elif not all(same(book[name][cell].value, value) for cell, value in changed.items()):
            yield f"{name} has not changed as asked"


def faults(wanted):
    path = Path(wanted["file"])
    if not path.is_file():
        return [f"{path} does not exist"]
    return list(summary_faults(text_of(path), wanted) if "facts" in wanted else workbook_faults(path, wanted))


if __name__ == "__main__":
    sys.exit("; ".join(faults(json.loads(Path(sys.argv[1]).read_text()))) or 0)
