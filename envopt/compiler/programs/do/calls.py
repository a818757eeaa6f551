"""From the words of a command line to tool calls. All are read before any is made."""

from __future__ import annotations

import difflib
import json
import re
from typing import Any, NamedTuple

from .tools import Tool

SEPARATOR = "+"
_NAMED = re.compile(r"([A-Za-z_][\w.-]*)=(.*)", re.DOTALL)


class Mistake(Exception):
    """The command line cannot be used. Nothing was called."""


class Call(NamedTuple):
    tool: Tool
    arguments: dict[str, Any]


def read_calls(words: list[str], tools: list[Tool]) -> list[Call]:
    groups: list[list[str]] = [[]]
    for word in words:
        if word == SEPARATOR:
            groups.append([])
        else:
            groups[-1].append(word)
    return [call for group in groups if group for call in _read(find_tool(group[0], tools), group[1:])]


def find_tool(name: str, tools: list[Tool]) -> Tool:
    known = {**{tool.short: tool for tool in tools}, **{tool.name: tool for tool in tools}}
    if name not in known:
        # As a harness with MCP shows it.
        spelled = [t for t in tools if re.sub(r"[^\w-]", "_", t.name) == re.sub(r"^mcp__.+?__", "", name)]
        if len(spelled) == 1:
            return spelled[0]
        near = difflib.get_close_matches(name, [tool.short for tool in tools], cutoff=0.5)
        raise Mistake(f"no tool {name}" + (f"; nearest: {', '.join(near)}" if near else ""))
    return known[name]


def signature(tool: Tool) -> str:
    return f"{tool.short}({', '.join(name + '?' * (name not in tool.required) for name in tool.parameters)})"


def _read(tool: Tool, words: list[str]) -> list[Call]:
    """A name that is given several times makes a list, or else one call for each of its values."""
    given = _by_name(tool, words)
    if missing := [name for name in tool.required if name not in given]:
        raise Mistake(f"{signature(tool)} needs {', '.join(missing)}")
    values = {name: _values(tool, name, texts) for name, texts in given.items()}
    repeated = [name for name in values if len(values[name]) > 1]
    if len(repeated) > 1:
        raise Mistake(f"only one argument can be repeated, not {' and '.join(repeated)}: join calls with +")
    count = len(values[repeated[0]]) if repeated else 1
    return [
        Call(tool, {name: own[number % len(own)] for name, own in values.items()}) for number in range(count)
    ]


def _by_name(tool: Tool, words: list[str]) -> dict[str, list[str]]:
    given: dict[str, list[str]] = {}
    unnamed = []
    is_open = not tool.parameters or tool.schema.get("additionalProperties")
    for word in words:
        if not (match := _NAMED.fullmatch(word)):
            unnamed.append(word)
        elif match[1] in tool.parameters or is_open:
            given.setdefault(match[1], []).append(match[2])
        else:
            raise Mistake(
                f"{signature(tool)} has no {match[1]}; if that is part of a value, write NAME=VALUE"
            )
    # Beyond the required ones only the first is filled, or a value that lacks its quotes would spill over.
    free = [name for name in tool.required or list(tool.parameters)[:1] if name not in given]
    if len(unnamed) > len(free):
        raise Mistake(f"{signature(tool)} has no place for {unnamed[len(free)]!r}: write NAME=VALUE")
    return {**given, **{name: [word] for name, word in zip(free, unnamed)}}


def _values(tool: Tool, name: str, texts: list[str]) -> list[Any]:
    types = tool.types(name)
    if "array" not in types or (len(texts) == 1 and texts[0].startswith("[")):
        return [_typed(name, text, types if "array" not in types else ["array"]) for text in texts]
    items = tool.parameters[name].get("items")
    kind = items.get("type") if isinstance(items, dict) else None
    return [[_typed(name, text, [kind] if isinstance(kind, str) else []) for text in texts]]


def _typed(name: str, text: str, types: list[str]) -> Any:
    if "string" in types:
        return text
    try:
        return json.loads(text.lower() if "boolean" in types else text)
    except ValueError:
        if types:
            raise Mistake(f"{name} takes {' or '.join(types)} as JSON, not {text!r}") from None
        return text
