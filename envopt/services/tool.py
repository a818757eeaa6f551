#!/usr/bin/env python3
"""Call a tool of this workspace's services.

tool NAME ['JSON ARGUMENTS' | -]   print its result; `-` reads the arguments from standard input
tool --list                        print every tool with its schema
"""

# This file is copied into sandboxes and layers by itself: it needs only the standard library of Python 3.8.
from __future__ import annotations

import json
import os
import socket
import sys
from typing import Any

WRAPPED, PLAIN = "/mcp", "/mcp-plain"
"""The services under the layer's wrappers, and without them."""
ADDRESS = ".envopt/applied/mcp-address.json"
"""In daily use, where the server that `apply --mcp` installed says that it listens."""


class Refused(OSError):
    """The request reached no tool."""


def request(method: str, params: dict[str, Any], path: str = PLAIN, root: str = ".") -> dict[str, Any]:
    """The result of one MCP request. It is written by hand: importing http.client would double the time."""
    url, token = _address(root)
    host, _, port = url.partition("//")[2].partition(":")
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    head = f"POST {path} HTTP/1.0\r\nX-Session-Token: {token}\r\nContent-Length: {len(body)}\r\n\r\n"
    try:
        with socket.socket() as connection:
            connection.connect((host, int(port)))
            connection.sendall(head.encode() + body)
            reply = json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])
    except (OSError, ValueError) as error:
        raise Refused(f"cannot reach the services: {error}") from error
    if "error" in reply:
        raise Refused(reply["error"]["message"])
    result: dict[str, Any] = reply["result"]
    return result


def _address(root: str) -> tuple[str, str]:
    if "ENVOPT_GATEWAY" in os.environ and "ENVOPT_TOKEN" in os.environ:
        return os.environ["ENVOPT_GATEWAY"], os.environ["ENVOPT_TOKEN"]
    try:
        with open(os.path.join(root, ADDRESS)) as file:
            found = json.load(file)
    except (OSError, ValueError):
        raise Refused(
            "the services are not running: an agent starts them after `envopt apply --mcp`"
        ) from None
    return found["url"], found["token"]


def main(arguments: list[str]) -> int:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    if not 0 < len(arguments) < 3 or arguments[0] in ("-h", "--help"):
        print(__doc__)
        return 0 if len(arguments) == 1 else 2
    # A wrapper that calls the tool that it wraps must reach the service, and not itself.
    path = PLAIN if "ENVOPT_TOOL" in os.environ else WRAPPED
    name, text = [*arguments, "{}"][:2]
    try:
        if name == "--list":
            print("\n".join(json.dumps(tool) for tool in request("tools/list", {}, path)["tools"]))
            return 0
        given = json.loads(sys.stdin.read() if text == "-" else text)
        result = request("tools/call", {"name": name, "arguments": given}, path)
    except (ValueError, Refused) as error:
        print(
            error if isinstance(error, Refused) else f"the arguments are not JSON: {error}", file=sys.stderr
        )
        return 2
    blocks = [block["text"] if "text" in block else json.dumps(block) for block in result["content"]]
    print("\n".join(blocks) or json.dumps(result.get("structuredContent", [])))
    return 1 if result.get("isError") else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
