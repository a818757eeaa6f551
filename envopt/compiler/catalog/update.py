"""Bringing a catalog up to date. A first build is an update of an empty one."""

import json
import logging
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from statistics import mode

from envopt.compiler.catalog import cache, writer
from envopt.compiler.catalog.definitions import Neighbours
from envopt.compiler.catalog.joins import find_joins
from envopt.compiler.catalog.lineage import update_lineage
from envopt.compiler.catalog.outline import (
    Outline,
    Reading,
    outline_from_json,
    spooled_text,
    unread,
)
from envopt.compiler.catalog.plan import Member, plan_tables
from envopt.compiler.catalog.profile import Key, Part, profile_table
from envopt.compiler.catalog.schema import SCHEMA
from envopt.compiler.catalog.sources import LISTED, Changes, Source, Sources, compare
from envopt.compiler.programs.ws.freshness import CODE_SUFFIXES
from envopt.compiler.programs.ws.records import FORMAT, Item, item_from_json
from envopt.compiler.programs.ws.words import ENGLISH
from envopt.compiler.readers.registry import reader_version
from envopt.compiler.stemmers import STEMMERS_VERSION, write_stemmers
from envopt.core.collection import without_collection
from envopt.core.errors import EnvoptError
from envopt.core.files import digest_json
from envopt.core.scratch import clear_drafts, draft_folder
from envopt.core.values import Value
from envopt.core.workers import JOB_SECONDS, Done, Workers

log = logging.getLogger("envopt.progress")
"""Its messages of the level INFO say how far a build has come."""
_CRASHED = f"its reader crashed, ran out of memory or took over {JOB_SECONDS} s"


class Unread(Value):
    source: str
    reason: str


class Coverage(Value):
    files: int
    read: int
    coverage: float
    """The share of the files that were read."""
    tables: int
    documents: int
    unreadable: tuple[Unread, ...]
    secrets: tuple[str, ...] = ()
    """The files that hold secrets, which are masked in all that is derived from them."""


def pending_changes(sources: Sources, catalog: Path) -> Changes:
    stored = _stored(catalog)
    return compare(stored.files, sources.files) if stored else Changes(rebuild=True)


def untouched(root: Path, catalog: Path, changed: Iterable[str]) -> dict[str, Source]:
    """The catalog's files that need no second look: they are older than it is, and not in `changed`."""
    if not (stored := _stored(catalog)):
        return {}
    built, found = catalog.stat().st_mtime, {}
    for path in stored.files.keys() - set(changed):
        with suppress(OSError):
            status, source = os.lstat(f"{root}/{path}"), stored.files[path]
            reader = reader_version(path)
            is_same = source.digest and status.st_size == source.size and source.reader in (reader, LISTED)
            if is_same and max(status.st_mtime, status.st_ctime) < built:
                found[path] = Source(source.size, source.digest, reader)
    return found


def update_catalog(sources: Sources, catalog: Path, afresh: bool = False) -> Coverage:
    """Only what changed is read. The file is replaced whole, so nobody ever meets half of it."""
    clear_drafts(catalog.parent)
    stored = None if afresh else _stored(catalog)
    changes = compare(stored.files if stored else {}, sources.files)
    if not stored or changes.any or stored.folders != sources.folders:
        with draft_folder(catalog.parent) as scratch:
            draft = scratch / catalog.name
            if stored:
                shutil.copyfile(catalog, draft)
            with closing(sqlite3.connect(draft)) as db, _workers(sources) as workers:
                # What is deleted may have been private.
                db.executescript(
                    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON"
                )
                if not stored:
                    db.executescript(f"{SCHEMA} PRAGMA user_version = {FORMAT}")
                _Update(db, sources, workers, scratch).run(changes)
                db.commit()
            draft.chmod(0o600)
            draft.replace(catalog)
        cache.trim()
    elif catalog.stat().st_mode & 0o077:
        os.chmod(catalog, 0o600)
    with closing(_open(catalog)) as db:
        write_stemmers(
            catalog.parent, (name for (name,) in db.execute("SELECT DISTINCT language FROM _items"))
        )
    return _coverage(catalog)


