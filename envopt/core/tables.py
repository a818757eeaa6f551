"""Grids of raw cells from delimited text and workbooks, as people save them."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.grid import ZIP_MAGIC, Grid
from envopt.core.text import decode_naming, is_binary, read_bytes

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
OLE_MAGIC = b"\xd0\xcf\x11\xe0"
SEPARATORS = ",\t;|"

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_WORDS = re.compile(r"\w\W*[,;|\t]\W*\w")
_SAMPLE_CHARACTERS = 64_000
_SAMPLE_ROWS = 100


def read_grids(path: str | Path) -> list[Grid]:
    """Every sheet of a workbook, or the one grid of a delimited file. The content decides which it is."""
    data = read_bytes(path)
    try:
        return parse_grids(data, Path(path).suffix.lower())
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error


def parse_grids(data: bytes, suffix: str = "") -> list[Grid]:
    if data.startswith((ZIP_MAGIC, OLE_MAGIC)):
        from envopt.core.workbooks import parse_workbook

        return parse_workbook(data)
    if is_binary(data):
        raise BadInput("damaged, or not text or a workbook; UTF-16 text may need a byte order mark")
    text, encoding = decode_naming(data)
    grid = parse_delimited(text, usual_separator(suffix))
    if not encoding.startswith("utf"):
        grid.warnings.append(f"not UTF-8; read as {encoding}")
    return [grid]


def usual_separator(suffix: str) -> str:
    return "\t" if suffix.lower() in (".tsv", ".tab") else ","


def parse_delimited(text: str, usual: str = ",") -> Grid:
    """Split text at the separator that it uses; `usual` wins a tie."""
    separator, text = take_separator(text, usual)
    rows, broken = split_rows(text, separator)
    width = max(map(len, rows), default=0)
    if width * len(rows) > 1_000_000 + 20 * len(text):
        raise BadInput(f"not a table: one line has {width:,} fields, and most have far fewer")
    for row in rows:
        if len(row) < width:
            row.extend([""] * (width - len(row)))
    return Grid("", rows, separator=separator, warnings=quote_warnings(broken))


def take_separator(text: str, usual: str = ",") -> tuple[str, str]:
    """The separator, and the text without a first line that declares it."""
    if declared := _SEPARATOR_LINE.match(text):
        return declared[1], text[declared.end() :]
    return find_separator(text, usual), text


def quote_warnings(broken: list[int]) -> list[str]:
    if not broken:
        return []
    return [f"unbalanced quotes on {len(broken)} line(s), first on line {broken[0]}; kept as written"]


def find_separator(text: str, usual: str = ",") -> str:
    """The separator that gives the most lines the same number of fields."""
    sample = text[:_SAMPLE_CHARACTERS]
    present = [separator for separator in SEPARATORS if separator in sample]
    scores = {separator: _regularity(sample, separator) for separator in present}
    # Commas also stand inside numbers and names, so an equally regular rarer separator wins.
    best = max(present, key=lambda s: (scores[s], s == usual != ",", s != ","), default=usual)
    chosen = best if present and scores[best][0] >= 0.5 else usual
    return "\t" if chosen == "," and "\t" not in text and _is_one_column(sample) else chosen


def _is_one_column(sample: str) -> bool:
    """A spreadsheet that separates by semicolons saves one column with its commas unquoted."""
    header, *lines = [line for line in sample.split("\n")[:_SAMPLE_ROWS] if line] or [""]
    with_comma = [line for line in lines if "," in line]
    if "," in header or '"' in sample or not with_comma:
        return False
    numbers = all(re.fullmatch(r"-?[\d.]+(,\d+)?", line) for line in lines)
    return numbers or (len(with_comma) * 2 < len(lines) and all(", " in line for line in with_comma))


def _regularity(sample: str, separator: str) -> tuple[float, int]:
    reader = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    rows = [row for row in islice(reader, _SAMPLE_ROWS) if row]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0, 0
    count = max(widths.values())
    share = (count + 0.6 * (widths.total() - count)) / len(rows)
    stray_quotes = sum(cell.count('"') % 2 or cell.endswith('"') for row in rows for cell in row)
    return round(share, 2), -stray_quotes


def split_rows(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the numbers of the lines whose quotes do not balance."""
    csv.field_size_limit(2**31 - 1)
    padded = f'{separator} "' in text and f'{separator}"' not in text.replace(f'{separator}""', "")
    for escape in (None, "\\") if '\\"' in text else (None,):
        reader = csv.reader(
            io.StringIO(text), delimiter=separator, skipinitialspace=padded, strict=True, escapechar=escape
        )
        try:
            rows = list(reader)
        except csv.Error:
            continue
        if len(rows) == reader.line_num or not any(_may_hold_rows(row, separator) for row in rows):
            return rows, []
        repaired, broken = _split_despite_stray_quotes(text, separator)
        return (repaired, broken) if broken else (rows, [])
    return _split_despite_stray_quotes(text, separator)


def _may_hold_rows(row: list[str], separator: str) -> bool:
    """Whether a cell of several lines has separators as a table has them, and not as prose does."""
    cells = (cell for cell in row if "\n" in cell and separator in cell)
    return any(
        separator == "\t" or (f"{separator} " not in cell and (len(row) > 2 or cell[-1].isdigit()))
        for cell in cells
    )


def _split_despite_stray_quotes(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """A quote must not swallow the lines after it, whether it never closes or an inch mark closes it."""
    lines = [line + "\n" for line in text.removesuffix("\n").split("\n")]
    rows: list[list[str]] = []
    broken: list[int] = []
    at = 0
    while at < len(lines):
        following = (lines[index] for index in range(at, min(at + 1000, len(lines))))
        reader = csv.reader(following, delimiter=separator, strict=True)
        row = None
        with suppress(csv.Error):
            row = next(reader)
        taken = lines[at : at + reader.line_num]
        if row is None or (rows and _may_hold_rows(row, separator) and _are_rows(taken, separator, rows[-1])):
            rows.append(_split_line(lines[at][:-1], separator))
            at += 1
            broken.append(at)
        else:
            rows.append(row)
            at += len(taken)
    return rows, broken


def _are_rows(lines: list[str], separator: str, above: list[str]) -> bool:
    filled = [line for line in lines if line.strip()]
    return all(line.count(separator) == len(above) - 1 and _WORDS.search(line) for line in filled)


def _split_line(line: str, separator: str) -> list[str]:
    mark = re.escape(separator)
    cells = re.findall(f'(?:^|{mark})(?:"((?:[^"]|"(?!{mark}))*)"(?={mark}|$)|([^{mark}]*))', line)
    return [quoted.replace('""', '"') or bare for quoted, bare in cells]
