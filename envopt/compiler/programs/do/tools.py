"""The services' tools, as `do` knows them: short names, parameters, and calling one."""

from __future__ import annotations

from collections import Counter
from typing import Any, Callable, Iterable

Request = Callable[[str, "dict[str, Any]"], "dict[str, Any]"]
"""Sends one MCP request, and gives its result. Raises OSError."""


class Tool:
    def __init__(self, listed: dict[str, Any], short: str) -> None:
        self.name: str = listed["name"]
        self.short = short
        self.description: str = listed.get("description") or ""
        self.read_only = bool(listed.get("annotations", {}).get("readOnlyHint"))
        self.schema: dict[str, Any] = listed["inputSchema"]
        properties = self.schema.get("properties") or {}
        self.required = [name for name in properties if name in (self.schema.get("required") or ())]
        order = [*self.required, *(name for name in properties if name not in self.required)]
        self.parameters = {name: _plain(properties[name], self.schema) for name in order}

    def types(self, parameter: str) -> list[str]:
        """The JSON types that it takes. Empty where the schema does not say."""
        schema = self.parameters.get(parameter, {})
        found: list[str] = []
        for choice in [schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())]:
            named = choice.get("type", []) if isinstance(choice, dict) else []
            found += [named] if isinstance(named, str) else named
        return found


def read_tools(listed: Iterable[dict[str, Any]]) -> list[Tool]:
    """A tool's short name is what follows the last dot, where no other tool has that too."""
    tools = list(listed)
    ends = [tool["name"].rpartition(".")[2] for tool in tools]
    uses = Counter(ends)
    return [Tool(tool, end if uses[end] == 1 else tool["name"]) for tool, end in zip(tools, ends)]


def _plain(schema: Any, root: dict[str, Any]) -> dict[str, Any]:
    """One parameter's schema, with "or null" and a reference to a definition taken out of the way."""
    if not isinstance(schema, dict):
        return {}
    choices = [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]
    if len(choices) == 1 and isinstance(choices[0], dict):
        schema = {**choices[0], **{key: value for key, value in schema.items() if key != "anyOf"}}
    section, _, name = str(schema.get("$ref", ""))[2:].partition("/")
    if isinstance(defined := root.get(section, {}).get(name), dict):
        return {**defined, **{key: value for key, value in schema.items() if key != "$ref"}}
    return dict(schema)
