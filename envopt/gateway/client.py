#!/usr/bin/env python3
"""Call a route of this session: client.py ROUTE [JSON | - | NAME=VALUE | NAME=@FILE]...

The reply is printed as JSON, or as plain text if it has a `text` field.
Exit 0 done, 1 failed, 2 the route refused the input.
"""

# This file is mounted in sandboxes by itself: it needs only the standard library of Python 3.8.
from __future__ import annotations

import http.client
import json
import os
import sys
from typing import Any
from urllib.parse import quote, urlsplit


class RouteError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, or None if the gateway was not reached."""


def call(
    route: str, body: dict[str, Any] | None = None, *, url: str | None = None, token: str | None = None
) -> dict[str, Any]:
    """Wait as long as the route takes. The address and token default to $ENVOPT_GATEWAY and $ENVOPT_TOKEN."""
    url, token = url or os.environ.get("ENVOPT_GATEWAY"), token or os.environ.get("ENVOPT_TOKEN")
    if not url or not token:
        raise RouteError("ENVOPT_GATEWAY and ENVOPT_TOKEN are not set: this works only in an envopt session")
    headers = {"X-Session-Token": token, "Content-Type": "application/json"}
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    try:
        connection.request("POST", "/routes/" + quote(route), json.dumps(body or {}).encode(), headers)
        response = connection.getresponse()
        data = response.read()
    except (OSError, http.client.HTTPException) as error:
        raise RouteError(f"cannot reach the gateway: {error}") from error
    finally:
        connection.close()
    if response.getheader("Content-Type", "").startswith("application/json"):
        reply: dict[str, Any] = json.loads(data)
        if response.status == 200:
            return reply
        raise RouteError(reply["error"]["message"], response.status)
    raise RouteError(data.decode(errors="replace"), response.status)


def _read_arguments(arguments: list[str]) -> dict[str, Any]:
    body: dict[str, Any] = {}
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if argument == "-" or argument.lstrip().startswith("{"):
            body.update(json.loads(sys.stdin.read() if argument == "-" else argument))
        elif not equals:
            raise ValueError(f"{argument!r} is neither a JSON object nor NAME=VALUE")
        elif value.startswith("@"):
            with open(value[1:], encoding="utf-8") as file:
                body[name] = file.read()
        else:
            body[name] = value
    return body


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__)
        return 0 if arguments else 2
    try:
        reply = call(arguments[0], _read_arguments(arguments[1:]))
    except (OSError, TypeError, ValueError) as error:
        print(error, file=sys.stderr)
        return 2
    except RouteError as error:
        print(error, file=sys.stderr)
        return 2 if error.status in (400, 404) else 1
    print(reply["text"] if isinstance(reply.get("text"), str) else json.dumps(reply))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
