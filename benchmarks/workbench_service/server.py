"""The MCP server. After each write it saves its tables, for the verifier."""

import functools
import inspect
import json
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

from .office import Office
from .tables import NOW, Refusal
from .verifier import DATA, STATE

READS = ("get_", "search_", "find_")


def add_tool(server: MCPServer, office: Office, name: str) -> None:
    method = office.tools[name]
    reads = method.__name__.startswith(READS) or method.__name__.endswith("_count")

    @functools.wraps(method)
    def call(**arguments: str | None) -> str:
        try:
            result = office.call(name, arguments)
        except Refusal as refusal:
            raise ToolError(str(refusal)) from None
        if not reads:
            Path(STATE).write_text(json.dumps(office.state))
        return result if isinstance(result, str) else json.dumps(result)

    server.add_tool(
        call,
        name=name,
        description=" ".join((inspect.getdoc(method) or "").split()),
        annotations=ToolAnnotations(read_only_hint=reads),
        structured_output=False,
    )


def main() -> None:
    office = Office(DATA)
    instructions = (
        f"It is now Thursday {NOW}. Meetings start no earlier than 09:00 and end no later than 18:00."
    )
    server = MCPServer("workbench", instructions=instructions, log_level="ERROR")
    for name in office.tools:
        add_tool(server, office, name)
    server.run()


if __name__ == "__main__":
    main()
