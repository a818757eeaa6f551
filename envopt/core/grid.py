"""The raw cells of a sheet or of a delimited file."""

from dataclasses import dataclass, field
from typing import Any

ZIP_MAGIC = b"PK\x03\x04"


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
    hidden_rows: set[int] = field(default_factory=set)
    """From 0. A filter and a collapsed group hide rows too."""
    hidden_columns: set[int] = field(default_factory=set)
