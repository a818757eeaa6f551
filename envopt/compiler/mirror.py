"""The mirror: each document and workbook as plain text for `grep`, written from the catalog."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from envopt.compiler.programs.ws.catalog import Catalog, quote
from envopt.compiler.programs.ws.freshness import CODE_SUFFIXES
from envopt.compiler.programs.ws.records import MIRROR, Item, has_mirror_copy, line_lead, mirror_path
from envopt.core.files import write_atomically

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
RG_RULES = f"{MIRROR}/.ignore"
"""`apply` hides the layer from Git. Without a rule of its own, `rg` would skip the mirror too."""


def update_mirror(layer: Path) -> None:
    """Write the files that differ from the catalog, and remove those whose source is gone."""
    wanted = set()
    for path, data in _files(layer):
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


def _files(layer: Path) -> Iterator[tuple[str, bytes]]:
    yield RG_RULES, b"!*\n"
    catalog = Catalog(str(layer))
    with closing(catalog.db):
        for (source,) in catalog.all("SELECT DISTINCT path FROM _sources"):
            lines = [line for number in catalog.items_of(source) for line in _lines(catalog, number, source)]
            if lines:
                yield mirror_path(source), "".join(f"{line}\n" for line in lines).encode()


def _lines(catalog: Catalog, number: int, source: str) -> Iterator[str]:
    if catalog.entries[number].name:
        if source.lower().endswith(WORKBOOKS):
            yield from _sheet_lines(catalog, catalog.item(number), source)
    elif has_mirror_copy(source) and not source.endswith(CODE_SUFFIXES):
        yield from (f"note: {note}" for note in catalog.item(number).notes)
        for piece in catalog.pieces(number):
            lead = line_lead(piece.location)
            yield from (lead + line for line in piece.text.splitlines())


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
