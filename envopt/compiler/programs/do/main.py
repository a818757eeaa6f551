"""The command line of `do`, and the two commands that layer.json gives it: the brief and the wrapper."""

from __future__ import annotations

import json
import os
import sys
from typing import Any, Callable

from .calls import Call, Mistake, find_tool, read_calls
from .compact import as_json, compact, value_of
from .tools import Request, Tool, read_tools

USAGE = """\
do TOOL VALUE... NAME=VALUE...   call a tool; unnamed values fill its required arguments in order
do TOOL ... + TOOL ...           several calls; nothing is written after one has failed
do TOOL NAME={A,B,C}             a repeated name makes a list, or one call for each value
do --json ... | do --all ...     print JSON, a line a call | do not cut long results
do --help TOOL...                a tool's full description and schema"""

DEFAULTS = {"prefetch_tokens": 900, "prefetch_calls": 120, "result_characters": 12_000}
NOTES = ".envopt/tool-notes.json"
"""Each tool's line, where the cheatsheet has no room for them. A brief shows those that fit its prompt."""
NOTED_TOOLS = 10


def main(root: str, words: list[str], request: Request, tokens: Callable[[str], int]) -> int:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    if words in ([], ["--help"], ["-h"]):
        print(USAGE)
        return 0
    settings = {**DEFAULTS, **_read_json(root, ".envopt/layer.json").get("settings", {})}
    try:
        if words == ["--wrap"]:
            return _wrap(request, settings["result_characters"])
        tools = read_tools(request("tools/list", {})["tools"])
        if words == ["--brief"]:
            print(_brief(root, request, tools, settings, tokens))
        elif words[0] == "--help":
            for tool in (find_tool(name, tools) for name in words[1:]):
                print(f"{tool.name}: {tool.description}\n{json.dumps(tool.schema)}")
        else:
            flags = {"--json", "--all"} & set(words)
            calls = read_calls([word for word in words if word not in flags], tools)
            return _run(request, calls, None if flags else settings["result_characters"], "--json" in flags)
    except (Mistake, OSError) as error:
        print(f"do: {error}", file=sys.stderr)
        return 2
    return 0


def _run(request: Request, calls: list[Call], characters: int | None, in_json: bool) -> int:
    """With several calls, each result stands under its number. Equal short ones share a line."""
    results: list[str] = []
    failed = False
    for tool, arguments in calls:
        if failed and not tool.read_only:
            results.append(as_json("not run") if in_json else "not run")
            continue
        result = request("tools/call", {"name": tool.name, "arguments": arguments})
        failed = failed or bool(result.get("isError"))
        if in_json:
            results.append(
                as_json({"error": value_of(result)} if result.get("isError") else value_of(result))
            )
        else:
            results.append("ERROR " * bool(result.get("isError")) + _shown(result, characters))
    print("\n".join(results if in_json or len(results) == 1 else _numbered(results)))
    return int(failed)


def _numbered(results: list[str]) -> list[str]:
    lines, first = [], 1
    for number, text in enumerate(results, 1):
        if results[number : number + 1] != [text]:
            label = f"[{number}]" if first == number else f"[{first}-{number}]"
            lines.append(label + ("\n" if "\n" in text else " ") + text)
            first = number + 1
    return lines


def _shown(result: dict[str, Any], characters: int | None) -> str:
    text = compact(value_of(result))
    if characters is None or len(text) <= characters:
        return text
    kept = text[:characters].rpartition("\n")[0] or text[:characters]
    lines = text[len(kept) :].count("\n")
    return (
        f"{kept}\n[cut: {len(text) - len(kept):,} more characters, {lines:,} more lines. "
        "Narrow the call, or pipe `.envopt/do --all ...` or `--json` through a filter]"
    )


def _wrap(request: Request, characters: int) -> int:
    arguments = json.load(sys.stdin.buffer)
    result = request("tools/call", {"name": os.environ["ENVOPT_TOOL"], "arguments": arguments})
    if any(block.get("type") != "text" for block in result["content"]):
        print(json.dumps(result))
        return 0
    print(_shown(result, characters))
    return int(bool(result.get("isError")))


def _brief(
    root: str, request: Request, tools: list[Tool], settings: dict[str, Any], tokens: Callable[[str], int]
) -> str:
    from .brief import Prefetch, relevance

    prompt = sys.stdin.buffer.read().decode(errors="replace")
    notes, scores = _read_json(root, NOTES), relevance(prompt, tools)
    best = sorted((name for name in notes if scores.get(name)), key=lambda name: -scores[name])
    prefetch = Prefetch(request, tools, prompt, settings["prefetch_calls"])
    fetched = prefetch.brief(settings["prefetch_tokens"], tokens)
    return "\n".join([*(notes[name] for name in best[:NOTED_TOOLS]), fetched]).strip()


def _read_json(root: str, path: str) -> dict[str, Any]:
    try:
        with open(os.path.join(root, path), "rb") as file:
            return dict(json.load(file))
    except FileNotFoundError:
        return {}
