"""Questions about a catalog's tables, with answers computed from them."""

import random
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

from envopt.core.files import digest_json
from envopt.tasks.task import Task

LARGEST_TABLE = 50_000
MOST_CATEGORIES = 12


@dataclass(frozen=True)
class Sheet:
    source: str
    subject: str
    """What a person would call it, rather than its path."""
    columns: dict[str, list[Any]]


def make_questions(catalog: Path, count: int, seed: int) -> list[Task]:
    """Up to `count`, spread over the tables."""
    rng = random.Random(seed)
    with closing(sqlite3.connect(f"{catalog.resolve().as_uri()}?mode=ro", uri=True)) as database:
        by_table = [
            list(_questions(sheet, rng, count)) for sheet in islice(_sheets(database, rng), 2 * count)
        ]
    tasks = {task.prompt: task for one_each in zip_longest(*by_table) for task in one_each if task}
    return list(tasks.values())[:count]


def _sheets(database: sqlite3.Connection, rng: random.Random) -> Iterator[Sheet]:
    """Only plain tables from one file each, so that a question has one reading."""
    tables = database.execute(
        "select name, min(path) from _items join _sources on item = id where kind = 'records' "
        "group by id having count(*) = 1 order by name"
    ).fetchall()
    per_file = Counter(source for _, source in tables)
    for name, source in rng.sample(tables, len(tables)):
        cursor = database.execute(f'select * from "{name}" limit {LARGEST_TABLE}')
        if 3 <= len(rows := cursor.fetchall()) < LARGEST_TABLE:
            path = PurePosixPath(source)
            words = _spoken(f"{path.parent.name} {path.stem} {name if per_file[source] > 1 else ''}").split()
            columns = {
                _spoken(about[0]): list(cells)
                for about, cells in zip(cursor.description, zip(*rows, strict=True), strict=True)
            }
            yield Sheet(source, " ".join(dict.fromkeys(words)), columns)


def _questions(sheet: Sheet, rng: random.Random, count: int) -> Iterator[Task]:
    columns = {
        name: cells for name, cells in sheet.columns.items() if all(map(_is_short, cells)) and len(name) < 40
    }
    texts = {name: cells for name, cells in columns.items() if all(isinstance(cell, str) for cell in cells)}
    keys = [name for name, cells in texts.items() if len(set(cells)) == len(cells)]
    kinds = [
        name for name, cells in texts.items() if 1 < len(set(cells)) <= min(MOST_CATEGORIES, len(cells) / 2)
    ]
    numbers = [
        name for name, cells in columns.items() if all(isinstance(cell, int | float) for cell in cells)
    ]
    amounts = [name for name in numbers if not re.search(r"\b(id|year|code|number|zip)\b", name)]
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
        if kinds and amounts:
            cells = zip(columns[kind], columns[amount := rng.choice(amounts)], strict=True)
            total = round(sum(cell for group, cell in cells if group == value), 2)
            asked.append((f"what is the total {amount} where the {kind} is {value}?", total))
        if amounts:
            asked.append((f"what is the highest {(amount := rng.choice(amounts))}?", max(columns[amount])))
        if asked:
            yield _task(sheet, *rng.choice(asked))


def _task(sheet: Sheet, question: str, answer: str | float) -> Task:
    is_real = isinstance(answer, float)
    prompt = f"In our {sheet.subject} data, {question}" + (" Give two decimals." if is_real else "")
    return Task(
        id=f"synth-{digest_json(prompt)[:8]}",
        prompt=prompt,
        answer=answer,
        tolerance=0.0051 if is_real else None,
        evidence=(sheet.source,),
    )


def _is_short(cell: object) -> bool:
    return cell is not None and 0 < len(str(cell)) <= 60 and "\n" not in str(cell)


def _spoken(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.lower()))
