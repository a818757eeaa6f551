"""Putting items into the catalog, and taking them out."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from envopt.compiler.catalog.outline import is_readme, spooled_batches
from envopt.compiler.catalog.profile import Key, Part, Profile
from envopt.compiler.programs.ws.catalog import quote
from envopt.compiler.programs.ws.records import (
    ABOUT,
    DEFINITION,
    HEADER,
    NAME,
    TEXT,
    TITLE,
    Item,
    Piece,
    word_id,
)
from envopt.compiler.programs.ws.words import name_words, words


def add_table(
    db: sqlite3.Connection, item: Item, profile: Profile, parts: list[Part], signature: str
) -> None:
    number = _add_item(db, item, item.kind, signature, profile.keys)
    columns = zip(item.columns, profile.affinities, strict=True)
    declared = ", ".join(f"{quote(column.name)} {affinity}".strip() for column, affinity in columns)
    db.execute(f"CREATE TABLE {quote(item.name)} ({declared})")
    insert = f"INSERT INTO {quote(item.name)} VALUES ({', '.join('?' * len(item.columns))})"
    for part in parts:
        for batch in spooled_batches(part.spool, part.number):
            db.executemany(
                insert, ((*row, part.path) for row in batch.rows) if len(parts) > 1 else batch.rows
            )
    _add_words(db, [(word_id(number, 0) + key, text, row) for key, text, row in profile.words])


def add_document(db: sqlite3.Connection, item: Item, pieces: list[Piece], signature: str) -> None:
    kind = "readme" if is_readme(item.sources[0]) else item.kind
    headings = dict.fromkeys(piece.heading.rpartition(" > ")[2] for piece in pieces)
    title = pieces[0].heading.partition(" > ")[0]
    number = _add_item(db, item._replace(title=title), kind, signature, [])
    db.executemany(
        "INSERT INTO _pieces VALUES (?, ?, ?, ?, ?)",
        ((number, at, *piece) for at, piece in enumerate(pieces)),
    )
    first = word_id(number, TEXT)
    texts = [piece.text for piece in pieces] + list(headings)
    _add_words(db, [(first + at, " ".join(words(text)), 0) for at, text in enumerate(texts)])


def drop_item(db: sqlite3.Connection, number: int, name: str) -> None:
    if name:
        db.execute(f"DROP TABLE {quote(name)}")
    for table, key in (
        ("_items", "id"),
        ("_profiles", "id"),
        ("_cards", "id"),
        ("_sources", "item"),
        ("_pieces", "item"),
    ):
        db.execute(f"DELETE FROM {table} WHERE {key} = ?", (number,))
    _drop_words(db, word_id(number, 0), word_id(number + 1, 0))


def write_card(db: sqlite3.Connection, number: int, item: Item) -> None:
    """With the words that describe the item, as opposed to those that it holds."""
    db.execute("INSERT OR REPLACE INTO _cards VALUES (?, ?)", (number, item.to_json()))
    _drop_words(db, word_id(number, NAME), word_id(number, TEXT))
    entries = dict.fromkeys((field, " ".join(stems)) for field, stems in _describing_words(db, item) if stems)
    _add_words(db, sorted((word_id(number, field) + at, text, 0) for at, (field, text) in enumerate(entries)))


def _add_words(db: sqlite3.Connection, entries: list[tuple[int, str, int]]) -> None:
    db.executemany("INSERT INTO _words (rowid, words, row) VALUES (?, ?, ?)", entries)
    lengths: Counter[int] = Counter()
    for key, text, _ in entries:
        lengths[key >> 32] += text.count(" ") + 1
    db.executemany("INSERT INTO _lengths VALUES (?, ?)", lengths.items())


def _drop_words(db: sqlite3.Connection, first: int, end: int) -> None:
    db.execute("DELETE FROM _words WHERE rowid >= ? AND rowid < ?", (first, end))
    db.execute("DELETE FROM _lengths WHERE field >= ? AND field < ?", (first >> 32, end >> 32))


def _describing_words(db: sqlite3.Connection, item: Item) -> Iterator[tuple[int, list[str]]]:
    for source in item.sources:
        path = PurePosixPath(source)
        yield from ((NAME, name_words(part)) for part in (*path.parent.parts, path.stem))
        yield NAME, words(path.suffix)
    yield NAME, sorted({*name_words(item.name)} - {*name_words(item.sources[0])})
    yield from ((TITLE, words(line)) for line in (item.title, *item.about))
    yield from ((ABOUT, words(line)) for line in item.notes)
    sql = (
        "SELECT heading, text FROM _pieces JOIN _sources USING (item) WHERE path = ? ORDER BY number LIMIT 60"
    )
    for readme in item.readmes:
        for heading, text in db.execute(sql, (readme,)).fetchall():
            yield ABOUT, words(heading)
            if "|" not in text:  # A row of its tables is about one column or file, which has it already.
                yield ABOUT, words(text)
    for column in item.columns:
        yield HEADER, name_words(column.header or column.name)
        yield DEFINITION, words(column.definition)


def _add_item(db: sqlite3.Connection, item: Item, kind: str, signature: str, keys: list[Key]) -> int:
    values = (item.name, item.sources[0], kind, signature)
    number: int = db.execute("INSERT INTO _items VALUES (NULL, ?, ?, ?, ?)", values).lastrowid or 0
    db.execute("INSERT INTO _profiles VALUES (?, ?, ?)", (number, item.to_json(), json.dumps(keys)))
    db.executemany("INSERT INTO _sources VALUES (?, ?)", ((source, number) for source in item.sources))
    return number
