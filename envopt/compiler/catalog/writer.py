"""Putting items into the catalog, and taking them out."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import PurePosixPath

from envopt.compiler.catalog.outline import is_readme, spooled_batches
from envopt.compiler.catalog.profile import Key, Part, Profile
from envopt.compiler.programs.ws.catalog import quote
from envopt.compiler.programs.ws.records import (
    ABOUT,
    DEFINITION,
    HEADER,
    HEADING,
    LABEL,
    NAME,
    TEXT,
    TITLE,
    YEAR,
    Column,
    Item,
    Piece,
    page_number,
    word_id,
)
from envopt.compiler.programs.ws.words import indexed, name_words

OPENING_WORDS = 100
"""A cover says whose document it is, of which kind and for which year."""


def add_table(
    db: sqlite3.Connection, item: Item, profile: Profile, parts: list[Part], signature: str
) -> None:
    number = _add_item(db, item, item.kind, signature, profile.keys, parts[0].language)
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


def add_document(
    db: sqlite3.Connection, item: Item, pieces: list[Piece], signature: str, language: str
) -> None:
    kind = "readme" if is_readme(item.sources[0]) else item.kind
    title = pieces[0].heading.partition(" > ")[0]
    number = _add_item(db, item._replace(title=title), kind, signature, [], language)
    db.executemany(
        "INSERT INTO _pieces VALUES (?, ?, ?, ?, ?)",
        ((number, at, *piece) for at, piece in enumerate(pieces)),
    )
    texts = [indexed(piece.text, language) for piece in pieces]
    db.executemany(
        "INSERT INTO _pages VALUES (?, ?, ?, ?, ?, ?)", ((number, *page) for page in _pages(pieces, texts))
    )
    entries = [(word_id(number, TEXT, 0, at), text, 0) for at, text in enumerate(texts)]
    for field, titles in ((HEADING, _headings(pieces)), (LABEL, _row_labels(pieces))):
        entries += [(word_id(number, field, 0, at), indexed(text, language), 0) for at, text in titles]
    _add_words(db, entries)


def _pages(pieces: list[Piece], texts: list[str]) -> Iterator[tuple[int, int, str, int, int]]:
    for location, run in groupby(range(len(pieces)), lambda at: pieces[at].location):
        if page_number(location):
            own = list(run)
            stems = " ".join(texts[at] for at in own).split()
            yield own[0], len(own), location, len(stems), sum(map(str.isdigit, stems))


def _row_labels(pieces: list[Piece]) -> Iterator[tuple[int, str]]:
    for at, piece in enumerate(pieces):
        if " | " in piece.text and page_number(piece.location):
            yield at, piece.text.partition("|")[0]


def _headings(pieces: list[Piece]) -> Iterator[tuple[int, str]]:
    """The nearest heading, wherever it changes, and again on each page that has no other."""
    for _, run in groupby(enumerate(pieces), lambda pair: page_number(pair[1].location)):
        changes = [next(same) for _, same in groupby(run, lambda pair: pair[1].heading)]
        # A running head stands under the last heading of the page before.
        is_running_head = len(changes) > 1 and changes[1][0] - changes[0][0] == 1
        for at, piece in changes[is_running_head and changes[0][0] > 0 :]:
            yield at, piece.heading.rpartition(" > ")[2]


def drop_item(db: sqlite3.Connection, number: int, name: str) -> None:
    if name:
        db.execute(f"DROP TABLE {quote(name)}")
    for table, key in (
        ("_items", "id"),
        ("_profiles", "id"),
        ("_cards", "id"),
        ("_sources", "item"),
        ("_pieces", "item"),
        ("_pages", "item"),
    ):
        db.execute(f"DELETE FROM {table} WHERE {key} = ?", (number,))
    _drop_words(db, word_id(number, 0), word_id(number + 1, 0))


def write_card(db: sqlite3.Connection, number: int, item: Item) -> None:
    """With the words that describe the item, as opposed to those that it holds."""
    db.execute("INSERT OR REPLACE INTO _cards VALUES (?, ?)", (number, item.to_json()))
    _drop_words(db, word_id(number, NAME), word_id(number, TEXT))
    (language,) = db.execute("SELECT language FROM _items WHERE id = ?", (number,)).fetchone()
    texts = dict.fromkeys(_descriptions(db, number, item))
    stems = ((field, indexed(text, language, is_name=field in (NAME, HEADER))) for field, text in texts)
    entries = dict.fromkeys(entry for entry in stems if entry[1])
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


def _descriptions(db: sqlite3.Connection, number: int, item: Item) -> Iterator[tuple[int, str]]:
    for source in item.sources:
        path = PurePosixPath(source)
        yield from ((NAME, part) for part in (*path.parent.parts, path.stem, path.suffix))
    named = name_words(item.sources[0])
    yield NAME, " ".join(part for part in item.name.split("_") if not {*name_words(part)} <= {*named})
    yield from ((TITLE, line) for line in (item.title, *item.about))
    yield from ((ABOUT, line) for line in item.notes)
    sql = (
        "SELECT heading, text FROM _pieces JOIN _sources USING (item) WHERE path = ? ORDER BY number LIMIT 60"
    )
    for readme in item.readmes:
        for heading, text in db.execute(sql, (readme,)).fetchall():
            yield ABOUT, heading
            if "|" not in text:  # A row of its tables is about one column or file, which has it already.
                yield ABOUT, text
    if db.execute("SELECT 1 FROM _pages WHERE item = ?", (number,)).fetchone():
        opening = db.execute("SELECT text FROM _pieces WHERE item = ? ORDER BY number LIMIT 12", (number,))
        yield ABOUT, " ".join(" ".join(text for (text,) in opening).split()[:OPENING_WORDS])
    for column in item.columns:
        yield HEADER, column.header or column.name
        yield DEFINITION, column.definition
    yield YEAR, " ".join(map(str, sorted({year for column in item.columns for year in _years(column)})))


def _years(column: Column) -> range:
    """Those from the first to the last, of dates or of whole numbers that can only be years."""
    pattern = r"(1[5-9]|20)\d\d" + ("-.*" if column.type in ("date", "datetime") else "")
    if not all(re.fullmatch(pattern, str(end)) for end in (column.low, column.high)):
        return range(0)
    return range(int(str(column.low)[:4]), int(str(column.high)[:4]) + 1)


def _add_item(
    db: sqlite3.Connection, item: Item, kind: str, signature: str, keys: list[Key], language: str
) -> int:
    values = (item.name, item.sources[0], kind, signature, language)
    number: int = db.execute("INSERT INTO _items VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid or 0
    db.execute("INSERT INTO _profiles VALUES (?, ?, ?)", (number, item.to_json(), json.dumps(keys)))
    db.executemany("INSERT INTO _sources VALUES (?, ?)", ((source, number) for source in item.sources))
    return number
