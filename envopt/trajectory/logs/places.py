"""Where agents keep their logs."""

import glob
import json
import os
from contextlib import suppress
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.trajectory.logs.codex import parent_thread
from envopt.trajectory.logs.files import find_logs


def usual_logs() -> list[Path]:
    """Only the folders that hold conversations: the agents' keys and settings lie beside them."""
    home = Path.home()
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or home / ".claude")
    codex = Path(os.environ.get("CODEX_HOME") or home / ".codex")
    gemini = Path(os.environ.get("GEMINI_CLI_HOME") or home) / ".gemini" / "tmp"
    opencode = Path(os.environ.get("XDG_DATA_HOME") or home / ".local" / "share") / "opencode" / "opencode.db"
    places = [claude / "projects", codex / "sessions", codex / "archived_sessions", opencode]
    if found := [place for place in places if place.exists()] + sorted(gemini.glob("*/chats")):
        return found
    looked = ", ".join(map(str, [claude / "projects", codex / "sessions", opencode, gemini]))
    raise BadInput(f"no agent has left logs in {looked}. Name yours: envopt profile LOGS")


class LogFinder:
    """Finds every file of a conversation that began after `since`, from the one that its hook was told of."""

    def __init__(self, since: float) -> None:
        self._since = since
        self._codex: dict[Path, dict[str, list[Path]]] = {}

    def logs_of(self, harness: str, session: str, transcript: str | None) -> list[Path]:
        if not transcript:
            return []
        file = Path(transcript)
        places = [file]
        if harness == "gemini":  # A resumed chat may get a new file.
            places += [
                file.parent / session,
                *file.parent.glob(f"session-*-{glob.escape(session[:8])}.json*"),
            ]
        elif harness == "codex" and (
            sessions := next((p for p in file.parents if p.name == "sessions"), None)
        ):
            if sessions not in self._codex:
                self._codex[sessions] = self._codex_threads(sessions)
            places += self._codex[sessions].get(session, [])
        return find_logs(place for place in places if place.exists())

    def _codex_threads(self, sessions: Path) -> dict[str, list[Path]]:
        """By session. A subagent's file names its parent in the first line, and archiving moves files."""
        files, parents = {}, {}
        for folder in (sessions, sessions.with_name("archived_sessions")):
            for file in folder.rglob("rollout-*.jsonl"):
                with suppress(OSError, ValueError, LookupError, TypeError):
                    if file.stat().st_mtime >= self._since:
                        with file.open("rb") as lines:
                            meta = json.loads(lines.readline())["payload"]
                        files[meta["id"]], parents[meta["id"]] = file, parent_thread(meta)
        found: dict[str, list[Path]] = {}
        for thread, file in files.items():
            for _ in parents:
                if not parents.get(thread):
                    break
                thread = parents[thread]
            found.setdefault(thread, []).append(file)
        return found
