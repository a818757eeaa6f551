"""The sure tables of a PDF, put together across its pages and typed."""

from dataclasses import dataclass

from envopt.compiler.content import Column, Table
from envopt.compiler.shaping.lines import Line
from envopt.compiler.shaping.names import sql_name
from envopt.compiler.shaping.page_tables import MARGIN_LINES, PageTable
from envopt.compiler.shaping.totals import find_totals
from envopt.compiler.shaping.typed import typed_table
from envopt.compiler.shaping.values import Style

_NEAR_LINES = 4


@dataclass
class Placed:
    table: PageTable
    title: str
    first_page: int
    last_page: int
    lines_below: int
    """On its last page."""
    is_whole: bool = True


def sure_tables(parts: list[Placed]) -> list[Table]:
    wholes: list[Placed] = []
    for part in parts:
        if wholes and _goes_on(wholes[-1], part):
            _extend(wholes[-1], part)
        else:
            if wholes and part.first_page == wholes[-1].last_page and not part.table.header:
                last = wholes[-1]
                is_close = (
                    last.lines_below - part.lines_below - (part.table.end - part.table.start) <= _NEAR_LINES
                )
                last.is_whole = not (is_close and _in_line(last, part))
            wholes.append(part)
    sure = (whole for whole in wholes if whole.table.header and whole.table.is_clean)
    return [table for whole in sure if len(whole.table.rows) > 1 for table in _typed(whole)]


def _goes_on(last: Placed, part: Placed) -> bool:
    """From the foot of one page to the top of the next, under no header or under the same one."""
    table = part.table
    if part.first_page != last.last_page + 1 or max(last.lines_below, table.start) > MARGIN_LINES:
        return False
    return not table.header or (
        table.header == last.table.header and (not table.start or part.title == last.title)
    )


def _in_line(last: Placed, part: Placed) -> bool:
    before, after = last.table.columns, part.table.columns
    return len(before) == len(after) and all(
        a[0] < b[1] and b[0] < a[1] for a, b in zip(before, after, strict=True)
    )


def _extend(last: Placed, part: Placed) -> None:
    last.table.is_clean &= part.table.is_clean and (_in_line(last, part) or bool(part.table.header))
    last.table.rows += part.table.rows
    last.last_page, last.lines_below = part.last_page, part.lines_below


def _typed(whole: Placed) -> list[Table]:
    """The rows as they are printed. Only a last row that adds up all others is kept apart."""
    header, rows = whole.table.header, whole.table.rows
    names = [sql_name(text) or "item" for text in header]
    if "(" in header[0] or len(header[0].split()) > 3:  # It gives a unit or a period, and names no column.
        names[0] = "item"
    columns = [Column(name, text) for name, text in zip(names, header, strict=True)]
    table, _ = typed_table(columns, list(zip(*rows, strict=True)), Style("."))
    first, last = whole.first_page, whole.last_page
    table.name, table.title = f"page_{first}", whole.title
    table.location = f"page {first}" if first == last else f"pages {first}-{last}"
    if not whole.is_whole:
        table.complete = False
        table.warnings.append(f"the rows below it on page {last} may belong to it; they are only in the text")
    totals, _ = find_totals(
        [Line(at, row, len(row) - row.count(""), False) for at, row in enumerate(rows)], "."
    )
    if totals == [len(rows) - 1] and all(any(row[1:]) for row in rows):
        total = Table(
            f"{table.name}_totals",
            table.columns,
            [table.rows.pop()],
            table.title,
            [],
            table.location,
            "totals",
        )
        return [table, total]
    return [table]
