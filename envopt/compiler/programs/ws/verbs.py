"""What each verb answers. Each imports its own modules, because every call compiles what it imports."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

from .call import Call, Reply, page
from .catalog import Catalog, Refusal
from .paging import SCREEN_CHARACTERS, is_piped
from .search.english import ASKING
from .settings import sizes
from .words import name_words, tokens

if TYPE_CHECKING:
    from .search.results import Search

OPENING = (
    "`ws find` has already searched all files for this task "
    "({all values}, 'some values'…, [range], =join key):"
)


def find(call: Call) -> Reply:
    from .find import Layout, Limits
    from .search.results import Search
    from .unread import named_and_unread

    if not call.arguments:
        raise Refusal("say what to look for: ws find WORDS")
    chosen = sizes(call.catalog.root)
    search = Search(call.catalog, " ".join(call.arguments))
    if not call.whole and not call.as_json and (unread := named_and_unread(search)):
        return Reply("\n".join([*unread, "(--all shows the matches in other files)"]), {})
    more = 4 if call.whole else 1
    sections = Layout(search).sections(
        Limits(*(chosen[key] * more for key in ("find_tokens", "hits", "runners_up")))
    )
    text = [section.text for section in sections] or [_no_match(call.catalog)]
    text += lineage_notes(call.catalog, search, chosen["find_tokens"]) + _unreadable(call.catalog, search)
    if len(search.hits) > len(sections) and not call.whole:
        text.append("(the best matches only; --all shows more)")
    texts = {section.item: section.text for section in sections}
    results = [
        {
            "source": search.source(place.item),
            "page": place.page,
            "table": call.catalog.entries[place.item].name or None,
            "score": round(place.score, 2),
            "text": texts.get(place.item, ""),
        }
        for place in (search.places(10 * more) if call.as_json else ())
    ]
    return Reply("\n".join(text), {"results": results, "sureness": round(search.sureness, 2)}, list(texts))


def brief(call: Call) -> Reply:
    from .find import Layout, Limits
    from .search.results import Search
    from .unread import named_and_unread

    chosen = sizes(call.catalog.root)
    search = Search(call.catalog, " ".join(call.arguments) or sys.stdin.read())
    if text := "\n".join(named_and_unread(search)):
        return Reply(text, {"brief": text})
    closing = _scope(call.catalog, search) + _unreadable(call.catalog, search)
    closing = lineage_notes(call.catalog, search, chosen["brief_tokens"]) + closing
    room = chosen["brief_tokens"] - tokens("\n".join([OPENING, *closing]))
    sections = Layout(search).sections(Limits(room, chosen["hits"], chosen["runners_up"]))
    text = "\n".join([OPENING, *(section.text for section in sections), *closing]) if sections else ""
    return Reply(text, {"brief": text}, [section.item for section in sections])


def sql(call: Call) -> Reply:
    from .sql import SECONDS, render, run, statements

    texts = call.arguments or ([] if sys.stdin.isatty() else [sys.stdin.read()])
    queries = [statement for text in texts for statement in statements(text)]
    if not queries:
        raise Refusal('give a query: ws sql "SELECT ..."')
    most = None if call.whole else 10_000 if call.as_json else sizes(call.catalog.root)["rows"]
    results = [run(call.catalog, query, most, call.seconds or SECONDS) for query in queries]
    data: list[dict[str, Any]] = [
        {"error": result.error}
        if result.error
        else {"columns": result.columns, "rows": result.rows, "total": result.total,
              "cut": result.total > len(result.rows), "notes": result.notes}
        for result in results
    ]  # fmt: skip
    return Reply(
        "\n\n".join(render(result, call.whole, SCREEN_CHARACTERS) for result in results),
        {**data[-1], "results": data} if len(data) > 1 else data[0],
        [number for result in results for number in result.tables],
        failed=any(result.error for result in results),
    )


def tables(call: Call) -> Reply:
    from .read import description, listing, resolve

    catalog = call.catalog
    numbers = [
        number for name in call.arguments for number in resolve(catalog, name) if catalog.entries[number].name
    ]
    items = [catalog.item(number) for number in (numbers if call.arguments else catalog.tables.values())]
    unreadable = catalog.unreadable()
    if call.arguments:
        text = [line for item in items for line in description(item)] or ["It has no table: use `ws read`."]
    else:
        text = [f"{len(items)} tables; `ws tables NAME` describes one.", *map(listing, items)]
        text += [f"not in the catalog: {path}: {problem}" for path, problem in unreadable.items()]
    listed = [
        {"name": item.name, "source": item.sources[0], "sources": item.sources, "rows": item.rows,
         "columns": [column.name for column in item.columns], "complete": item.complete,
         "location": item.location, "warnings": item.all_warnings,
         "notes": {column.name: column.note for column in item.columns if column.note}}
        for item in items
    ]  # fmt: skip
    problems = [{"source": path, "reason": problem} for path, problem in unreadable.items()]
    return Reply(page(text, call), {"tables": listed, "unreadable": problems}, numbers)


def read(call: Call) -> Reply:
    from .read import cell_text, matching_text, outline, page_text, resolve, take_pages, whole_text

    arguments = [argument for argument in call.arguments if argument not in ("--outline", "--cells")]
    pages = take_pages(arguments)
    if not arguments:
        raise Refusal("say what to read: ws read SOURCE [WORDS]")
    name, *wanted = arguments
    numbers = resolve(call.catalog, name)
    if pages and wanted:
        raise Refusal("give --page or words, not both")
    if "--cells" in call.arguments:
        text = cell_text(call.catalog, numbers, name, " ".join(wanted))
    elif "--outline" in call.arguments:
        text = outline(call.catalog, numbers) or ["It has no pages or headings."]
    elif pages:
        text = page_text(call.catalog, numbers, pages)
    elif wanted:
        text = matching_text(call.catalog, numbers, " ".join(wanted))
    else:
        text = whole_text(call.catalog, numbers, name) or ["It is empty."]
        is_long = sum(map(len, text)) > 4 * SCREEN_CHARACTERS
        if is_long and not (call.whole or call.start or call.as_json or is_piped()):
            text = outline(call.catalog, numbers) or text
    shown = page(text, call)
    return Reply(shown, {"source": name, "text": shown}, numbers)


def _scope(catalog: Catalog, search: Search) -> list[str]:
    from .scope import neighbours, occurrences

    best = next((hit.item for hit in search.hits[:3] if catalog.entries[hit.item].name), None)
    if best is None:
        return []
    return occurrences(catalog, best, search.query) + neighbours(catalog, search.source(best))


def lineage_notes(catalog: Catalog, search: Search, room: int) -> list[str]:
    if not catalog.all("SELECT 1 FROM _lineage LIMIT 1"):
        return []
    from .lineage import notes

    return notes(catalog, search.prompt, [search.source(hit.item) for hit in search.hits[:4]], room // 2)


def _unreadable(catalog: Catalog, search: Search) -> list[str]:
    """Files that the catalog lacks, where their names or folders suggest that they matter here."""
    folders = {os.path.dirname(catalog.entries[hit.item].source) for hit in search.hits[:1]}
    named = {
        path: (_is_named(path, search) + (os.path.dirname(path) in folders), problem)
        for path, problem in catalog.unreadable().items()
    }
    best = sorted((path for path in named if named[path][0]), key=lambda path: -named[path][0])
    return [f"not in the catalog: {path} ({named[path][1][:80]})" for path in best[:2]]


def _no_match(catalog: Catalog) -> str:
    names = ", ".join(catalog.tables) if 0 < len(catalog.tables) <= 60 else "see `ws tables`"
    return f"Nothing matches these words. Tables: {names}"


def _is_named(path: str, search: Search) -> bool:
    asked = {term.text for term in search.query.terms if not term.text.isdigit()} - ASKING
    return not asked.isdisjoint(name_words(os.path.splitext(path)[0]))