class _Update:
    def __init__(self, db: sqlite3.Connection, sources: Sources, workers: Workers, scratch: Path) -> None:
        self.db, self.sources, self.workers, self.scratch = db, sources, workers, scratch
        self.spools: dict[str, Path] = {}
        self.outlines: dict[str, Outline] = {}
        self.usual_language = ENGLISH

    def run(self, changes: Changes) -> None:
        self._outline_files(changes)
        update_lineage(self.db, self.sources, changes)
        tables = {self._signature(name, members): (name, members) for name, members in self._plan().items()}
        documents = {
            self._signature("", [Member(path, 0)]): path
            for path, outline in self.outlines.items()
            if outline.has_text
        }
        has_dropped = False
        for number, name, signature in self.db.execute("SELECT id, name, signature FROM _items").fetchall():
            if not (tables.pop(signature, None) or documents.pop(signature, None)):
                writer.drop_item(self.db, number, name)
                has_dropped = True
        self._read_again(
            [*documents.values(), *(member.path for _, group in tables.values() for member in group)]
        )
        self._add_tables(tables)
        for signature, path in documents.items():
            item = Item("", [path], notes=self.outlines[path].notes)
            writer.add_document(
                self.db, item, spooled_text(self.spools[path]), signature, self._language(path)
            )
        self._write_cards({*changes.edited, *changes.reread, *changes.new, *changes.deleted})
        if has_dropped or len(changes.new) == len(self.sources.files):
            self.db.execute("INSERT INTO _words (_words) VALUES ('optimize')")

    def _outline_files(self, changes: Changes) -> None:
        db, files = self.db, self.sources.files
        for table in ("_files", "_outlines"):
            db.executemany(
                f"DELETE FROM {table} WHERE path = ?",
                zip((*changes.edited, *changes.reread, *changes.deleted)),
            )
        outlines = {path: outline_from_json(text) for path, text in db.execute("SELECT * FROM _outlines")}
        paths = sorted((*changes.new, *changes.edited, *changes.reread))
        outlines |= {path: unread(files[path].problem) for path in paths if files[path].problem}
        outlines |= self._read(p for p in paths if not files[p].problem and files[p].reader != LISTED)
        for path in paths:
            if path not in outlines:
                db.execute("INSERT INTO _files VALUES (?, ?, ?, ?, '')", (path, *files[path][:3]))
                continue
            db.execute(
                "INSERT INTO _files VALUES (?, ?, ?, ?, ?)", (path, *files[path][:3], outlines[path].problem)
            )
            db.execute("INSERT INTO _outlines VALUES (?, ?)", (path, json.dumps(outlines[path])))
        db.execute("DELETE FROM _folders")
        db.executemany("INSERT INTO _folders VALUES (?, ?)", self.sources.folders.items())
        self.outlines = dict(sorted(outlines.items()))
        languages = (outline.language for outline in self.outlines.values())
        self.usual_language = mode([*filter(None, languages)] or [ENGLISH])

    def _plan(self) -> dict[str, list[Member]]:
        plan = plan_tables(self.outlines)
        self.names = {
            (member.path, self.outlines[member.path].shapes[member.number].name): name
            for name, members in plan.items()
            for member in members
        }
        return plan

    def _signature(self, name: str, members: list[Member]) -> str:
        files = [(*member, *self.sources.files[member.path][1:3]) for member in members]
        return digest_json([name, files, self._language(members[0].path), STEMMERS_VERSION])

    def _language(self, path: str) -> str:
        """A file without sentences is taken to be in the language of most others."""
        return self.outlines[path].language or self.usual_language

    def _read(self, paths: Iterable[str]) -> dict[str, Outline]:
        ordered = sorted(paths, key=lambda path: -self.sources.files[path].size)
        for path in ordered:
            self.spools[path] = self.scratch / str(len(self.spools))
        root, files = self.sources.root, self.sources.files
        jobs = [
            (Reading(root / path, self.spools[path]), cache.entry_for(path, *files[path][:3]))
            for path in ordered
        ]
        outlines = _reported("Reading file", ordered, self.workers.map(cache.read_through, jobs, len(jobs)))
        return {path: outline or unread(_CRASHED) for path, outline in zip(ordered, outlines, strict=True)}

    def _read_again(self, paths: list[str]) -> None:
        """Unchanged files whose table is renamed, or is merged with a changed one."""
        for path, outline in self._read({*paths} - self.spools.keys()).items():
            if outline[:2] != self.outlines[path][:2]:
                raise EnvoptError(f"{path} changed while it was being read: run this again")

    @without_collection()
    def _add_tables(self, tables: dict[str, tuple[str, list[Member]]]) -> None:
        jobs = [
            [Part(path, self.spools[path], number, self._language(path)) for path, number in group]
            for _, group in tables.values()
        ]
        names = [name for name, _ in tables.values()]
        profiles = _reported("Indexing table", names, self.workers.map(profile_table, jobs, ahead=16))
        for (signature, (name, _)), parts, profile in zip(tables.items(), jobs, profiles, strict=True):
            if profile is None:
                raise EnvoptError(
                    f"indexing {parts[0].path} ran out of memory or time: leave it out with --exclude"
                )
            notes = (note for part in parts for note in self.outlines[part.path].notes)
            warnings = [*dict.fromkeys((*profile.item.warnings, *notes))]
            writer.add_table(
                self.db, profile.item._replace(name=name, warnings=warnings), profile, parts, signature
            )

    def _write_cards(self, changed: set[str]) -> None:
        items, keys = {}, {}
        for number, card, own_keys in self.db.execute("SELECT * FROM _profiles"):
            item = item_from_json(card)
            parents = [self.names.get((item.sources[0], join.parent), "") for join in item.joins]
            joins = [
                join._replace(parent=name) for join, name in zip(item.joins, parents, strict=True) if name
            ]
            items[number], keys[number] = (
                item._replace(joins=joins),
                [Key(*key) for key in json.loads(own_keys)],
            )
        found, neighbours = find_joins(items, keys), Neighbours(self.outlines)
        numbers = {item.name: number for number, item in items.items()}
        cards = dict(self.db.execute("SELECT * FROM _cards").fetchall())
        folders = tuple({path[: path.rfind("/") + 1] for path in changed})
        self.db.execute("DELETE FROM _joins")
        for number, item in items.items():
            item = item._replace(joins=[*item.joins, *found[number]])
            # Only the files beside a table and above it describe it.
            if number in cards and not item.sources[0].startswith(folders):
                if (old := item_from_json(cards[number])).joins != item.joins:
                    writer.write_card(self.db, number, old._replace(joins=item.joins))
            else:
                item = neighbours.describe(item) if item.name else item
                if item.to_json() != cards.get(number) or not changed.isdisjoint(item.readmes):
                    writer.write_card(self.db, number, item)
            joined = [(number, numbers[join.parent], join.declared) for join in item.joins]
            self.db.executemany("INSERT INTO _joins VALUES (?, ?, ?)", joined)


