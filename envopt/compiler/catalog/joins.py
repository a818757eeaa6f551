"""Join keys found from the values: a column whose values nearly all stand in another table's key."""

import re
from collections import Counter, defaultdict

from envopt.compiler.catalog.glossary import key_of
from envopt.compiler.catalog.profile import Key
from envopt.compiler.programs.ws.records import Column, Item, Join

CONTAINED = 0.85
_YEAR = re.compile(r"(FY ?|Q[1-4] )?(1[6-9]|2[01])\d\d([-–/](\d\d){1,2}|[- ]?Q[1-4])?", re.IGNORECASE)
_ID = re.compile(r"(^|_)(id|key|no|nr|code|zip|ref|sku)$|[a-z]Id$|ID$")


def find_joins(items: dict[int, Item], keys: dict[int, list[Key]]) -> dict[int, list[Join]]:
    """For each table, at most one parent for each column that its file does not already link."""
    columns = {(number, column.name): column for number in keys for column in items[number].columns}
    samples = {(number, key.column): key.sample for number, own in keys.items() for key in own}
    holders: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for place, sample in samples.items():
        for value in sample:
            holders[value].append(place)
    best: dict[tuple[int, str], tuple[tuple[object, ...], Join]] = {}
    for parent, key in ((number, key) for number, own in keys.items() for key in own):
        shared = Counter(place for value in key.every for place in holders.get(value, ()))
        for (child, name), count in shared.items():
            pair = (items[child], columns[child, name], items[parent], columns[parent, key.column])
            if child != parent and count >= CONTAINED * len(samples[child, name]) and _is_plausible(*pair):
                merit = (
                    _is_named(*pair[1:]),
                    _closeness(pair[0], pair[2]),
                    count,
                    -pair[2].rows,
                    pair[2].name,
                )
                if (child, name) not in best or merit > best[child, name][0]:
                    best[child, name] = merit, Join([name], items[parent].name, [key.column], False)
    found: dict[int, list[Join]] = defaultdict(list)
    for (child, name), (_, join) in sorted(best.items(), key=lambda entry: entry[0]):
        if not any(name in declared.columns for declared in items[child].joins):
            found[child].append(join)
    return found


def _is_year(column: Column) -> bool:
    """Tables of any subject share their years."""
    is_years = all(
        _YEAR.fullmatch(str(value)) for value in (*column.values, column.low, column.high) if value
    )
    return is_years and not _ID.search(column.name)


def _is_plausible(child: Item, column: Column, parent: Item, key: Column) -> bool:
    if _is_year(column):
        return False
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
    name, table = key_of(column.name), parent.name.rpartition("_")[2].rstrip("s")
    return (name == key_of(key.name) and name != "id") or (len(table) > 2 and table in name)


def _closeness(first: Item, second: Item) -> int:
    """How many leading parts of their paths are the same. Files at the root are near each other."""
    paths = [item.sources[0].split("/") for item in (first, second)]
    same = next(
        (at for at, (one, other) in enumerate(zip(*paths, strict=False)) if one != other), len(paths[0])
    )
    return same + (len(paths[0]) == len(paths[1]) == 1)
