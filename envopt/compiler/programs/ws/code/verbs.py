"""What the verbs for code answer."""

from __future__ import annotations

import os
import re
import sys

from .. import freshness, verbs
from ..call import Call, Reply, page
from ..cards import fitting
from ..catalog import Refusal
from ..lineage import lineage
from ..settings import sizes
from ..words import tokens
from .index import Index, is_data
from .symbol import Symbol

OPENING = "Code most likely behind this, as it is now ([…] cuts a comment):"
SHARE_OF_BRIEF = 0.6
"""Past the first few findings, more code costs more than the calls that it saves."""


def locate(call: Call) -> Reply:
    report = " ".join(call.arguments) or ("" if sys.stdin.isatty() else sys.stdin.read())
    if not report.strip():
        raise Refusal("describe the symptom: ws locate WORDS")
    reply = located(call, report, sizes(call.catalog.root)["find_tokens"] * (4 if call.whole else 1))
    return reply._replace(text=reply.text or "No code matches these words.")


def brief(call: Call) -> Reply:
    """Where the prompt is about the repository's data, code gets only the room that is left."""
    report = " ".join(call.arguments) or sys.stdin.read()
    call, room = call._replace(arguments=[report]), sizes(call.catalog.root)["brief_tokens"]
    other = verbs.brief(call) if _is_about_data(call, report) else Reply("", {}, basis="map")
    room = min(int(room * SHARE_OF_BRIEF), room - tokens(other.text)) - tokens(OPENING) - 2
    if not (code := located(call, report, room).text):
        return verbs.brief(call)
    text = "\n".join([other.text, OPENING, code]).lstrip()
    return other._replace(text=text, data={"brief": text})


def short_code_brief(call: Call, quote: bool) -> Reply | None:
    """The likeliest code, or only its places. None where the prompt is about the repository's data."""
    [report], room = call.arguments, sizes(call.catalog.root)["brief_tokens"]
    if _is_about_data(call, report):
        return None
    reply = located(call, report, room - tokens(OPENING) - 2)
    places = [
        result["source"] + "".join(f":{one['lines'][0]} {one['name']}" for one in result["symbols"][:1])
        for result in reply.data["results"][:3]
    ]
    quote = quote and reply.data["sure"]
    lines = [OPENING, reply.text] if quote else ["Likely places:", *fitting(places, room - 5)]
    text = "\n".join(lines) if any(lines[1:]) else ""
    return Reply(text, {"brief": text}, basis="map") if places else None


def find(call: Call) -> Reply:
    """The locator's files, and then what else the catalog has."""
    other, report = verbs.find(call._replace(as_json=True)), " ".join(call.arguments)
    code = locate(call)
    if not code.data["results"] or _is_about_data(call, report):
        return other
    sources = set(Index(call.catalog.root).paths())
    rest = [result for result in other.data["results"] if result["source"] not in sources]
    results = [{**result, "table": None, "text": ""} for result in code.data["results"]]
    is_best = bool(rest) and rest[0] is other.data["results"][0]
    text = f"{code.text}\n{rest[0]['text']}" if is_best else code.text
    data = {"results": (results[:3] + rest[:3] + results[3:])[:10]}
    return other._replace(text=text.rstrip(), data=data, basis="catalog" if is_best else "map")


def _is_about_data(call: Call, report: str) -> bool:
    """Not if it names a file of code."""
    from ..search.results import Search

    kinds = {
        number: is_data(entry.source) or entry.source.endswith(".sql")
        for number, entry in call.catalog.entries.items()
    }
    if not any(kinds.values()):
        return False
    said = {word.strip(".") for word in re.findall(r"[\w./-]+", report)}
    if any(path in said and not path.endswith(".sql") for path in Index(call.catalog.root).paths()):
        return False
    return any(kinds[hit.item] for hit in Search(call.catalog, report).hits[:2])


