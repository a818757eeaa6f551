"""A harness's prompt hook: adds the layer's brief to each new task. Installed by `init` and `apply --hook`.

It runs where envopt is not installed, and whatever goes wrong, it lets the prompt through. It keeps
no prompt: only checksums of words, in `.envopt/local/conversations/`, and a line in `hook.jsonl` there.
"""

from __future__ import annotations

import json
import os
import re
import sys
import time
import zlib
from typing import Any

SECONDS = 20
NEW_WORDS = 3
"""A later prompt is a new task only with this many words that the conversation has not had."""


class Conversation:
    """What one conversation has been asked and told so far."""

    def __init__(self, root: str, name: str) -> None:
        self.name = name
        self.path = f"{root}/.envopt/local/conversations/{re.sub('[^A-Za-z0-9-]', '_', name)[:100]}"
        self.is_new = not (name and os.path.isfile(self.path))
        self.marks = set() if self.is_new else set(_read(self.path).split())

    def unseen(self, texts: list[str]) -> list[str]:
        return [text for text in texts if _mark(text) not in self.marks]

    def remember(self, texts: list[str]) -> None:
        if self.name:
            _append(self.path, " ".join(map(_mark, self.unseen(texts))))


def main(root: str, harness: str) -> None:
    started = time.time()
    event = json.load(sys.stdin.buffer)
    conversation = Conversation(root, str(event.get("session_id") or ""))
    entry = {"time": round(started, 3), "harness": harness, "conversation": conversation.name}
    entry.update(first=conversation.is_new, transcript=event.get("transcript_path"))
    opening = open_conversation(root, event, entry) if conversation.is_new else ""
    brief = brief_for(root, event["prompt"], conversation)
    if text := "\n".join(filter(None, (opening, brief))):
        output = {
            "hookEventName": event.get("hook_event_name", "UserPromptSubmit"),
            "additionalContext": text,
        }
        print(json.dumps({"hookSpecificOutput": output}))
    entry.update(brief=len(brief), ms=round(1000 * (time.time() - started)))
    _append(f"{root}/.envopt/local/hook.jsonl", json.dumps(entry))


def open_conversation(root: str, event: dict[str, Any], entry: dict[str, Any]) -> str:
    """What a conversation is told once, with its first prompt. What is added to `entry` is logged."""
    return ""


def brief_for(root: str, prompt: str, conversation: Conversation) -> str:
    """Nothing for a follow-up, or where the conversation has most of that brief already."""
    words = sorted(set(re.findall(r"\w{3,}", prompt.lower())))
    is_task = conversation.is_new or len(conversation.unseen(words)) >= NEW_WORDS
    brief = _run_brief(root, prompt) if is_task else ""
    lines = brief.splitlines()
    is_news = 2 * len("\n".join(conversation.unseen(lines))) > len(brief)
    conversation.remember(words + lines * is_news)
    return brief if is_news else ""


def _run_brief(root: str, prompt: str) -> str:
    import subprocess

    command = json.loads(_read(f"{root}/.envopt/layer.json"))["brief"]
    done = subprocess.run(
        ["bash", "-c", command],
        input=prompt.encode(errors="replace"),
        cwd=root,
        stdout=subprocess.PIPE,
        timeout=SECONDS,
        check=True,
    )
    return done.stdout.decode(errors="replace").strip()


def _mark(text: str) -> str:
    return format(zlib.crc32(text.encode(errors="replace")), "x")


def _read(path: str) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


def _append(path: str, line: str) -> None:
    """One write, so that the lines of several conversations do not mix. A read-only folder keeps none."""
    try:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with open(path, "ab", buffering=0) as file:
            file.write(f"{line}\n".encode())
    except OSError as error:
        print(f"envopt: {error}", file=sys.stderr)


if __name__ == "__main__":
    try:
        main(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "".join(sys.argv[1:2]))
    except Exception as error:
        print(f"envopt: no brief: {error}", file=sys.stderr)
