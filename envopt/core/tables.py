"""Grids of raw cells from delimited text and workbooks, as people save them."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from envopt.core.errors import BadInput
from envopt.core.text import decode_naming, is_binary, read_bytes

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ZIP_MAGIC = b"PK\x03\x04"
OLE_MAGIC = b"\xd0\xcf\x11\xe0"
SEPARATORS = ",\t;|"

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_SAMPLE_CHARACTERS = 64_000
_SAMPLE_ROWS = 100


class Quantity(float):
    """A workbook's number that is shown with a currency or "%". It is the stored value: 25% is 0.25."""

    unit: str

    def __new__(cls, value: float, unit: str = "") -> "Quantity":
        quantity = super().__new__(cls, value)
        quantity.unit = unit
        return quantity

    def __str__(self) -> str:
        return repr(self).removesuffix(".0")


@dataclass
class Grid:
    """One sheet, or one delimited file. `rows[0][0]` is cell A1, and all rows are equally long.

    An empty cell is "". Delimited text gives only strings; a workbook also gives int, float, Quantity,
    bool, date, datetime, time and timedelta.
    """

    name: str
    """The sheet's name; "" for delimited text."""
    rows: list[list[Any]]
    merged: list[tuple[int, int, int, int]] = field(default_factory=list)
    """Top, left, bottom and right of each merged range, inclusive, from 0. Its value is at the top left."""
    separator: str = ""
    hidden: bool = False
    warnings: list[str] = field(default_factory=list)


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
        raise BadInput("damaged, or neither delimited text nor a workbook")
    text, encoding = decode_naming(data)
    grid = parse_delimited(text, "\t" if suffix in (".tsv", ".tab") else ",")
    if not encoding.startswith("utf"):
        grid.warnings.append(f"not UTF-8; read as {encoding}")
    return [grid]


def parse_delimited(text: str, usual: str = ",") -> Grid:
    """Split text at the separator that it uses; `usual` wins a tie."""
    csv.field_size_limit(2**31 - 1)
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = find_separator(text, usual)
    rows, warnings = _split(text, separator)
    width = max(map(len, rows), default=0)
    if width * len(rows) > 1_000_000 + 20 * len(text):
        raise BadInput(f"not a table: one line has {width:,} fields, and most have far fewer")
    for row in rows:
        if len(row) < width:
            row.extend([""] * (width - len(row)))
    return Grid("", rows, separator=separator, warnings=warnings)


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


def _split(text: str, separator: str) -> tuple[list[list[str]], list[str]]:
    padded = f'{separator} "' in text and f'{separator}"' not in text.replace(f'{separator}""', "")

    def rows(**dialect: Any) -> list[list[str]]:
        return list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=padded, **dialect))

    try:
        return rows(strict=True), []
    except csv.Error:
        pass
    if '\\"' in text:
        try:
            return rows(strict=True, escapechar="\\"), []
        except csv.Error:
            pass
    return _split_despite_stray_quotes(text, separator)


def _split_despite_stray_quotes(text: str, separator: str) -> tuple[list[list[str]], list[str]]:
    """A quote that never closes must not swallow the lines after it."""
    lines = [line + "\n" for line in text.removesuffix("\n").split("\n")]
    rows: list[list[str]] = []
    broken: list[int] = []
    at = 0
    while at < len(lines):
        following = (lines[index] for index in range(at, min(at + 1000, len(lines))))
        reader = csv.reader(following, delimiter=separator, strict=True)
        try:
            rows.append(next(reader))
            at += reader.line_num
        except csv.Error:
            rows.append(_split_line(lines[at][:-1], separator))
            at += 1
            broken.append(at)
    if not broken:
        return rows, []
    return rows, [f"unbalanced quotes on {len(broken)} line(s), first on line {broken[0]}; kept as written"]


def _split_line(line: str, separator: str) -> list[str]:
    mark = re.escape(separator)
    cells = re.findall(f'(?:^|{mark})(?:"((?:[^"]|"(?!{mark}))*)"(?={mark}|$)|([^{mark}]*))', line)
    return [quoted.replace('""', '"') or bare for quoted, bare in cells]
