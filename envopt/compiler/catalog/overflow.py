"""Counting a column's distinct values where they are too many for memory."""

import tempfile
import zlib
from collections.abc import Collection, Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

from envopt.compiler.content import Cell

if TYPE_CHECKING:
    import duckdb

LARGEST_KEY = 20_000


class Overflow:
    """The values that a tally has no room for. DuckDB counts their hashes, on disk."""

    def __init__(self) -> None:
        self.lowest: list[int] = []
        """As `lowest_hashes` of all the values."""
        self.ends: set[Cell] = set()
        """The least and the greatest value of each type."""
        self._table = f"hashes_{id(self)}"
        _database().execute(f"CREATE OR REPLACE TABLE {self._table} (hash BIGINT)")

    def add(self, values: Collection[Cell], is_key: bool) -> None:
        import numpy

        hashes = numpy.fromiter(map(hash, values), numpy.int64, len(values))
        _database().register("hashes", {"hash": hashes})
        _database().execute(f"INSERT INTO {self._table} SELECT * FROM hashes")
        kinds = set(map(type, values))
        for kind in kinds:
            alike: Collection[Any] = [x for x in values if type(x) is kind] if len(kinds) > 1 else values
            self.ends |= {min(alike), max(alike)}
        if is_key:
            limit = self.lowest[-1] if len(self.lowest) == LARGEST_KEY else 1 << 32
            self.lowest = sorted({*self.lowest, *filter(limit.__gt__, _hashes(values))})[:LARGEST_KEY]

    def count(self) -> int:
        """It can be asked once."""
        ((count,),) = _database().execute(f"SELECT count(DISTINCT hash) FROM {self._table}").fetchall()
        _database().execute(f"DROP TABLE {self._table}")
        return int(count)


def lowest_hashes(values: Iterable[Cell], overflow: Overflow | None) -> list[int]:
    """The lowest hashes of a long key still hold the lowest hashes of most columns that refer to it."""
    return sorted([*_hashes(values), *(overflow.lowest if overflow else ())])[:LARGEST_KEY]


def _hashes(values: Iterable[Cell]) -> Iterable[int]:
    return map(zlib.crc32, map(str.encode, map(str, values)))


@cache
def _database() -> "duckdb.DuckDBPyConnection":
    """In a worker's temporary folder, which goes with the worker."""
    import duckdb

    return duckdb.connect(
        f"{tempfile.mkdtemp()}/values.duckdb", config={"threads": 1, "memory_limit": "200MB"}
    )
