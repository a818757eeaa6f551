"""`ws sql`: read-only queries, with errors and empty results that say what to try."""

from __future__ import annotations

import math
import re
import sqlite3
import time
from typing import Any, NamedTuple, Sequence

from .catalog import Catalog, literal, quote
from .records import CELL, LABEL, word_id
from .words import clip, words

SECONDS = 20
CELL_LENGTH = 500
_RECURSIVE = 33
_ALLOWED = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, _RECURSIVE)
_PRAGMAS = ("table_info", "table_xinfo", "table_list", "data_version")
_MATH = {"sqrt": math.sqrt, "pow": math.pow, "power": math.pow, "ceil": math.ceil, "floor": math.floor,
         "ln": math.log, "exp": math.exp}  # fmt: skip


class Result(NamedTuple):
    columns: list[str]
    rows: list[Any]
    total: int
    """More than `rows` holds, where the result is cut."""
    tables: list[int]
    error: str = ""
    notes: Sequence[str] = ()


def statements(text: str) -> list[str]:
    """Split at each semicolon that stands outside quotes and comments."""
    found, start = [], 0
    for end in [match.end() for match in re.finditer(";", text)]:
        if sqlite3.complete_statement(text[start:end]):
            found.append(text[start:end])
            start = end
    blank = re.compile(r"(\s|;|--[^\n]*(\n|$)|/\*.*?\*/)*", re.DOTALL)
    return [statement for statement in [*found, text[start:]] if not blank.fullmatch(statement)]


def run(catalog: Catalog, statement: str, most: int | None, seconds: float = SECONDS) -> Result:
    db = catalog.db
    _add_functions(db)
    read: set[str] = set()
    deadline = time.monotonic() + seconds

    def authorize(action: int, first: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ:
            read.add((first or "").lower())
            return sqlite3.SQLITE_OK
        # Table-valued functions declare themselves by an update of the schema, which touches no file.
        is_declaration = action == sqlite3.SQLITE_UPDATE and first == "sqlite_master"
        is_listing = action == sqlite3.SQLITE_PRAGMA and (first or "").lower() in _PRAGMAS
        return (
            sqlite3.SQLITE_OK if action in _ALLOWED or is_listing or is_declaration else sqlite3.SQLITE_DENY
        )

    db.set_authorizer(authorize)
    db.set_progress_handler(lambda: time.monotonic() > deadline, 20_000)
    try:
        cursor = db.execute(statement)
        rows = cursor.fetchall() if most is None else cursor.fetchmany(most)
        total = len(rows) + sum(1 for _ in cursor)
        columns, error = [column[0] for column in cursor.description or ()], ""
    except (sqlite3.Error, sqlite3.Warning, ValueError) as failure:
        columns, rows, total, error = [], [], 0, str(failure)
    finally:
        db.set_authorizer(lambda *_: sqlite3.SQLITE_OK)
        db.set_progress_handler(None, 0)
    tables = [number for name, number in catalog.tables.items() if name.lower() in read]
    if error:
        return Result([], [], 0, [], _explain(catalog, statement, error, seconds))
    is_empty = not rows or (total == 1 and not any(rows[0]))
    notes = _cautions(catalog, statement, tables) + (
        _spellings(catalog, statement, tables) if is_empty else []
    )
    return Result(columns, rows, total, tables, notes=notes)


def render(result: Result, whole: bool, length: int) -> str:
    """Cells between bars. Unless `whole`, long cells are clipped and rows stop near `length` characters."""
    if result.error:
        return f"error: {result.error}"
    lines, is_clipped = ["|".join(result.columns)], False
    for row in result.rows:
        cells = [_cell(value) for value in row]
        if not whole and any(len(cell) > CELL_LENGTH for cell in cells):
            cells, is_clipped = [clip(cell, CELL_LENGTH) for cell in cells], True
        lines.append("|".join(cells))
        length -= len(lines[-1])
        if length < 0 and not whole:
            break
    if len(lines) <= result.total:
        lines.append(f"(cut: {len(lines) - 1} of {result.total} rows; narrow the query, or add --all)")
    elif is_clipped:
        lines.append("(cut: long cells; add --all)")
    return "\n".join([*(lines if result.total else ["(no rows)"]), *result.notes])


def nearest(name: str, names: Sequence[str], most: int = 3) -> list[str]:
    from difflib import SequenceMatcher

    wanted = name.lower()

    def likeness(other: str) -> float:
        return SequenceMatcher(None, wanted, other.lower()).ratio() + 0.3 * (wanted in other.lower())

    return sorted(dict.fromkeys(names), key=likeness, reverse=True)[:most]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}" if abs(value) >= 1e6 else f"{value:.12g}"
    return "NULL" if value is None else str(value).replace("\n", "\\n").replace("|", "\\|")


