"""The command line of `ws`. It is parsed by hand: a query or a prompt may begin with a dash."""

from __future__ import annotations

import json
import os
import re
import sqlite3
import sys
import time
from typing import Callable

from . import freshness, upkeep, verbs
from .call import Call, Reply
from .catalog import FILE, Catalog, Refusal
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
                        (--seconds N: the nearest first, and start no more after N)
ws brief                the brief for the prompt on stdin
ws mcp                  serve the verbs that read over MCP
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
    if arguments == ["mcp"]:
        from .mcp import serve

        return serve(root)
    try:
        return _keep_up(root) if arguments == ["keep-up"] else _answer(root, arguments)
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
    start, seconds = _take_number(rest, "--from"), _take_number(rest, "--seconds")
    if not rest or rest[0] not in (*VERBS, *CODE_VERBS):
        raise Refusal(f"the verbs are:\n{USAGE}")
    upkeep.count_call(root, rest[0])
    root, as_json = upkeep.serving(root), "--json" in arguments
    if rest == ["brief"] or (rest == ["sql"] and not sys.stdin.isatty()):
        rest.append(sys.stdin.read() or " ")  # It may be answered twice.
    reply, changed, warning = _fresh_reply(
        root, rest[0], lambda catalog: Call(catalog, rest[1:], as_json, "--all" in arguments, start, seconds)
    )
    if as_json:
        print(json.dumps({"stale": changed, **reply.data}, default=repr))
        if warning or reply.failed:
            print(_plain(warning or reply.text), file=sys.stderr)
    elif warning or reply.text:
        print(_plain("\n".join(filter(None, (warning, reply.text)))))
    sys.stdout.flush()
    return 2 if reply.failed else 0


def _fresh_reply(
    root: str, verb: str, call_on: Callable[[Catalog], Call]
) -> tuple[Reply, dict[str, str], str]:
    """With what is still stale, and the warning of it. In daily use, a stale catalog is updated first."""
    is_live = verb != "test" and upkeep.can_update(root)
    deadline = time.monotonic() + upkeep.patience(verb)
    state = upkeep.update(root, (), deadline) if is_live and upkeep.is_due(root) else "done"
    if state == "running" and not os.path.isfile(f"{root}/{FILE}"):
        text = f"STALE: there is no catalog yet. {freshness.UPDATING} Until then, read the original files."
        return Reply(text, {"error": text}, failed=verb != "brief"), {}, ""
    reply, changed = _attempt(verb, call_on(Catalog(root)), is_live)
    if changed and is_live and state == "done":
        state = upkeep.update(root, changed, deadline)
        if state == "done":
            reply, changed = _attempt(verb, call_on(Catalog(root)), is_live)
    is_code = isinstance(reply, Reply) and reply.basis == "map"
    warning = freshness.warning(changed, is_code, is_updating=state == "running")
    if isinstance(reply, Refusal):
        raise Refusal(f"{reply}\n{warning}".rstrip())
    return reply, changed, warning


def _attempt(verb: str, call: Call, is_live: bool) -> tuple[Reply | Refusal, dict[str, str]]:
    catalog = call.catalog
    try:
        reply = _reply(verb, call)
        if reply.basis == "catalog" or is_live:
            used = [path for number in reply.items for path in catalog.item(number).sources]
            return reply, freshness.changes(catalog, used, is_live)
        return reply, freshness.code_changes(catalog) if reply.basis == "map" else {}
    except Refusal as error:  # What was asked for may be newer than the catalog.
        return error, freshness.changes(catalog, (), is_live)
    finally:
        catalog.db.close()


def _reply(verb: str, call: Call) -> Reply:
    is_repository = os.path.isfile(f"{call.catalog.root}/.envopt/code.db")
    if verb == "brief" and (parts := short_parts(call.catalog.root)) is not None:
        from .brief.short import short_brief

        return short_brief(call, parts, is_repository)
    if verb in CODE_VERBS or (verb in ("find", "brief") and is_repository):
        from .code import verbs as code_verbs

        return code_verbs.VERBS[verb](call)
    return VERBS[verb](call)


def _keep_up(root: str) -> int:
    """For a prompt with no brief: start any update, so that the mirror is fresh when the agent greps it."""
    if upkeep.can_update(root):
        is_due = upkeep.is_due(root)
        changed = {} if is_due else freshness.changes(Catalog(root), (), is_live=True)
        if changed or is_due:
            upkeep.update(root, changed, time.monotonic())
    return 0


def _take_number(arguments: list[str], option: str) -> int:
    if option not in arguments:
        return 0
    at = arguments.index(option)
    value = "".join(arguments[at + 1 : at + 2])
    if not value.isdecimal() or len(value) > 18 or not int(value):
        raise Refusal(f"{option} takes a whole number above 0")
    del arguments[at : at + 2]
    return int(value)


def _plain(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
