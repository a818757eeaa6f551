"""Which tables the catalog has: copies of one table are merged, and each gets a short name."""

import re
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import PurePosixPath
from typing import NamedTuple

from envopt.compiler.catalog.outline import Outline, Shape
from envopt.compiler.ws.words import spellings

SERIES = 5
"""So many files in one folder with the same columns are a series, whatever their names."""
DATABASES = (".sqlite", ".sqlite3", ".db", ".duckdb")
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
_DATE = re.compile(rf"(?:[-_ .]*(?:(?<![a-z])(?:{_MONTH}|[qhvw](?=\d)|fy)(?![a-z])|\d+))+", re.IGNORECASE)


class Member(NamedTuple):
    path: str
    number: int
    """Of the table in its file."""


def plan_tables(outlines: dict[str, Outline]) -> dict[str, list[Member]]:
    """The members of each table, by its name."""
    groups = sorted(_merge_series(_dated_copies(outlines), outlines))
    return dict(zip(_unique([_names(group, outlines) for group in groups]), groups, strict=True))


def _dated_copies(outlines: dict[str, Outline]) -> list[list[Member]]:
    groups: dict[object, list[Member]] = defaultdict(list)
    for path, outline in outlines.items():
        # Linked tables merge only where their whole files do, or their links would break.
        whole = repr([shape for shape in outline.shapes if shape.is_linked])
        masked = [_DATE.sub("#", shape.name) for shape in outline.shapes]
        for number, shape in enumerate(outline.shapes):
            name = masked[number] if masked.count(masked[number]) == 1 else shape.name
            key = (_DATE.sub("#", path), name, tuple(shape.columns), shape.is_linked and whole)
            groups[key].append(Member(path, number))
    return list(groups.values())


def _merge_series(groups: list[list[Member]], outlines: dict[str, Outline]) -> list[list[Member]]:
    alike: dict[object, list[Member]] = defaultdict(list)
    merged = []
    for group in groups:
        path, shapes = PurePosixPath(group[0].path), outlines[group[0].path].shapes
        if len(group) == len(shapes) == 1 and not shapes[0].is_linked and len(shapes[0].columns) > 2:
            alike[path.parent, path.suffix, tuple(shapes[0].columns)] += group
        else:
            merged.append(group)
    for members in alike.values():
        merged += [members] if len(members) >= SERIES else [[member] for member in members]
    return merged


def _names(group: list[Member], outlines: dict[str, Outline]) -> tuple[list[str], str, str]:
    """The folders that can tell it from a namesake, the name itself, and the file's extension."""
    paths = [PurePosixPath(member.path) for member in group]
    shapes: list[Shape] = [outlines[member.path].shapes[member.number] for member in group]
    folders = [_shared([path.parts[depth] for path in paths]) for depth in range(len(paths[0].parts) - 1)]
    stem, own = _shared([path.stem for path in paths]), _shared([shape.name for shape in shapes])
    if own and (paths[0].suffix.lower() in DATABASES or f"_{stem}_" in f"_{own}_"):
        return [*folders, stem], own, paths[0].suffix
    if not stem[:1].isalpha() and any(folders):
        stem = "_".join(filter(None, (next(filter(None, reversed(folders))), stem)))
    return folders, "_".join(filter(None, (stem[-48:].lstrip("_"), own))), paths[0].suffix


def _shared(names: list[str]) -> str:
    """The words that all these names have, as one name."""
    if len(set(names)) > 1:
        names = [_DATE.sub(" ", name) for name in names]
    first, *others = (spellings(name) for name in names)
    return "_".join(word for word in first if all(word in other for other in others))


def _unique(wanted: list[tuple[list[str], str, str]]) -> list[str]:
    namesakes: dict[str, list[int]] = defaultdict(list)
    for at, (_, name, _) in enumerate(wanted):
        namesakes[name].append(at)
    names: dict[str, None] = {}
    with closing(sqlite3.connect(":memory:")) as db:
        for folders, name, suffix in wanted:
            rivals = [wanted[at] for at in namesakes[name]]
            common = set.intersection(*(set(rival[0]) for rival in rivals))
            telling = [folder for folder in folders if folder not in common]
            is_twin = (
                sum(rival[0] == folders for rival in rivals) > 1 and len({rival[2] for rival in rivals}) > 1
            )
            front, back = (
                [part for part in telling if not part[:1].isdigit()],
                [p for p in telling if p[:1].isdigit()],
            )
            base = "_".join(filter(None, (*front, name, *back, (is_twin and _shared([suffix])) or "")))
            base = base if _is_plain(db, base) else f"t_{base}".rstrip("_")
            numbered = (f"{base}_{number}" for number in range(2, len(wanted) + 2))
            names[base if base not in names else next(other for other in numbered if other not in names)] = (
                None
            )
    return list(names)


def _is_plain(db: sqlite3.Connection, name: str) -> bool:
    """Whether SQLite takes the name without quotes."""
    try:
        db.execute(f"EXPLAIN CREATE TABLE {name} AS SELECT {name}.x FROM (SELECT 1 AS x) {name}")
    except sqlite3.OperationalError:
        return False
    return True