def _add_functions(db: sqlite3.Connection) -> None:
    """What models expect of SQL, and only some builds of SQLite have."""
    db.create_function(
        "regexp", 2, lambda pattern, text: text is not None and bool(re.search(pattern, str(text)))
    )
    try:
        db.execute("SELECT sqrt(1)")
    except sqlite3.OperationalError:
        for name, function in _MATH.items():
            db.create_function(name, -1, lambda *given, own=function: None if None in given else own(*given))


def _explain(catalog: Catalog, statement: str, error: str, seconds: float) -> str:
    name = re.split(r"[:.] ?", error.partition(" - ")[0])[-1].strip('"')
    if error.startswith("no such table"):
        return f"{error}. Nearest: {', '.join(nearest(name, list(catalog.tables))) or 'there are no tables'}"
    if error.startswith("no such column"):
        said = set(re.findall(r"\w+", statement.lower()))
        items = [catalog.item(number) for table, number in catalog.tables.items() if table.lower() in said]
        owners = {column.name: item.name for item in items for column in item.columns}
        near = ", ".join(f"{owners[column]}.{column}" for column in nearest(name, list(owners), 5))
        return f"{error}. Nearest: {near}" if near else error
    if error == "interrupted":
        return f"stopped after {seconds:g} s: check that each join has a condition, or add --seconds N"
    if "authoriz" in error or "readonly" in error:
        return "the catalog is read-only: only SELECT and WITH run"
    return error


def _cautions(catalog: Catalog, statement: str, tables: list[int]) -> list[str]:
    """What would make the result quietly wrong."""
    said = set(re.findall(r"\w+", statement.lower()))
    notes, names = [], set(map(str.lower, catalog.tables))
    for item in map(catalog.item, tables):
        names.update(column.name.lower() for column in item.columns)
        if not item.complete:
            notes.append(f"warning: {item.name} is incomplete: {'; '.join(item.warnings)}")
        for column in item.columns:
            computed = rf"(sum|avg|total|min|max)\(\s*(\w+\.)?{column.name}\s*\)|\b{column.name}\s*[<>][^>]"
            is_used = column.name.lower() in said
            if column.doubt == "hidden_rows" and not is_used:
                notes.append(f"warning: {item.name} includes hidden rows; `{column.name} = 0` omits them")
            elif column.doubt in ("mixed", "hidden", "masked") and is_used:
                notes.append(f"warning: {column.name}: {column.note}")
            elif column.doubt == "text" and re.search(computed, statement, re.IGNORECASE):
                notes.append(f"warning: {column.name} is text: {column.note}")
    unquoted = re.sub(r"'[^']*'", "", statement)
    aliases = {alias.lower() for alias in re.findall(r'(?i)\bas\s+"([^"]+)"', unquoted)}
    for name in dict.fromkeys(re.findall(r'"([^"]+)"', unquoted)):
        if tables and name.lower() not in names | aliases:
            near = nearest(
                name, [column.name for number in tables for column in catalog.item(number).columns], 1
            )
            notes.append(f'note: "{name}" is no column, so it was read as text. Nearest column: {near[0]}')
    return notes


def _spellings(catalog: Catalog, statement: str, tables: list[int]) -> list[str]:
    """For each text that the query compares a column with and no row has, what the column does hold."""
    notes = []
    for name, text in re.findall(r"""(?i)(\w+)["`)]?\s*(?:==?|like|in\s*\()\s*'((?:[^']|'')*)'""", statement):
        text, operator = text.replace("''", "'"), "LIKE" if "%" in text else "="
        for number in tables:
            item = catalog.item(number)
            for at, column in enumerate(item.columns):
                table = quote(item.name)
                test = f"SELECT 1 FROM {table} WHERE {quote(column.name)} {operator} ? LIMIT 1"
                if column.name.lower() == name.lower() and not catalog.all(test, text):
                    values = _similar_values(catalog, number, at, text) or list(column.values)
                    held = ", ".join(clip(literal(value), 80) for value in values[:8])
                    wanted = "like " * (operator == "LIKE") + literal(text)
                    notes.append(f"note: no {item.name}.{column.name} is {wanted}. It has {held}")
    return notes


def _similar_values(catalog: Catalog, number: int, column: int, text: str) -> list[Any]:
    item = catalog.item(number)
    match = " OR ".join(f'"{word[:5]}"*' for word in words(text)) or '""'
    sql = (
        f"SELECT {quote(item.columns[column].name)} FROM {quote(item.name)} WHERE _rowid_ IN (SELECT row"
        " FROM _words WHERE _words MATCH ? AND rowid BETWEEN ? AND ? AND rowid >> 20 & 4095 = ? LIMIT 300)"
    )
    values = catalog.all(sql, match, word_id(number, LABEL), word_id(number, CELL + 1), column)
    return nearest(text, [str(value) for (value,) in values], 5)
