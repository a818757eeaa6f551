"""Which tables the catalog has: copies of one table are merged, and each gets a short name."""

import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from itertools import chain
from pathlib import PurePosixPath
from typing import NamedTuple

from envopt.compiler.catalog.outline import Outline, Shape, is_document
from envopt.compiler.programs.ws.words import spellings

SERIES = 5
"""So many files in one folder with the same columns are a series, whatever their names.
Two columns are more often the same by chance, so those take twice as many."""
DATABASES = ("sqlite", "sqlite3", "db", "duckdb")
LONGEST_STEM = 48
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
_DATE = re.compile(rf"(?:[-_ .]*(?:(?<![a-z])(?:{_MONTH}|[qhvw](?=\d)|fy)(?![a-z])|\d+))+", re.IGNORECASE)


class Member(NamedTuple):
    path: str
    number: int
    """Of the table in its file."""


class _Wish(NamedTuple):
    """The parts that a table's name can be made of."""

    folders: tuple[str, ...]
    stem: str
    own: str
    suffix: str


def plan_tables(outlines: dict[str, Outline]) -> dict[str, list[Member]]:
    """The members of each table, by its name."""
    groups = sorted(_merge_series(_dated_copies(outlines), outlines))
    return dict(zip(_unique([_wish(group, outlines) for group in groups]), groups, strict=True))


def _dated_copies(outlines: dict[str, Outline]) -> list[list[Member]]:
    groups: dict[object, list[Member]] = defaultdict(list)
    for path, outline in outlines.items():
        # Linked tables merge only where their whole files do, or their links would break.
        whole = repr([shape for shape in outline.shapes if shape.is_linked])
        masked = [_DATE.sub("#", shape.name) for shape in outline.shapes]
        series = path if is_document(path) else _DATE.sub("#", path)
        for number, shape in enumerate(outline.shapes):
            name = masked[number] if masked.count(masked[number]) == 1 else shape.name
            key = (series, name, tuple(shape.columns), shape.is_linked and whole)
            groups[key].append(Member(path, number))
    return list(groups.values())


def _merge_series(groups: list[list[Member]], outlines: dict[str, Outline]) -> list[list[Member]]:
    alike: dict[object, list[Member]] = defaultdict(list)
    merged = []
    for group in groups:
        path, shapes = PurePosixPath(group[0].path), outlines[group[0].path].shapes
        is_alone = len(group) == len(shapes) == 1 and not is_document(group[0].path)
        if is_alone and not shapes[0].is_linked and len(shapes[0].columns) > 1:
            alike[path.parent, path.suffix, tuple(shapes[0].columns)] += group
        else:
            merged.append(group)
    for members in alike.values():
        least = SERIES if len(outlines[members[0].path].shapes[0].columns) > 2 else 2 * SERIES
        merged += [members] if len(members) >= least else [[member] for member in members]
    return merged


def _wish(group: list[Member], outlines: dict[str, Outline]) -> _Wish:
    paths = [PurePosixPath(member.path) for member in group]
    shapes: list[Shape] = [outlines[member.path].shapes[member.number] for member in group]
    folders = [_shared([path.parts[depth] for path in paths]) for depth in range(len(paths[0].parts) - 1)]
    stem, own = _shared([_stem(path) for path in paths]), _shared([shape.name for shape in shapes])
    suffix = _shared([paths[0].suffix])
    if own and (suffix in DATABASES or f"_{stem}_" in f"_{own}_"):
        return _Wish((*folders, stem), own, "", suffix)
    if not stem[:1].isalpha() and any(folders):
        stem = _joined(next(filter(None, reversed(folders))), stem)
    if len(stem) > LONGEST_STEM:
        stem = stem[-LONGEST_STEM:].partition("_")[2] or stem[:LONGEST_STEM]
    return _Wish(tuple(folders), stem, own, suffix)


def _stem(path: PurePosixPath) -> str:
    """Of `sales.csv.gz`, `sales`."""
    return path.with_suffix("").stem if path.suffix.lower() in (".gz", ".bz2", ".xz") else path.stem


def _shared(names: list[str]) -> str:
    """The words that all these names have, as one name."""
    if len(set(names)) > 1:
        names = [_DATE.sub(" ", name) for name in names]
    first, *others = (spellings(name) for name in names)
    return "_".join(word for word in first if all(word in other for other in others))


def _unique(wishes: list[_Wish]) -> list[str]:
    """Files of one name are told apart by the folders that differ, or else by their suffixes."""
    namesakes: dict[str, set[_Wish]] = defaultdict(set)
    for wish in wishes:
        namesakes[wish.stem].add(wish._replace(own=""))
    places = Counter((stem, rival.folders) for stem, rivals in namesakes.items() for rival in rivals)
    holding = Counter(
        (stem, name) for stem, rivals in namesakes.items() for x in rivals for name in {*x.folders}
    )
    names: dict[str, None] = {}
    with closing(sqlite3.connect(":memory:")) as db:
        for wish in wishes:
            telling = [name for name in wish.folders if holding[wish.stem, name] < len(namesakes[wish.stem])]
            dates = [name for name in telling if name[:1].isdigit()]
            is_twin = places[wish.stem, wish.folders] > 1
            named = (name for name in telling if name not in dates)
            base = _joined(*named, wish.stem, *dates, wish.suffix if is_twin else "", wish.own)
            base = base if _is_plain(db, base) else _joined("t", base)
            numbered = (f"{base}_{number}" for number in range(2, len(wishes) + 2))
            names[next(name for name in chain([base], numbered) if name not in names)] = None
    return list(names)


def _joined(*parts: str) -> str:
    return "_".join(filter(None, parts))


def _is_plain(db: sqlite3.Connection, name: str) -> bool:
    """Whether SQLite takes the name without quotes."""
    try:
        db.execute(f"EXPLAIN CREATE TABLE {name} AS SELECT {name}.x FROM (SELECT 1 AS x) {name}")
    except sqlite3.OperationalError:
        return False
    return True
