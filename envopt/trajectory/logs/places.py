"""Where agents keep their logs."""

import os
from pathlib import Path

from envopt.core.errors import BadInput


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
