"""A harness's prompt hook: adds the layer's brief to each new task. Installed by `init` and `apply --hook`.

It runs where envopt is not installed, and whatever goes wrong, it lets the prompt through. It keeps
no prompt: only checksums of words, in `.envopt/local/conversations/`, and a line in `hook.jsonl` there.
"""

from __future__ import annotations

import io
import json
import os
import re
import sys
import time
import zlib
from typing import Any

SECONDS = 20
BRIEF_BYTES = 9000
"""Harnesses cut what a hook adds at 10,000. Rollouts cut a brief here too."""
NEW_WORDS = 2
"""A later prompt is a new task only with this many words that the conversation has not had."""
SMALL_WORDS = """about again all also and any are but can could did does for from had has have how its just
many more much not now okay one only please same should some than thank thanks that the their them then there
these they this those too was were what when where which who why will with would yes you your"""
INSTRUCTIONS = {"claude-code": "CLAUDE.md", "codex": "AGENTS.md", "gemini": "GEMINI.md"}


class Conversation:
    """What one conversation has been asked and told so far."""

    def __init__(self, root: str, event: dict[str, Any], source: str) -> None:
        """Where a prompt reaches both the workspace's hook and the home's, the first to mark it has it."""
        self.name = str(event.get("session_id") or "")
        self.path = f"{root}/.envopt/local/conversations/{re.sub('[^A-Za-z0-9-]', '_', self.name)[:100]}"
        turn = _mark(json.dumps([event.get(key) for key in ("prompt", "prompt_id", "turn_id")]))
        own = f"{turn}:{source}"
        marks = _read(self.path).split() if self.name and _append(self.path, own) else [own]
        turns = [mark for mark in marks if ":" in mark]
        self.is_taken = next(mark for mark in turns if mark.startswith(f"{turn}:")) != own
        self.is_new = turns[0] == own and turns.count(own) == 1
        self.marks = set(marks)

    def unseen(self, texts: list[str]) -> list[str]:
        return [text for text in texts if _mark(text) not in self.marks]

    def remember(self, texts: list[str]) -> None:
        if self.name:
            _append(self.path, " ".join(map(_mark, self.unseen(texts))))


