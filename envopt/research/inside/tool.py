"""The `research` command inside an agent's sandbox. It decides nothing: the coordinator does."""

import argparse
import json
import os
import runpy
import shlex
import shutil
import sys
import urllib.request
from pathlib import Path
from typing import Any

LARGEST_PAGE = 2_000_000


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(prog="research")
    verbs = main.add_subparsers(dest="verb", required=True)
    submit = verbs.add_parser("submit", help="have a file graded, and commit your folder with it")
    submit.add_argument("file")
    submit.add_argument("-m", "--description", default="", help="what it is, and how it was made")
    submit.add_argument("--gpu", action="store_true", help="grade it with a GPU")
    verbs.add_parser("scores", help="list your submissions")
    verbs.add_parser("left", help="say how much time and money and how many submissions you have left")
    verbs.add_parser("propose", help="hand in a round's approaches").add_argument("file")
    ask = verbs.add_parser("ask", help="ask the person who runs this")
    ask.add_argument("text")
    ask.add_argument("options", nargs="*")
    verbs.add_parser("gpu", help="run a command with a GPU").add_argument("command", nargs=argparse.REMAINDER)
    verbs.add_parser("fetch", help="print a web page, and keep it for later rounds").add_argument("url")
    return main


def in_folder(path: Path) -> str:
    """As the coordinator knows it. A file from elsewhere is copied in first."""
    folder, path = Path(os.environ["WORKSPACE"]).resolve(), path.resolve()
    if folder not in (path, *path.parents):
        (folder / "submitted").mkdir(exist_ok=True)
        path = Path(shutil.copyfile(path, folder / "submitted" / path.name))
    return path.relative_to(folder).as_posix()


def request(verb: str, body: "dict[str, Any]") -> "dict[str, Any]":
    if verb == "submit":
        return {**body, "file": in_folder(Path(body["file"]))}
    if verb == "propose":
        proposal: dict[str, Any] = json.loads(Path(body["file"]).read_bytes())
        return proposal
    if verb == "gpu":
        words = body["command"][body["command"][:1] == ["--"] :]
        here = os.path.relpath(os.getcwd(), Path(os.environ["WORKSPACE"]).resolve())
        return {"command": f"cd {shlex.quote(here)} && {words[0] if len(words) == 1 else shlex.join(words)}"}
    if verb == "fetch":
        with urllib.request.urlopen(body["url"], timeout=60) as response:
            page = response.read(LARGEST_PAGE).decode(errors="replace")
        print(page)
        return {**body, "page": page}
    return body


def main() -> int:
    client = runpy.run_path(os.environ["ENVOPT_CLIENT"])
    body = vars(parser().parse_args())
    verb = body.pop("verb")
    try:
        reply = client["call"](verb, request(verb, body))
    except (OSError, ValueError, client["RouteError"]) as error:
        print(f"research {verb}: {error}", file=sys.stderr)
        return 2
    if reply["text"]:
        print(reply["text"])
    return int(reply.get("exit_code", 0))


if __name__ == "__main__":
    sys.exit(main())
