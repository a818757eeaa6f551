"""`ws read` and `ws tables`: one source as text, and what the catalog holds."""

from __future__ import annotations

import os
import re
from typing import Sequence

from .cards import Card, row_lines, short
from .catalog import Catalog, Refusal, quote
from .excerpts import best_pieces, lines, page_of
from .records import Item
from .search.query import Query
from .search.ranking import rank
from .search.values import matching_rows
from .sql import nearest, render, run
from .words import clip

MATCHING_TOKENS = 1200
MATCHING_ROWS = 20
MOST_CELLS = 5_000_000
OUTLINE_ENTRIES = 150


def resolve(catalog: Catalog, name: str) -> list[int]:
    """The items of a table's name, a path from the root or from here, or the end of just one path."""
    if name in catalog.tables:
        return [catalog.tables[name]]
    paths = [path for (path,) in catalog.all("SELECT path FROM _files")]
    from_here = os.path.relpath(
        os.path.join(os.path.realpath(os.path.dirname(name)), os.path.basename(name)), catalog.root
    ).replace(os.sep, "/")
    if name != from_here and name in paths and from_here in paths:
        above = os.path.relpath(f"{catalog.root}/{name}")
        raise Refusal(f"{name} is both here and in the workspace's root: name ./{name} or {above}")
    ending = [path for path in paths if f"/{path}".lower().endswith(f"/{name}".lower())]
    for path in (name, from_here, *(ending if len(ending) == 1 else ())):
        if path in paths:
            if problem := catalog.unreadable().get(path):
                raise Refusal(f"{path} is not in the catalog: {problem}")
            if catalog.all("SELECT 1 FROM _files WHERE path = ? AND reader = 'listed'", path):
                raise Refusal(f"the catalog of a large repository holds only its data: read {path} itself")
            return catalog.items_of(path)
    near = ending[:5] or nearest(name, [*paths, *catalog.tables])
    raise Refusal(f"the catalog has no {name}. Nearest: {', '.join(near) or 'it is empty'}")


def whole_text(catalog: Catalog, numbers: list[int], name: str) -> list[str]:
    text = []
    for number in sorted(numbers, key=lambda number: bool(catalog.entries[number].name)):
        item = catalog.item(number)
        if item.name:
            most = MOST_CELLS // len(item.columns)
            result = run(
                catalog, f"SELECT * FROM {quote(item.name)}{_own_rows(item, name)} LIMIT {most}", None
            )
            count = f"the first {most} of {item.rows}" if result.total == most < item.rows else result.total
            about = [line for line in (item.title, *item.notes, *item.all_warnings) if line]
            text += [
                f"table {item.name} ({count} rows):",
                *about,
                *render(result, True, 0).split("\n"),
                *["(cut: `ws sql` has every row)"] * (count != result.total),
            ]
        else:
            pieces = catalog.pieces(number)
            text += [*_note_lines(item), *lines(pieces, range(len(pieces)))]
    return text


def cell_text(catalog: Catalog, numbers: list[int], name: str, area: str) -> list[str]:
    from .cells import cell_lines

    sources = catalog.item(numbers[0]).sources if numbers else []
    paths = sources if len(sources) == 1 else _named(sources, name)
    if len(paths) != 1:
        raise Refusal("--cells takes the path of one workbook that is not empty")
    headers = [column.header for number in numbers for column in catalog.item(number).columns]
    shown = " ".join(" ".join(whole_text(catalog, numbers, name) + headers).split())
    return cell_lines(os.path.join(catalog.root, paths[0]), area, shown if "[secret]" in shown else None)


