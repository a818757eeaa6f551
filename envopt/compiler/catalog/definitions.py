"""What the files around a table say about it and its columns."""

import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath

from envopt.compiler.catalog.glossary import Entry, key_of
from envopt.compiler.catalog.outline import Outline, is_document, is_readme
from envopt.compiler.programs.ws.records import Column, Item

MOST_NEIGHBOURS = 12
"""In a folder with more documents, only those named like a README or a codebook are consulted."""
_QUESTION = re.compile(r"q(?:uestion)?_?0*(\d+)(?:\D.*)?", re.IGNORECASE)


class Neighbours:
    def __init__(self, outlines: dict[str, Outline]) -> None:
        self._outlines = outlines
        self._by_folder: dict[str, list[str]] = defaultdict(list)
        for path, outline in outlines.items():
            if outline.entries or (is_readme(path) and outline.has_text):
                self._by_folder[_folder(path)].append(path)

    def describe(self, item: Item) -> Item:
        nearby = self._nearby(item.sources[0])
        entries = {} if is_document(item.sources[0]) else self._entries(item, nearby)
        files = {re.escape(PurePosixPath(source).name) for source in item.sources[:MOST_NEIGHBOURS]}
        named = re.compile(rf"(?<![\w-])({'|'.join(sorted(files))})\b")
        # A README at the root of many folders is about none of them.
        readmes = [path for path in nearby if "read" in path.rpartition("/")[2].lower() and is_readme(path)]
        own = [path for path in readmes if _folder(path) or not _folder(item.sources[0])]
        about = [line for path in own for line in self._outlines[path].mentions if named.search(line)]
        return item._replace(
            columns=[column._replace(definition=_definition(column, entries)) for column in item.columns],
            about=about[: 2 * len(files)],
            readmes=own[:2],
        )

    def _nearby(self, path: str) -> list[str]:
        """The nearest first."""
        beside = self._by_folder.get(_folder(path), [])
        nearby = sorted(beside, key=lambda other: (other != path, not is_readme(other)))[:MOST_NEIGHBOURS]
        for folder in PurePosixPath(path).parents[1:]:
            nearby += filter(is_readme, self._by_folder.get(_folder(f"{folder}/x".removeprefix("./")), []))
        return nearby

    def _entries(self, item: Item, nearby: list[str]) -> dict[str, str]:
        """Where several lists define a name, the one that defines most of this table's columns wins."""
        wanted = {key for column in item.columns for key in (*_keys(column), *_part_keys(column))}
        found: list[tuple[str, Entry]] = [
            (path, entry) for path in nearby for entry in self._outlines[path].entries if entry.key in wanted
        ]
        fits = Counter((path, entry.block) for path, entry in found)
        entries: dict[str, str] = {}
        for path, entry in sorted(found, key=lambda pair: -fits[pair[0], pair[1].block]):
            # One "Name: ..." in a letter defines nothing.
            if fits[path, entry.block] >= 3 or is_readme(path):
                entries.setdefault(entry.key, entry.text)
        return entries


def _definition(column: Column, entries: dict[str, str]) -> str:
    whole = [entries[key] for key in _keys(column) if key in entries]
    texts = whole[:1] or [f"{key}: {entries[key]}" for key in _part_keys(column) if key in entries]
    return "; ".join(text for text in texts if key_of(text) != key_of(column.name))


def _keys(column: Column) -> list[str]:
    question = _QUESTION.fullmatch(column.name)
    return [
        *filter(None, (key_of(column.header), key_of(column.name))),
        *([f"?{question[1]}"] if question else []),
    ]


def _part_keys(column: Column) -> list[str]:
    """A README may define the parts that names are put together from."""
    return [part for part in column.name.lower().split("_") if len(part) > 1 and part != column.name.lower()][
        :4
    ]


def _folder(path: str) -> str:
    return path.rpartition("/")[0]
