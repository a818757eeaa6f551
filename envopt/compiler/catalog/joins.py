"""Join keys found from the values: a column whose values nearly all stand in another table's key."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from envopt.compiler.catalog.glossary import key_of
from envopt.compiler.catalog.profile import Key
from envopt.compiler.programs.ws.records import Column, Item, Join
from envopt.compiler.programs.ws.words import spellings

CONTAINED = 0.85
NEAREST = 24
_YEAR = re.compile(r"(FY ?|Q[1-4] )?(1[6-9]|2[01])\d\d([-–/](\d\d){1,2}|[- ]?Q[1-4])?", re.IGNORECASE)
_ID = re.compile(r"(^|_)(id|key|no|nr|code|zip|ref|sku)$|[a-z]Id$|ID$")


def find_joins(items: dict[int, Item], keys: dict[int, list[Key]]) -> dict[int, list[Join]]:
    """For each table, at most one parent for each column that its file does not already link."""
    columns = {(number, column.name): column for number in keys for column in items[number].columns}
    parents = _Parents(items, keys)
    found: dict[int, list[Join]] = defaultdict(list)
    for number, own in keys.items():
        child = items[number]
        for name, sample, _ in sorted(own):
            column = columns[number, name]
            if _is_year(column) or any(name in declared.columns for declared in child.joins):
                continue
            merits = []
            for place, count in parents.holding(sample, child, name):
                parent, key = items[place[0]], columns[place]
                if parent is not child and _is_plausible(child, column, parent, key):
                    is_named = _is_named(column, parent, key)
                    merits.append(
                        (is_named, _closeness(child, parent), count, -parent.rows, parent.name, key.name)
                    )
            if merits:
                *_, table, key_name = max(merits, key=lambda merit: merit[:-1])
                found[number].append(Join([name], table, [key_name], False))
    return found


class _Parents:
    """The columns in which each row has its own value, in the order of their paths."""

    def __init__(self, items: dict[int, Item], keys: dict[int, list[Key]]) -> None:
        sampled = {value for own in keys.values() for key in own for value in key.sample}
        order = sorted(keys, key=lambda number: items[number].sources[0])
        unique = [(number, key) for number in order for key in keys[number] if key.every]
        self._places = [(number, key.column) for number, key in unique]
        self._paths = [items[number].sources[0] for number, _ in unique]
        self._values = [sampled.intersection(key.every) for _, key in unique]
        self._by_value: dict[int, list[int]] = defaultdict(list)
        self._by_name: dict[str, list[int]] = defaultdict(list)
        for at, (number, _) in enumerate(unique):
            self._by_name[_subject(items[number])].append(at)
            for value in self._values[at]:
                self._by_value[value].append(at)

    def holding(self, sample: list[int], child: Item, name: str) -> Iterator[tuple[tuple[int, str], int]]:
        """Those with nearly all of the sample, and how much. Of very many, only the named and the nearest."""
        # A parent must have one of any so many values, so the rarest will do.
        rarest = sorted((self._by_value.get(value, []) for value in sample), key=len)
        groups = rarest[: int((1 - CONTAINED) * len(sample)) + 1]
        groups += [self._by_name.get(word.rstrip("s"), []) for word in spellings(name)]
        here, candidates = bisect_left(self._paths, child.sources[0]), set()
        for group in groups:
            start = max(bisect_left(group, here) - NEAREST // 2, 0) if len(group) > NEAREST else 0
            candidates.update(group[start : start + NEAREST])
        for at in sorted(candidates):
            if (count := len(self._values[at].intersection(sample))) >= CONTAINED * len(sample):
                yield self._places[at], count


def _is_year(column: Column) -> bool:
    """Tables of any subject share their years."""
    is_years = all(
        _YEAR.fullmatch(str(value)) for value in (*column.values, column.low, column.high) if value
    )
    return is_years and not _ID.search(column.name)


def _is_plausible(child: Item, column: Column, parent: Item, key: Column) -> bool:
    if any(key.name in join.columns for join in parent.joins):
        return False  # The key is itself a reference, and its own parent is the better one.
    if column.distinct == child.rows and (child.rows, child.name) > (parent.rows, parent.name):
        return False  # Of two keys that match, only one refers to the other.
    is_near = _closeness(child, parent) > 0
    if column.distinct == child.rows and parent.joins:
        return False  # A list inside another table is no parent of a table with its own key.
    if all(str(value).isdecimal() and int(str(value)) < 100_000 for value in column.values):
        # Small numbers match by chance.
        is_own_counter = column.distinct == child.rows and key_of(column.name) == "id"
        return (is_near or column.type == "text") and _is_named(column, parent, key) and not is_own_counter
    if is_near:
        return _is_named(column, parent, key) or (column.distinct >= 5 and not parent.joins)
    return all(
        any(mark in str(value) for mark in "@0123456789") and len(str(value)) > 5 for value in column.values
    )


def _is_named(column: Column, parent: Item, key: Column) -> bool:
    name, table = key_of(column.name), _subject(parent)
    return (name == key_of(key.name) and name != "id") or (len(table) > 2 and table in name)


def _subject(table: Item) -> str:
    return table.name.rpartition("_")[2].rstrip("s")


def _closeness(first: Item, second: Item) -> int:
    """How many leading parts of their paths are the same. Files at the root are near each other."""
    paths = [item.sources[0].split("/") for item in (first, second)]
    same = next(
        (at for at, (one, other) in enumerate(zip(*paths, strict=False)) if one != other), len(paths[0])
    )
    return same + (len(paths[0]) == len(paths[1]) == 1)