def _workers(sources: Sources) -> Workers:
    """A job gets two seconds for each MB of the largest file, if that is more than usual."""
    sizes = [file.size for file in sources.files.values() if not file.problem]
    return Workers(max(JOB_SECONDS, max(sizes, default=0) // 500_000), sum(sizes))


def _reported(title: str, names: Sequence[str], results: Iterator[Done]) -> Iterator[Done]:
    for number, name in enumerate(names, 1):
        log.info("%s %d of %d: %s", title, number, len(names), name)
        yield next(results)


def _stored(catalog: Path) -> Sources | None:
    """What a catalog was built from. None unless it is whole, and of the current format."""
    if not catalog.is_file():
        return None
    try:
        with closing(_open(catalog)) as db:
            if db.execute("PRAGMA user_version").fetchone() != (FORMAT,):
                return None
            files = {path: Source(*rest) for path, *rest in db.execute("SELECT * FROM _files")}
            return Sources(catalog.parent, files, dict(db.execute("SELECT * FROM _folders").fetchall()))
    except sqlite3.DatabaseError:
        return None


def _coverage(catalog: Path) -> Coverage:
    with closing(_open(catalog)) as db:
        rows = db.execute("SELECT path, problem, reader FROM _files")
        problems = [row[:2] for row in rows if row[2] != LISTED or row[0].endswith(CODE_SUFFIXES)]
        names = [name for (name,) in db.execute("SELECT name FROM _items")]
        masked = [
            path
            for path, text in db.execute("SELECT * FROM _outlines")
            if outline_from_json(text).has_secrets
        ]
    unreadable = tuple(Unread(source=path, reason=problem) for path, problem in problems if problem)
    read = len(problems) - len(unreadable)
    return Coverage(
        files=len(problems),
        read=read,
        coverage=read / len(problems) if problems else 1.0,
        tables=len(names) - names.count(""),
        documents=names.count(""),
        unreadable=unreadable,
        secrets=tuple(sorted(masked)),
    )


def _open(catalog: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{catalog.resolve().as_uri()}?mode=ro&immutable=1", uri=True)
