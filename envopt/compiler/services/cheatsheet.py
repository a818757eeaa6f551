"""The tools in few tokens: a line each for a shell, and leaner schemas for a harness with MCP.

Wording goes, facts stay: only examples, layout and sentences that repeat a name are dropped.
"""

import json
import re
from collections import Counter
from typing import Any

from envopt.compiler.programs.do.mentions import stem
from envopt.compiler.programs.do.tools import Tool
from envopt.core.values import Json

LONGEST_CHARACTERS = 6000
"""Past this, the cheatsheet only names the tools, and the brief describes those that a task needs."""

_EXAMPLES = re.compile(r"^\s*Examples?:?\s*\n(\s*-{3,}\s*\n)?(\s*>>>.*\n?(.+\n?)*)+", re.MULTILINE)
_FILLER = {*map(stem, "a an the of to for by its this tool use specific specified given existing".split())}  # noqa: SIM905
_NOTED_KEYS = ("format", "pattern", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")
_SCHEMA_MAPS = ("properties", "$defs", "definitions", "patternProperties")
_SCHEMA_HOLDERS = ("items", "anyOf", "oneOf", "allOf", "prefixItems", "additionalProperties")


def cheatsheet(instructions: str, tools: list[Tool]) -> tuple[str, dict[str, str]]:
    """The text, and by name the lines that it has no room for."""
    notes = Counter((name, _parameter_note(tool, name)) for tool in tools for name in tool.parameters)
    spellings = Counter(name for name, _ in notes)
    shared = {name: note for (name, note), uses in notes.items() if note and uses > 1 == spellings[name]}
    heading = "\n".join(filter(None, [_one_line(instructions), "Tools (? optional):"]))
    text = "\n".join(
        [heading, *_grouped(tools, [_line(tool, set(shared)) for tool in tools], "\n")]
        + [f"{name}: {note}" for name, note in shared.items()]
    )
    if len(text) <= LONGEST_CHARACTERS:
        return text + "\n", {}
    heading = heading.replace("? optional", "`.envopt/do --help TOOL...` describes any")
    names = " ".join(_grouped(tools, [tool.short for tool in tools], " "))
    return f"{heading}\n{names}\n", {tool.name: _line(tool, set()) for tool in tools}


def described(tools: list[Tool]) -> Json:
    """What `.envopt/tools.json` holds."""
    return {
        tool.name: {"description": _description(tool), "inputSchema": _lean(tool.schema)} for tool in tools
    }


def _grouped(tools: list[Tool], lines: list[str], joint: str) -> list[str]:
    """Under the part of their names that the short names leave out."""
    groups: dict[str, list[str]] = {}
    for tool, line in zip(tools, lines, strict=True):
        groups.setdefault(tool.name.removesuffix(tool.short).rstrip("."), []).append(line)
    return [joint.join([f"# {name}", *own] if name else own) for name, own in sorted(groups.items())]


def _line(tool: Tool, explained: set[str]) -> str:
    parameters = []
    for name in tool.parameters:
        note = "" if name in explained else _parameter_note(tool, name)
        parameters.append(name + "?" * (name not in tool.required) + (f": {note}" if note else ""))
    joint = "; " if any(":" in parameter for parameter in parameters) else " "
    return f"{tool.short}({joint.join(parameters)}) {_description(tool).replace('`', '')}".rstrip(" .")


def _description(tool: Tool) -> str:
    first, *rest = re.split(r"(?<=\.) ", _one_line(tool.description), maxsplit=1)
    return " ".join([first, *rest] if _says_more(first, tool.name) else rest)


def _parameter_note(tool: Tool, name: str) -> str:
    schema, types = tool.parameters[name], [kind for kind in tool.types(name) if kind != "null"]
    parts = []
    if "enum" in schema:
        parts.append("|".join(map(str, schema["enum"])))
    elif types == ["array"] and schema.get("items") == {"type": "string"}:
        parts.append("list")
    elif {"array", "object"} & set(types) or not types:
        definitions = {"$defs": tool.schema.get("$defs")} if "$ref" in json.dumps(schema) else {}
        shape = {key: value for key, value in schema.items() if key not in ("description", "default")}
        parts.append(json.dumps(_lean(shape | definitions), separators=(",", ":")).removeprefix("{}"))
    elif types != ["string"]:
        parts.append("|".join(types))
    parts += [f"{key} {schema[key]}" for key in _NOTED_KEYS if key in schema]
    if schema.get("default") not in (None, ""):
        parts.append(f"default {json.dumps(schema['default'], ensure_ascii=False)}")
    if _says_more(said := _one_line(schema.get("description", "")), f"{tool.name} {name}"):
        parts.append(said.rstrip("."))
    return ", ".join(filter(None, parts))


def _says_more(text: str, names: str) -> bool:
    said, named = ({*map(stem, re.findall(r"[A-Z]?[a-z]+|[^\W_a-z]+", words))} for words in (text, names))
    return bool(said - named - _FILLER)


def _one_line(text: str) -> str:
    return " ".join(re.sub(r"(?m)^\s*[-=]{3,}\s*$", "", _EXAMPLES.sub("", text)).split())


def _lean(schema: Any) -> Any:
    """It accepts what the original does, but for a null in place of an argument that can be left out."""
    if isinstance(schema, list):
        return list(map(_lean, schema))
    if not isinstance(schema, dict):
        return schema
    lean = {key: value for key, value in schema.items() if key not in ("title", "$schema")}
    if "default" in lean and lean["default"] is None:
        del lean["default"]
        if len(choices := [c for c in lean.get("anyOf", ()) if c != {"type": "null"}]) == 1:
            return _lean(choices[0] | {key: value for key, value in lean.items() if key != "anyOf"})
    for key, value in lean.items():
        if key in _SCHEMA_MAPS and isinstance(value, dict):
            lean[key] = {name: _lean(inner) for name, inner in value.items()}
        elif key in _SCHEMA_HOLDERS:
            lean[key] = _lean(value)
    return lean
