"""The tables under WorkBench's tools, and the comparisons that its searches make."""

import csv
import functools
import re
from datetime import datetime
from pathlib import Path
from typing import Any

NOW = "2023-11-30 00:00:00"
ADDRESSES = ("participant_email", "assigned_to_email", "customer_email")

Row = dict[str, Any]


class Refusal(Exception):
    """A call that changes nothing."""


class Table:
    """Its first column is the id."""

    def __init__(self, path: Path) -> None:
        self.rows = [row.copy() for row in _read(path)]
        self.columns = list(self.rows[0])

    def find(self, id: str) -> Row:
        for row in self.rows:
            if row[self.columns[0]] == id:
                return row
        raise Refusal(f"There is no {self.columns[0]} {id}.")

    def read(self, id: str, field: str) -> Row:
        self.require(field)
        return {field: self.find(id)[field]}

    def add(self, digits: int = 8, **cells: str | None) -> str:
        key = self.columns[0]
        id = str(max((int(row[key]) for row in self.rows), default=0) + 1).zfill(digits)
        self.rows.append(dict.fromkeys(self.columns) | _lowered(cells) | {key: id})
        return id

    def update(self, id: str, field: str, value: str) -> str:
        self.require(field)
        self.find(id).update(_lowered({field: value}))
        return "Updated."

    def delete(self, id: str) -> str:
        self.rows.remove(self.find(id))
        return "Deleted."

    def matching(self, **patterns: str | None) -> list[Row]:
        return [r for r in self.rows if all(matches(p, r[name]) for name, p in patterns.items() if p)]

    def require(self, field: str) -> None:
        if field not in self.columns:
            raise Refusal(f"There is no field {field}. The fields are {', '.join(self.columns)}.")


@functools.cache
def _read(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        return [{name: cell or None for name, cell in row.items()} for row in csv.DictReader(file)]


def _lowered(cells: Row) -> Row:
    return {name: cell.lower() if cell and name in ADDRESSES else cell for name, cell in cells.items()}


def matches(pattern: str, cell: str | None) -> bool:
    try:
        return cell is not None and re.search(pattern, cell, re.IGNORECASE) is not None
    except re.error as error:
        raise Refusal(f"{pattern} is not a regular expression: {error}.") from None


def parse_time(text: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=None) if text else None
    except ValueError:
        raise Refusal(f"{text} is not a time like {NOW}.") from None


def between(value: Any, low: Any, high: Any) -> bool:
    if value is None:
        return not (low or high)
    return (not low or low <= value) and (not high or value <= high)
