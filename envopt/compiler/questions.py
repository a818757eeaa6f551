"""Questions about a catalog's tables, with answers computed from them."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

from envopt.compiler.programs.ws.catalog import Catalog, quote
from envopt.compiler.programs.ws.records import Column, Item
from envopt.core.files import digest_json
from envopt.tasks.task import Task

LARGEST_TABLE = 50_000
MOST_CATEGORIES = 12
LONGEST_NAME = 4
"""Words, of a column that a question may name."""

_NO_AMOUNT = re.compile(
    r"\b(id|no|num|number|code|zip|postal|phone|index|rank|year|season|month|week|day|date|time"
    r"|lat|latitude|lon|long|longitude)\b"
)
_ADDS_UP = re.compile(
    r"\b(amount|total|count|quantity|qty|stock|units|sales|revenue|cost|spend|budget|[a-z]{3,}[^sui]s)\b"
)
_IS_RATE = re.compile(
    r"\b(per|pct|percent\w*|rate|ratio|share|avg|average|mean|median|min|max|unit|price|score|rating|stars)\b"
)


@dataclass(frozen=True)
class Sheet:
    source: str
    subject: str
    """What a person would call it, rather than its path."""
    columns: dict[str, list[Any]]


def make_questions(layer: Path, count: int, seed: int) -> list[Task]:
    """Up to `count`, spread over the tables."""
    rng = random.Random(seed)
    catalog = Catalog(str(layer))
    with closing(catalog.db):
        by_table = [list(_questions(sheet, rng, count)) for sheet in islice(_sheets(catalog, rng), 2 * count)]
    tasks = {task.prompt: task for one_each in zip_longest(*by_table) for task in one_each if task}
    return list(tasks.values())[:count]


def _sheets(catalog: Catalog, rng: random.Random) -> Iterator[Sheet]:
    """Only tables that their subject tells apart, so that a question has one reading."""
    items = [catalog.item(number) for _, number in sorted(catalog.tables.items())]
    per_file = Counter(item.sources[0] for item in items)
    subjects = {item.name: _subject(item, per_file[item.sources[0]] == 1) for item in items}
    uses = Counter(subjects.values())
    for item in rng.sample(items, len(items)):
        if _is_sure(item) and uses[subjects[item.name]] == 1:
            names = Counter(_spoken(column.header or column.name) for column in item.columns)
            cells = zip(*catalog.all(f"select * from {quote(item.name)}"), strict=True)
            columns = {
                name: list(values)
                for column, values in zip(item.columns, cells, strict=True)
                if _is_named(column)
                and not column.doubt
                and not _is_flag(values)
                and all(map(_is_short, values))
                if names[name := _spoken(column.header)] == 1
            }
            yield Sheet(item.sources[0], subjects[item.name], columns)


def _subject(item: Item, is_alone: bool) -> str:
    path = PurePosixPath(item.sources[0])
    words = _spoken(f"{' '.join(path.parent.parts[-2:])} {path.stem} {'' if is_alone else item.name}").split()
    return " ".join(word for word in dict.fromkeys(words) if word != "data")


def _is_sure(item: Item) -> bool:
    """Whole, from one file, and mostly named. A printed page's columns and units are partly guessed."""
    return (
        item.kind == "records"
        and item.complete
        and not item.warnings
        and len(item.sources) == 1
        and not re.search(r"\.pdf$|readme[^/]*$", item.sources[0], re.IGNORECASE)
        and 3 <= item.rows < LARGEST_TABLE
        and 2 * sum(map(_is_named, item.columns)) >= len(item.columns)
    )


def _is_named(column: Column) -> bool:
    """By a few words: not by a figure, a code or a sentence."""
    words = _spoken(column.header).split()
    return (
        len(words) <= LONGEST_NAME
        and any(len(word) > 2 or not word.isascii() for word in words)
        and not re.search(r"\d", column.header)
    )


def _questions(sheet: Sheet, rng: random.Random, count: int) -> Iterator[Task]:
    columns = sheet.columns
    texts = {name: cells for name, cells in columns.items() if all(isinstance(cell, str) for cell in cells)}
    keys = [name for name, cells in texts.items() if len(set(cells)) == len(cells)]
    kinds = [
        name for name, cells in texts.items() if 1 < len(set(cells)) <= min(MOST_CATEGORIES, len(cells) / 2)
    ]
    numbers = [
        name for name, cells in columns.items() if all(isinstance(cell, int | float) for cell in cells)
    ]
    measures = [name for name in numbers if _ADDS_UP.search(name) or _IS_RATE.search(name)]
    amounts = [name for name in measures if not _NO_AMOUNT.search(name)]
    sums = [name for name in amounts if not _IS_RATE.search(name)]
    for _ in range(3 * count):
        asked: list[tuple[str, Any]] = []
        if keys and len(columns) > 1:
            key = rng.choice(keys)
            wanted, row = (
                rng.choice([name for name in columns if name != key]),
                rng.randrange(len(columns[key])),
            )
            asked.append(
                (f"what is the {wanted} where the {key} is {columns[key][row]}?", columns[wanted][row])
            )
        if kinds:
            value = rng.choice(columns[kind := rng.choice(kinds)])
            asked.append((f"how many records have {value} as their {kind}?", columns[kind].count(value)))
        if kinds and sums:
            cells = zip(columns[kind], columns[amount := rng.choice(sums)], strict=True)
            total = round(sum(cell for group, cell in cells if group == value), 2)
            what = "total" if amount == "total" else f"total {amount.removeprefix('total ')}"
            asked.append((f"what is the {what} where the {kind} is {value}?", total))
        if amounts:
            amount = rng.choice(amounts)
            asked.append((f"what is the highest figure for {amount} in one record?", max(columns[amount])))
        if asked:
            yield _task(sheet, *rng.choice(asked))


def _task(sheet: Sheet, question: str, answer: str | float) -> Task:
    is_real = isinstance(answer, float)
    prompt = f"In our {sheet.subject or 'main'} data, {question}" + (" Give two decimals." if is_real else "")
    return Task(
        id=f"synth-{digest_json(prompt)[:8]}",
        prompt=prompt,
        answer=answer,
        tolerance=0.0051 if is_real else None,
        evidence=(sheet.source,),
    )


def _is_flag(cells: Sequence[object]) -> bool:
    """0 and 1 may stand for anything, and "no" would be as right an answer."""
    return set(cells) <= {0, 1}


def _is_short(cell: object) -> bool:
    return cell is not None and 0 < len(str(cell)) <= 60 and "\n" not in str(cell)


def _spoken(name: str) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("%", " percent ")
    return " ".join(re.findall(r"[^\W_]+", name.lower()))