def located(call: Call, report: str, room: int) -> Reply:
    from .listing import describe
    from .locate import locate

    index = Index(call.catalog.root)
    findings, files, is_sure = locate(index, report)
    symbols = [finding.symbol for finding in findings]
    results = [
        {
            "source": path,
            "score": round(score, 2),
            "symbols": [
                {"name": one.title, "lines": [one.first, one.last]} for one in symbols if one.path == path
            ][:5],
        }
        for path, score in list(files.items())[:10]
    ]
    text = describe(index, findings, report, room, sizes(call.catalog.root)["runners_up"])
    return Reply(text, {"results": results, "sure": is_sure}, basis="map")


def symbols(call: Call) -> Reply:
    from .definitions import callers, is_named, namesakes
    from .listing import code, outline, place

    index, lines, is_missing = Index(call.catalog.root), [], False
    found: list[Symbol] = []
    edited = freshness.code_files(index.root, freshness.code_changes(call.catalog))
    known = sorted({*index.paths(), *edited})
    for name in call.arguments or ["."]:
        spelled = os.path.normpath(name).replace(os.sep, "/")
        paths = [path for path in known if spelled == "." or f"/{spelled}/" in f"/{path}/"]
        alike = namesakes(index, name, edited)
        if named := [one for one in alike if is_named(one, name)]:
            for symbol in named:
                lines += [f"## {place(symbol)} {symbol.owner}".rstrip(), *code(index, symbol)]
            lines += callers(index, named, edited)
            found += named
        elif paths := list(filter(index.lines, paths)):
            for path in paths:
                lines += [f"## {path}", *outline(index, path)]
                found += [one for one in index.current(path) if one.name]
        else:
            others = "; ".join(f"{one.title} {place(one)}" for one in alike[:8])
            lines.append(f"There is no symbol or file {name}." + f" Of that name: {others}" * bool(others))
            is_missing = True
    if unparsed := sorted(filter(index.lines, index.unparsed)):
        lines.insert(0, freshness.warning(dict.fromkeys(unparsed, "edited"), is_code=True))
    listed = [
        {
            "name": one.name,
            "owner": one.owner,
            "kind": one.kind,
            "source": one.path,
            "lines": [one.first, one.last],
        }
        for one in found
    ]
    data = {"symbols": listed, "stale": dict.fromkeys(unparsed, "edited")}
    return Reply(page(lines, call), data, failed=is_missing, basis="files")


def test(call: Call) -> Reply:
    from .runners import summary
    from .testing import run_tests
    from .touched import all_tests, changed_files, touched_tests

    root = call.catalog.root
    index = Index(root)
    named = [
        os.path.relpath(name, root).replace(os.sep, "/") for name in call.arguments if name != "--verbose"
    ]
    if missing := [name for name in named if not os.path.exists(f"{root}/{name}")]:
        raise Refusal(f"there is no {missing[0]}: ws test [FILE...] [--all] [--verbose]")
    inside = [path for path in index.paths() for name in named if name == "." or path.startswith(f"{name}/")]
    before: dict[str, list[list[str]]] = {path: [[]] for path in (*named, *inside)} or changed_files(index)
    changed = sorted(before)
    tests = all_tests(index) if call.whole else touched_tests(index, before)
    results, count = run_tests(root, tests, call.seconds)
    tests, left = sorted(tests[:count]), sorted(tests[count:])
    lines, passed = [], all(code == 0 for code, _ in results)
    for code, output in results:
        lines += output.splitlines() if "--verbose" in call.arguments else summary(output, code == 0)
    if tests:
        rest = f"; time ran out before {len(left)} more that the changes may reach"
        lines.append(
            f"{'PASS' if passed else 'FAIL'}: {count} of {len(all_tests(index))} test files run"
            + rest * bool(left)
        )
    else:
        why = f"No test reaches {', '.join(changed[:5])}" if changed else "No source file has changed"
        lines.append(f"{why}, so nothing was run; --all runs every test.")
    data: dict[str, object] = {"changed": changed, "tests": tests, "passed": passed if tests else None}
    if left:
        data["not_run"] = left
    is_untested = bool(changed) and not tests
    return Reply("\n".join(lines), data, failed=is_untested or not passed, basis="files")


VERBS = {"brief": brief, "find": find, "lineage": lineage, "locate": locate, "symbols": symbols, "test": test}
