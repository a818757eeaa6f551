"""The services as an agent sees them under a layer: its descriptions, and its commands around the tools."""

import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import Field, TypeAdapter, ValidationError

from envopt.core.errors import BadInput, explain
from envopt.core.text import read_text
from envopt.core.values import Json, Value
from envopt.sandbox.base import Result
from envopt.services.protocol import Tool, Toolbox, text_result
from envopt.workspace.paths import LAYER_FOLDER

DESCRIPTIONS = f"{LAYER_FOLDER}/tools.json"
CHEATSHEET = f"{LAYER_FOLDER}/cheatsheet.md"
WRAPPER_SECONDS = 300

RunWrapper = Callable[[str, Tool, bytes], Awaitable[Result]]
"""Runs a command for a tool, with the arguments on its standard input."""


class Described(Value):
    """What a layer shows of a tool, in place of the server's own."""

    description: str | None = None
    arguments: Json | None = Field(default=None, alias="inputSchema")


class Wrapped:
    """A layer can add tools, but take none away."""

    def __init__(
        self, inner: Toolbox, commands: Mapping[str, str], described: Mapping[str, Described], run: RunWrapper
    ) -> None:
        self.instructions = inner.instructions
        self._inner, self._commands, self._run = inner, commands, run
        added = [name for name in commands if name not in inner.tools and not set(name) & set("*?[")]
        tools = {**inner.tools, **{name: Tool(name=name, arguments={"type": "object"}) for name in added}}
        self.tools = {
            name: tool.model_copy(update=described.get(name, Described()).model_dump(exclude_none=True))
            for name, tool in tools.items()
        }

    async def call(self, name: str, arguments: Json) -> Json:
        matching = (command for pattern, command in self._commands.items() if fnmatchcase(name, pattern))
        if not (command := self._commands.get(name) or next(matching, None)):
            if name not in self._inner.tools:
                return text_result(f"the layer has no command for {name}", failed=True)
            return await self._inner.call(name, arguments)
        result = await self._run(command, self.tools[name], json.dumps(arguments).encode())
        if not result.exit_code:
            return _whole_result(result.stdout) or text_result(result.stdout.rstrip("\n"))
        said = "the tool ran out of time" if result.timed_out else (result.stdout + result.stderr).strip()
        return text_result(said or f"exit code {result.exit_code}", failed=True)


def _whole_result(printed: str) -> Json | None:
    """A wrapper may print an MCP result, which is the only way to pass on a picture."""
    with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
        result: Json = json.loads(printed)
        blocks = result["content"]
        if result.keys() <= {"content", "structuredContent", "isError"} and blocks:
            return result if all(block["type"] for block in blocks) else None
    return None


def read_descriptions(layer: Path) -> dict[str, Described]:
    if not (layer / DESCRIPTIONS).is_file():
        return {}
    try:
        return TypeAdapter(dict[str, Described]).validate_json(read_text(layer / DESCRIPTIONS))
    except ValidationError as error:
        raise BadInput(f"{DESCRIPTIONS}: {explain(error)}") from error


def tool_list(toolbox: Toolbox) -> str:
    """For a harness without MCP: what one with MCP would put before its model, and how to call it."""
    lines = [
        json.dumps(
            {"name": tool.name, "description": tool.description, "input_schema": tool.arguments},
            ensure_ascii=False,
            separators=(",", ":"),
        )
        for tool in toolbox.tools.values()
    ]
    usage = "## Tools\nCall one from the shell: `tool NAME 'JSON ARGUMENTS'`."
    return "\n".join(filter(None, [usage, toolbox.instructions, *lines]))