def take_pages(arguments: list[str]) -> list[range]:
    """Remove `--page 4-6,9` from the arguments, and give its pages."""
    for at, argument in enumerate(arguments):
        option, equals, value = argument.partition("=")
        if option in ("--page", "--pages"):
            value = value if equals else "".join(arguments[at + 1 : at + 2])
            del arguments[at : at + (1 if equals else 2)]
            spans = [re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", span.strip()) for span in value.split(",")]
            pages = [range(int(span[1]), int(span[2] or span[1]) + 1) if span else range(0) for span in spans]
            if not all(pages):
                raise Refusal("--page takes a page, a range or several: 4, 4-6 or 4-6,9")
            return pages + take_pages(arguments)
    return []


def page_text(catalog: Catalog, numbers: list[int], pages: list[range]) -> list[str]:
    document = _document(catalog, numbers)
    pieces = [] if document is None else catalog.pieces(document)
    present = set(map(page_of, pieces)) - {0}
    if document is None or not present:
        raise Refusal("it has no pages or slides: leave out --page, or try --outline")
    notes = _note_lines(catalog.item(document))
    chosen = [piece for piece in pieces if any(page_of(piece) in span for span in pages)]
    if not chosen:
        raise Refusal("\n".join([f"no text on that page; the last with text is {max(present)}", *notes]))
    asked = {page for span in pages for page in range(span.start, min(span.stop, max(present) + 2))}
    missing = [f"(no text on page {page})" for page in sorted(asked - present)]
    return [*notes, *lines(chosen, range(len(chosen))), *missing]


def outline(catalog: Catalog, numbers: list[int]) -> list[str]:
    """The headings, each with its page or with its line in the whole text. Empty if there are none."""
    document = _document(catalog, numbers)
    if document is None:
        return []
    pieces, notes = catalog.pieces(document), _note_lines(catalog.item(document))
    last_page = max(map(page_of, pieces))
    entries: dict[str, tuple[int, str]] = {}
    for at, piece in enumerate(pieces):
        place = piece.location if last_page else f"line {len(notes) + at + 1}"
        if piece.heading and (not at or piece.heading != pieces[at - 1].heading):
            entries.setdefault(place, (piece.heading.count(" > "), piece.heading.rpartition(" > ")[2]))
    if len(entries) < 2 and last_page:
        entries = {}
        for piece in pieces:
            entries.setdefault(piece.location, (0, piece.text))
    if len(entries) < 2:
        return []
    depths = sorted(depth for depth, _ in entries.values())
    deepest = depths[-1] if last_page else depths[:OUTLINE_ENTRIES][-1]
    shown = [f"{place}: {clip(text, 60)}" for place, (depth, text) in entries.items() if depth <= deepest]
    if last_page:
        head = f"Outline of {last_page} pages, at most one heading each. For text add --page N or N-M"
    else:
        head = f"Outline, {len(shown)} of {len(entries)} headings. For text add --from LINE"
    return [f"{head}, words to find, or --all.", *notes, *shown]


def _document(catalog: Catalog, numbers: list[int]) -> int | None:
    return next((number for number in numbers if not catalog.entries[number].name), None)


def matching_text(catalog: Catalog, numbers: list[int], prompt: str) -> list[str]:
    query = Query(prompt, catalog.languages)
    hits = [hit for hit in rank(catalog, query) if hit.item in numbers]
    text: list[str] = []
    texts = [hit for hit in hits if not catalog.entries[hit.item].name]
    close = [hit for hit in hits if hit.score >= 0.5 * hits[0].score and hit not in texts]
    # A document's text has the rows of its tables too, also of those that are not in SQL.
    for hit in texts + close[: 1 if texts else 4]:
        item = catalog.item(hit.item)
        if not item.name:
            found, left_out = best_pieces(catalog, hit.item, query, MATCHING_TOKENS)
            text += (
                [*found, f"({left_out} other passages: leave out the words to read all)"]
                if left_out
                else found
            )
            continue
        card = Card(catalog, hit.item, query)
        text += card.lines(MATCHING_TOKENS // 2, "", rows=False)
        groups = matching_rows(catalog, hit.item, query, card.matches, MATCHING_ROWS)
        best = [group for group in groups if group.worth >= 0.7 * groups[0].worth]
        if rows := [row for group in best for row in group.rows][:MATCHING_ROWS]:
            text.append(
                f"{len(rows)} of {sum(group.total for group in best)} best matching rows (all: `ws sql`):"
            )
            text += row_lines(item, card.shown(MATCHING_TOKENS // 4), rows)
    documents = [catalog.item(number) for number in numbers if not catalog.entries[number].name]
    notes = [line for item in documents for line in _note_lines(item, 2)]
    return notes + (text or ["Nothing there matches these words. Leave them out to read all of it."])


def listing(item: Item) -> str:
    sources = item.sources[0] + (f" +{len(item.sources) - 1} more" if len(item.sources) > 1 else "")
    state = "" if item.complete else ", INCOMPLETE"
    return f"{item.name} ({sources}, {item.rows} rows, {len(item.columns)} columns{state})"


def description(item: Item) -> list[str]:
    """Every column, with a few of its values and all that is known of it."""
    text = [
        listing(item),
        *filter(None, (item.location, item.title, *item.about, *item.notes, *item.warnings)),
    ]
    above = ""
    for column in item.columns:
        values = "|".join(short(value) for value in column.values[:3]) + ("…" if column.distinct > 3 else "")
        header = column.header if column.header.lower() != column.name.lower() else ""
        definition = "as above" if column.definition and column.definition == above else column.definition
        facts = "; ".join(filter(None, (values, column.unit, header, definition, column.note)))
        text.append(f"{column.name} {column.type}: {facts}")
        above = column.definition
    for join in item.joins:
        text.append(f"{', '.join(join.columns)} = {join.parent}({', '.join(join.parent_columns)})")
    return text


def _note_lines(document: Item, most: int | None = None) -> list[str]:
    """What was guessed or left out in reading it."""
    shown = [f"note: {text}" for text in document.notes[:most]]
    rest = len(document.notes) - len(shown)
    return shown + [f"({rest} more notes: `ws read` without words has all)"] * bool(rest)


def _named(paths: Sequence[str], name: str) -> list[str]:
    return [path for path in paths if f"/{path}".endswith(f"/{name}") or name.endswith(f"/{path}")]


def _own_rows(item: Item, name: str) -> str:
    """Where one of several merged files was asked for, a condition that keeps only its rows."""
    own = _named(item.sources, name)
    if len(item.sources) == 1 or len(own) != 1:
        return ""
    return f" WHERE {quote(item.columns[-1].name)} = {short(own[0], 5000)}"