def main(root: str, harness: str = "", source: str = "") -> None:
    """`root` is the workspace that has this script, and keeps the records of its worktrees too."""
    started = time.time()
    event = json.load(sys.stdin.buffer)
    here = os.path.realpath(event.get("cwd") or os.getcwd())
    if not (tree := tree_for(root, here, is_own=source != "home")):
        return
    conversation = Conversation(root, event, source)
    if conversation.is_taken:
        return
    entry = {"time": round(started, 3), "harness": harness, "conversation": conversation.name}
    entry.update(first=conversation.is_new, transcript=event.get("transcript_path"))
    opening, advice = "", draw(root, conversation.name, entry)
    if conversation.is_new and ("arm" in entry or lacks_guide(tree, here, harness)):
        opening = advice or _read(f"{tree}/{_config(tree).get('guide', '.envopt/guide.md')}").strip()
    try:
        brief = "" if advice else brief_for(tree, event["prompt"], conversation)
    except Exception as error:
        brief, entry["error"] = "", type(error).__name__
        print(f"envopt: no brief: {error}", file=sys.stderr)
    where = "" if advice else directions(root, tree, here, conversation)
    if text := "\n".join(filter(None, (opening, where, brief))):
        name = event.get("hook_event_name", "UserPromptSubmit")
        print(json.dumps({"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}))
    entry.update(brief=len(brief), ms=round(1000 * (time.time() - started)))
    _append(f"{root}/.envopt/local/hook.jsonl", json.dumps(entry))


def draw(root: str, conversation: str, entry: dict[str, Any]) -> str:
    """In a field trial, add the conversation's arm to `entry`. The control gets only the advice returned."""
    if not os.path.isfile(f"{root}/.envopt/trial.json"):
        return ""
    from hashlib import sha256

    trial = json.loads(_read(f"{root}/.envopt/trial.json"))
    # The coin is a hash, so every prompt of a conversation gets the same side.
    is_control = sha256(f"{trial['name']} {conversation}".encode()).digest()[0] % 2
    entry.update(trial=trial["name"], arm="control" if is_control else "layer")
    return str(trial["control"]) if is_control else ""


def tree_for(root: str, here: str, is_own: bool) -> str | None:
    """The workspace, or the Git worktree of it that `here` is in. None where this hook has no business."""
    for folder in _upwards(here):
        if folder == root:
            return root
        if os.path.isfile(f"{folder}/.git"):
            store = os.path.join(folder, _read(f"{folder}/.git").partition(":")[2].strip())
            if os.path.dirname(os.path.realpath(store)) == os.path.join(root, ".git", "worktrees"):
                return folder if _lay_in_worktree(root, folder) else None
        if os.path.isfile(f"{folder}/.envopt/hook.py"):
            return None
    return root if is_own else None


def _lay_in_worktree(root: str, tree: str) -> bool:
    """Copy the layer's folder there, where Git does not see it. False if it has a layer of its own."""
    listed = f"{root}/.envopt/local/worktrees"
    if not os.path.lexists(f"{tree}/.envopt"):
        import shutil

        draft = f"{tree}/.envopt-{os.getpid()}"
        own = {"applied", "local", "hook.py"}
        try:
            shutil.copytree(
                f"{root}/.envopt", draft, ignore=lambda at, _: own if at == f"{root}/.envopt" else ()
            )
            os.mkdir(f"{draft}/local", 0o700)
            shutil.copy(f"{root}/.envopt/local/install.json", f"{draft}/local")
            _append(f"{draft}/local/copy-of", root)
            _append(listed, tree)
            os.rename(draft, f"{tree}/.envopt")
        except OSError:  # The other hook for this prompt was first.
            shutil.rmtree(draft, ignore_errors=True)
    return os.path.isfile(f"{tree}/.envopt/local/copy-of") and tree in _read(listed).splitlines()


def lacks_guide(tree: str, here: str, harness: str) -> bool:
    """A worktree has no uncommitted guide. Outside Git, only Claude Code looks above where it starts."""
    if os.path.isfile(f"{tree}/.envopt/local/copy-of"):
        files = [f"{tree}/{INSTRUCTIONS.get(harness)}"]
        return not any(os.path.isfile(file) and "envopt:begin" in _read(file) for file in files)
    in_git = any(os.path.exists(f"{folder}/.git") for folder in _upwards(tree))
    return here != tree and harness in ("codex", "gemini") and not in_git


def directions(root: str, tree: str, here: str, conversation: Conversation) -> str:
    """Once, where `.envopt/ws` is not to be found or not allowed by that name."""
    if here == root or not os.path.isfile(f"{root}/.envopt/ws") or not conversation.unseen([tree]):
        return ""
    from shlex import quote

    conversation.remember([tree])
    tool = quote(f"{root}/.envopt/ws".replace(os.sep, "/"))
    return f"Run `.envopt/ws` as `{tool}`." + f" Its paths, and `.envopt/`, are under {tree}." * (
        here != tree
    )


def brief_for(tree: str, prompt: str, conversation: Conversation) -> str:
    """Nothing for a follow-up, or where the conversation has most of that brief already."""
    # Scripts that are written without spaces count by pairs of characters.
    words = sorted(
        set(re.findall(r"[\u0e00-\u0eff\u3040-\u9fff]{2}|\w{3,}", prompt.lower())) - {*SMALL_WORDS.split()}
    )
    is_task = conversation.is_new or len(conversation.unseen(words)) >= NEW_WORDS
    brief = _cut(_run_brief(tree, prompt)) if is_task else ""
    if not is_task:
        _keep_up(tree)
    lines = brief.splitlines()
    is_news = 2 * len("\n".join(conversation.unseen(lines))) > len(brief)
    conversation.remember(words + lines * is_news)
    return brief if is_news else ""


def _keep_up(tree: str) -> None:
    """The agent may grep the mirror, so have it checked. The prompt does not wait for that."""
    if os.path.isfile(f"{tree}/.envopt/wslib/upkeep.py"):
        from subprocess import DEVNULL, Popen

        command = [sys.executable, f"{tree}/.envopt/ws", "keep-up"]
        Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)


def _run_brief(tree: str, prompt: str) -> str:
    command = _config(tree)["brief"]
    prompt = prompt.encode(errors="replace").decode()
    if command == ".envopt/ws brief" and (brief := _brief_of_ws(tree, prompt)) is not None:
        return brief
    import subprocess

    done = subprocess.run(
        ["bash", "-c", command],
        input=prompt.encode(),
        cwd=tree,
        stdout=subprocess.PIPE,
        timeout=SECONDS,
        check=True,
    )
    return done.stdout.decode(errors="replace")


def _brief_of_ws(tree: str, prompt: str) -> str | None:
    """In this process, which saves starting a second Python. None where the layer has no such `ws`."""
    tool = f"{tree}/.envopt/ws"
    source = _read(tool) if os.path.isfile(f"{tree}/.envopt/wslib/upkeep.py") else ""
    if not source.startswith("#!/usr/bin/env python3\n"):
        return None
    os.chdir(tree)
    sys.path[0], sys.argv = os.path.dirname(tool), [tool, "brief"]
    sys.stdin, sys.stdout, output = io.StringIO(prompt), io.StringIO(), sys.stdout
    try:
        exec(compile(source, tool, "exec"), {"__name__": "__main__", "__file__": tool})
    except SystemExit as end:
        if end.code:
            raise RuntimeError(f"`ws brief` ended with {end.code}") from None
    finally:
        said, sys.stdout = sys.stdout.getvalue(), output
    return str(said)


def _cut(brief: str) -> str:
    """At the end of a line, so that no row is quoted in part."""
    data = brief.strip().encode(errors="replace")
    if len(data) > BRIEF_BYTES:
        data = data[:BRIEF_BYTES].rpartition(b"\n")[0] or data[:BRIEF_BYTES]
    return data.decode(errors="ignore")


def _upwards(folder: str) -> list[str]:
    above = os.path.dirname(folder)
    return [folder, *(_upwards(above) if above != folder else ())]


def _config(tree: str) -> dict[str, Any]:
    return dict(json.loads(_read(f"{tree}/.envopt/layer.json")))


def _mark(text: str) -> str:
    return format(zlib.crc32(text.encode(errors="replace")), "x")


def _read(path: str) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


def _append(path: str, line: str) -> bool:
    """One write, so that the lines of several processes do not mix. A read-only folder keeps none."""
    try:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with open(path, "ab", buffering=0) as file:
            return bool(file.write(f"{line}\n".encode()))
    except OSError as error:
        print(f"envopt: {error}", file=sys.stderr)
        return False


if __name__ == "__main__":
    try:
        main(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), *sys.argv[1:3])
    except Exception as error:
        print(f"envopt: no brief: {error}", file=sys.stderr)
