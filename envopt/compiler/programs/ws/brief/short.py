"""What goes into a short brief, and in which order."""

from __future__ import annotations

import os
import sys

from ..call import Call, Reply
from ..cards import fitting
from ..picks import Picks
from ..search.ranking import Hit
from ..search.results import Search
from ..settings import sizes
from ..unread import name_of, named_and_unread, not_covered
from ..verbs import lineage_notes
from ..words import tokens, words
from .documents import Documents
from .sureness import CLEAR_LEAD, SILENT, SURE, is_talk, sureness
from .tables import Tables
from .writing import workbook_to_edit, writing_note

PAGED = (".pdf", ".pptx")
"""Their tables are quoted as text, with the captions and units around them."""


def short_brief(call: Call, parts: list[str], is_repository: bool) -> Reply:
    prompt = " ".join(call.arguments) or sys.stdin.read()
    call = call._replace(arguments=[prompt])
    text = ""
    items: list[int] = []
    if not is_talk(call.catalog, prompt):
        if is_repository:
            from ..code.verbs import short_code_brief

            if reply := short_code_brief(call, quote="code" in parts):
                return reply
        text, items = _compose(Search(call.catalog, prompt), parts)
    return Reply(text, {"brief": text}, items, basis="catalog" if text else "files")


def _compose(search: Search, parts: list[str]) -> tuple[str, list[int]]:
    catalog, chosen = search.catalog, sizes(search.catalog.root)
    entries = catalog.entries
    hits = [hit for hit in search.hits if _is_wanted(search, hit)]
    picks = Picks(catalog, search.query, hits)
    main = picks.main(chosen["hits"]) if hits else []
    share = sureness(search, main)
    if unread := named_and_unread(search):
        return "\n".join(fitting(unread, chosen["brief_tokens"])), []
    workbook = workbook_to_edit(search, main, chosen["brief_tokens"] * 3 // 5)
    if share < SILENT:
        return "\n".join(workbook), []
    opening = "Best matches:" if share >= SURE and search.sureness >= CLEAR_LEAD else "Possible matches:"
    closing = workbook + lineage_notes(catalog, search, chosen["brief_tokens"])
    closing += _unread_nearby(search, main[0])
    closing += writing_note(search.prompt, "catalog" in parts and any(entries[hit.item].name for hit in main))
    room = chosen["brief_tokens"] - tokens("\n".join([opening, *closing]))
    tables = Tables(search, picks, in_sql="catalog" in parts)
    documents = Documents(search, hits, has_mirror="mirror" in parts)
    own_tables = [hit for hit in main if entries[hit.item].name]
    own_documents = [hit for hit in main if not entries[hit.item].name]
    is_about_text = not entries[main[0].item].name
    for_text = 0 if not own_documents else 0.4 if is_about_text else 0.3
    of_tables = tables.lines(own_tables, int(room * (1 - for_text)), chosen["runners_up"])
    room -= tokens("\n".join(of_tables)) + 2
    if of_tables:
        room = min(room, int(chosen["brief_tokens"] * (for_text + 0.1 * is_about_text)))
    of_documents = documents.lines(own_documents, room, 0 if of_tables else chosen["runners_up"])
    body = of_documents + of_tables if is_about_text else of_tables + of_documents
    return "\n".join([opening, *body, *closing]) if body or workbook else "", tables.shown + documents.shown


def _unread_nearby(search: Search, best: Hit) -> list[str]:
    """Those beside the best hit, or with a name that is in the prompt."""
    folder, said = os.path.dirname(search.source(best.item)), set(words(search.prompt))
    return [
        not_covered(path, problem)
        for path, problem in search.catalog.unreadable().items()
        if (folder and os.path.dirname(path) == folder) or name_of(path) <= said
    ][:2]


def _is_wanted(search: Search, hit: Hit) -> bool:
    entry = search.catalog.entries[hit.item]
    return not (entry.name and entry.source.lower().endswith(PAGED)) and entry.kind != "totals"
