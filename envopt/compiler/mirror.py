"""The mirror: each document and workbook as plain text for `grep`, written from the catalog."""

import os
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import closing
from itertools import groupby, pairwise
from pathlib import Path

from envopt.compiler.programs.ws.catalog import Catalog, quote
from envopt.compiler.programs.ws.freshness import CODE_SUFFIXES
from envopt.compiler.programs.ws.records import MIRROR, Item, has_mirror_copy, line_lead, mirror_path
from envopt.core.files import write_atomically

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
RG_RULES = f"{MIRROR}/.ignore"
"""`apply` hides the layer from Git. Without a rule of its own, `rg` would skip the mirror too."""
SHORT_LINE = 40
"""A line with fewer characters did not end at the margin."""
_STOP = r"""(?:[a-z\d]{3}|..[)%"])[.!?]"""
"""The end of a sentence, and not the dot of an initial, "Mr." or "Inc."."""
_ENDS = re.compile(rf"(?:{_STOP}|:)$")
_BETWEEN_SENTENCES = re.compile(rf"(?<={_STOP}) +(?=[A-Z])")
_BULLET = re.compile(r"([-*•◦▪]|\(?\w{1,3}\)|\d{1,2}\.) ")


def update_mirror(layer: Path, unchanged: Iterable[str] = ()) -> None:
    """Write the files that differ from the catalog, and remove those whose source is gone.

    The copy of a source that is `unchanged` is trusted, if it is there.
    """
    trusted = {source for source in unchanged if os.path.isfile(f"{layer}/{mirror_path(source)}")}
    wanted = {layer / mirror_path(source) for source in trusted}
    for path, data in _files(layer, trusted):
        wanted.add(layer / path)
        if not _holds(layer / path, data):
            write_atomically(layer / path, data, 0o600)
    for found in sorted((layer / MIRROR).rglob("*"), reverse=True):
        if found.is_symlink() or not found.is_dir():
            if found not in wanted:
                found.unlink()
        elif not any(found.iterdir()):
            found.rmdir()


def mirror_is_stale(layer: Path) -> bool:
    """Whether a file is missing, or differs from the catalog."""
    return not all(_holds(layer / path, data) for path, data in _files(layer))


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def _files(layer: Path, skipped: Container[str] = ()) -> Iterator[tuple[str, bytes]]:
    yield RG_RULES, b"!*\n"
    catalog = Catalog(str(layer))
    with closing(catalog.db):
        for (source,) in catalog.all("SELECT DISTINCT path FROM _sources"):
            numbers = [] if source in skipped else catalog.items_of(source)
            lines = [line for number in numbers for line in _lines(catalog, number, source)]
            if lines:
                yield mirror_path(source), "".join(f"{line}\n" for line in lines).encode()


def _lines(catalog: Catalog, number: int, source: str) -> Iterator[str]:
    if catalog.entries[number].name:
        if source.lower().endswith(WORKBOOKS):
            yield from _sheet_lines(catalog, catalog.item(number), source)
    elif has_mirror_copy(source) and not source.endswith(CODE_SUFFIXES):
        yield from (f"note: {note}" for note in catalog.item(number).notes)
        for lead, pieces in groupby(catalog.pieces(number), lambda piece: line_lead(piece.location)):
            lines = [line for piece in pieces for line in piece.text.splitlines()]
            is_printed = source.lower().endswith(".pdf")
            yield from (lead + line for line in (_sentences(lines) if is_printed else lines))


def _sentences(lines: list[str]) -> Iterator[str]:
    """A page's prose with one sentence a line, since `grep` finds no phrase that the margin has broken."""
    full = max(SHORT_LINE, 0.6 * max((len(line) for line in lines if "|" not in line), default=0))
    paragraphs: list[str] = []
    for before, line in pairwise(["", *lines]):
        is_broken = len(before) >= full or (len(before + line) >= SHORT_LINE and line[:1].islower())
        is_prose = bool(before) and "|" not in before + line
        if is_prose and is_broken and not _ENDS.search(before) and not _BULLET.match(line):
            paragraphs[-1] += line if re.search(r"\w-$", before) else f" {line}"
        else:
            paragraphs.append(line)
    for paragraph in paragraphs:
        yield from [paragraph] if "|" in paragraph else _BETWEEN_SENTENCES.split(paragraph)


def _sheet_lines(catalog: Catalog, table: Item, source: str) -> Iterator[str]:
    """A table that was merged from several workbooks names each row's source in its last column."""
    is_merged = len(table.sources) > 1
    columns = table.columns[:-1] if is_merged else table.columns
    query = f"SELECT {', '.join(quote(column.name) for column in columns)} FROM {quote(table.name)}"
    own = f"{query} WHERE {quote(table.columns[-1].name)} = ?"
    rows = catalog.all(own, source) if is_merged else catalog.all(query)
    header = [column.header or column.name for column in columns]
    lead = line_lead(table.location)
    for cells in ([table.title], header, *rows, *([note] for note in table.notes)):
        if line := " | ".join("" if cell is None else " ".join(str(cell).split()) for cell in cells):
            yield lead + line
