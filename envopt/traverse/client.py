#!/usr/bin/env python3
"""Play the game, and keep what happens in observations/.

./client move JSON...   take these actions in turn, stopping at the first that is refused
./client status         show the current step
./client start          the same, and save the description again

Short text files are printed as well as saved. Exit 0 done, 1 failed, 2 refused.
"""

# This file is copied into the agent's workspace by itself: it needs only the standard library of Python 3.8.
from __future__ import annotations

import base64
import fcntl
import http.client
import json
import os
import sys
import time
from typing import Any
from urllib.parse import urlsplit

FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "observations")
LONGEST_PRINTED = 4000
ATTEMPTS = 4


class Refused(Exception):
    """Nothing changed."""


def request(path: str, body: dict[str, Any], headers: dict[str, str]) -> dict[str, Any]:
    """Both routes that are called here can be repeated safely, so a broken connection is tried again."""
    url = urlsplit(
        os.environ.get("ENVOPT_GAME") or "{ENVOPT_GATEWAY}/t/{ENVOPT_TOKEN}".format_map(os.environ)
    )
    for attempt in range(1, ATTEMPTS + 1):
        connection = http.client.HTTPConnection(url.netloc)
        try:
            connection.request("POST", url.path.rstrip("/") + path, json.dumps(body).encode(), headers)
            response = connection.getresponse()
            reply: dict[str, Any] = json.loads(response.read())
            break
        except (OSError, http.client.HTTPException) as error:
            if attempt == ATTEMPTS:
                raise OSError(f"cannot reach the game: {error}") from error
            time.sleep(attempt / 2)
        finally:
            connection.close()
    if response.status != 200:
        raise (Refused if response.status == 400 else OSError)(reply["error"])
    return reply


def save(name: str, data: bytes) -> None:
    path = os.path.join(FOLDER, name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(f"{path}.partial", "wb") as file:
        file.write(data)
    os.chmod(file.name, 0o444)
    os.replace(file.name, path)


def saved_step() -> int | None:
    try:
        with open(os.path.join(FOLDER, ".step")) as file:
            return int(file.read())
    except (OSError, ValueError):
        return None


def step_file(step: int, name: str) -> str:
    return f"step_{step:04}_{name}"


def action_file(step: int) -> str:
    """For the action that led to this step."""
    return f"actions/action_{step - 1:04}.txt"


def action_line(reply: dict[str, Any]) -> bytes:
    return json.dumps(reply["action"]).encode() + b"\n"


def show(reply: dict[str, Any]) -> None:
    step = reply["step"]["step_index"]
    lines = [f"step {step}" + (" (terminal: the game has ended)" if reply["session"]["terminal"] else "")]
    if "action" in reply:
        save(action_file(step), action_line(reply))
    for artifact in reply["step"]["artifacts"]:
        name, data = step_file(step, artifact["name"]), base64.b64decode(artifact["content_base64"])
        save(name, data)
        if len(data) <= LONGEST_PRINTED and b"\0" not in data:
            lines += [f"observations/{name}:", data.decode(errors="replace").rstrip("\n")]
        else:
            lines.append(f"observations/{name} ({len(data):,} bytes)")
    print("\n".join(lines), flush=True)
    save(".step", str(step).encode())


def move(reply: dict[str, Any], texts: list[str]) -> None:
    try:
        actions = [json.loads(text) for text in texts]
    except ValueError as error:
        raise Refused(f"""an action must be JSON, such as '{{"id": "..."}}': {error}""") from error
    if saved_step() not in (None, reply["step"]["step_index"]):
        show(reply)
        raise Refused("the game had reached the step above, which you had not seen, so nothing was sent")
    for action in actions:
        body = {"action": action, "step_index": reply["step"]["step_index"]}
        headers = {"X-Session-Token": reply["session"]["token"], "Idempotency-Key": os.urandom(16).hex()}
        reply = request("/game/action", body, headers)
        show(reply)


def run(command: str, texts: list[str]) -> None:
    os.makedirs(FOLDER, exist_ok=True)
    with open(os.path.join(FOLDER, ".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        reply = request("/game/start", {"game_id": "game"}, {})
        if command == "start" or saved_step() is None:
            save("environment_description.md", reply["environment_description"].encode())
        if command == "move":
            move(reply, texts)
        else:
            show(reply)


def main(arguments: list[str]) -> int:
    if arguments not in (["start"], ["status"]) and (arguments[:1] != ["move"] or len(arguments) < 2):
        print(__doc__)
        return 0 if arguments in (["-h"], ["--help"]) else 2
    if not os.environ.get("ENVOPT_GAME") and not os.environ.get("ENVOPT_GATEWAY"):
        print("error: outside a session, set ENVOPT_GAME to the server's address", file=sys.stderr)
        return 1
    try:
        run(arguments[0], arguments[1:])
    except (Refused, OSError) as error:
        print(f"{'refused' if isinstance(error, Refused) else 'error'}: {error}", file=sys.stderr)
        return 2 if isinstance(error, Refused) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
