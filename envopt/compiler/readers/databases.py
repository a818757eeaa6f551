"""What the readers of database files share."""

from collections.abc import Sequence
from typing import Any

from envopt.compiler.content import Column, Table
from envopt.compiler.shaping.names import sql_name, unique_names
from envopt.compiler.shaping.stored import stored_table


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def sql_names(labels: Sequence[str], fallback: str) -> list[str]:
    return unique_names(sql_name(label) or f"{fallback}_{at}" for at, label in enumerate(labels, 1))


def fetch_table(cursor: Any, room: int) -> Table:
    """The result of a query, cut short, and marked so, if it has more than `room` cells."""
    headers = [column[0] for column in cursor.description]
    limit = max(room, 0) // len(headers)
    rows = cursor.fetchmany(limit + 1)
    columns = [
        Column(name, header) for name, header in zip(sql_names(headers, "column"), headers, strict=True)
    ]
    table = stored_table(columns, list(zip(*rows[:limit], strict=True)) or [()] * len(columns))
    if len(rows) > limit:
        table.complete = False
        table.warnings.append(f"only the first {limit:,} rows: the file is over the limit on cells")
    return table
