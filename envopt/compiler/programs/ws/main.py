"""The command line of `ws`. It is parsed by hand: a query or a prompt may begin with a dash."""

from __future__ import annotations

import json
import os
import re
import sqlite3
import sys

from . import freshness, verbs
from .call import Call, Reply
from .catalog import Catalog, Refusal
from .settings import short_parts

USAGE = """\
ws find WORDS           the best tables and passages, with what is needed to query them
ws sql QUERY...         read-only SQLite over every table (--seconds N: more time)
ws tables [NAME...]     what is in the catalog, or every column of some tables
ws read SOURCE [WORDS]  a document or sheet as text, or just the parts that match
                        (--page 4 or 4-6,9: those pages or slides; --outline: its headings)
                        (--cells [SHEET!A1:C9]: a workbook's cell addresses and formulas)
ws lineage [TABLE...]   which SQL file makes a table from which, and what it feeds
ws locate WORDS         in a repository: the code most likely behind a symptom
ws symbols [NAME|FILE]  in a repository: a definition's code, or a file's outline
ws test [FILE...]       in a repository: run the tests that the changes touch (--verbose)
ws brief                the brief for the prompt on stdin
--all: cut nothing   --from N: start at line N   --json: one JSON object"""

VERBS = {
    "find": verbs.find,
    "sql": verbs.sql,
    "tables": verbs.tables,
    "read": verbs.read,
    "brief": verbs.brief,
}
CODE_VERBS = ("lineage", "locate", "symbols", "test")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def main(root: str, arguments: list[str]) -> int:
    """Exit 0 when answered, and 2 for a call or a query that cannot be."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream and hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if not arguments or {"-h", "--help"} & set(arguments) or arguments == ["help"]:
        print(USAGE)
        return 0
    try:
        return _answer(root, arguments)
    except BrokenPipeError:
        sys.stdout = sys.stderr  # Nothing more can be flushed to a reader that has left.
        return 0
    except sqlite3.DatabaseError as error:
        problem = f"the catalog cannot be read ({error}): run `envopt refresh`, or read the original files"
    except Refusal as error:
        problem = str(error)
    if "--json" in arguments:
        print(json.dumps({"error": problem}))
    print(f"error: {_plain(problem)}", file=sys.stderr)
    return 2


def _answer(root: str, arguments: list[str]) -> int:
    rest = [argument for argument in arguments if argument not in ("--json", "--all")]
    start, seconds = _take_number(rest, "--from", 0), _take_number(rest, "--seconds", 20)
    if not rest or rest[0] not in (*VERBS, *CODE_VERBS):
        raise Refusal(f"the verbs are:\n{USAGE}")
    catalog = Catalog(root)
    call = Call(catalog, rest[1:], "--json" in arguments, "--all" in arguments, start, seconds)
    reply = _reply(rest[0], call)
    changed = _changes(catalog, reply)
    warning = freshness.warning(changed, is_code=reply.basis == "map")
    if call.as_json:
        print(json.dumps({**reply.data, "stale": changed}, default=repr))
        if warning or reply.failed:
            print(_plain(warning or reply.text), file=sys.stderr)
    elif warning or reply.text:
        print(_plain("\n".join(filter(None, (warning, reply.text)))))
    sys.stdout.flush()
    return 2 if reply.failed else 0


def _reply(verb: str, call: Call) -> Reply:
    is_repository = os.path.isfile(f"{call.catalog.root}/.envopt/code.db")
    try:
        if verb == "brief" and (parts := short_parts(call.catalog.root)) is not None:
            from .brief.short import short_brief

            return short_brief(call, parts, is_repository)
        if verb in CODE_VERBS or (verb in ("find", "brief") and is_repository):
            from .code import verbs as code_verbs

            return code_verbs.VERBS[verb](call)
        return VERBS[verb](call)
    except Refusal as error:  # What was asked for may be newer than the catalog.
        warning = freshness.warning(freshness.changes(call.catalog, ()), is_code=False)
        raise Refusal(f"{error}\n{warning}".rstrip()) from error


def _changes(catalog: Catalog, reply: Reply) -> dict[str, str]:
    if reply.basis == "catalog":
        used = [path for number in reply.items for path in catalog.item(number).sources]
        return freshness.changes(catalog, used)
    return freshness.code_changes(catalog) if reply.basis == "map" else {}


def _take_number(arguments: list[str], option: str, default: int) -> int:
    if option not in arguments:
        return default
    at = arguments.index(option)
    value = "".join(arguments[at + 1 : at + 2])
    if not value.isdecimal() or len(value) > 18 or not int(value):
        raise Refusal(f"{option} takes a whole number above 0")
    del arguments[at : at + 2]
    return int(value)


def _plain(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
