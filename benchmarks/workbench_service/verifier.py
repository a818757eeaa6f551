"""A task is passed when the tables are as its reference actions, a JSON argument, would leave them."""

import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .office import Office
from .tables import Refusal, Row

DATA = Path("data")
STATE = "state.json"
CASE_SENSITIVE = ("status", "list_name", "board")

State = dict[str, list[Row]]


def replay(data: Path, calls: Iterable[Row]) -> State:
    office = Office(data)
    for call in calls:
        with suppress(Refusal):
            office.call(call.get("tool", ""), call.get("args", {}))
    return office.state


def differing(state: State, expected: State) -> list[str]:
    """The names of the tables that differ."""
    unequal = [name for name in expected if state[name] != expected[name]]
    return [name for name in unequal if _comparable(state[name]) != _comparable(expected[name])]


def _comparable(rows: list[Row]) -> list[Row]:
    return [
        {name: cell.lower() if cell and name not in CASE_SENSITIVE else cell for name, cell in row.items()}
        for row in rows
    ]


if __name__ == "__main__":
    final = json.loads(Path(STATE).read_text()) if Path(STATE).exists() else replay(DATA, [])
    if tables := differing(final, replay(DATA, json.loads(sys.argv[1]))):
        sys.exit(f"not as expected: {', '.join(tables)}")
