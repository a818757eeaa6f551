"""Which agent CLIs this machine has."""

import shutil

from envopt.agents.clis.claude_code import ClaudeCode
from envopt.agents.clis.codex import Codex
from envopt.agents.clis.gemini import Gemini
from envopt.agents.clis.mini import Mini
from envopt.agents.clis.opencode import OpenCode
from envopt.core.values import Value

CLIS = {"claude-code": ClaudeCode, "codex": Codex, "opencode": OpenCode, "gemini": Gemini, "mini": Mini}


class Installation(Value):
    name: str
    path: str | None
    install: str
    """The command that installs it."""


def installed() -> list[Installation]:
    """Each is looked for on PATH, and none is run."""
    return [
        Installation(name=name, path=shutil.which(cli.program), install=cli.install)
        for name, cli in CLIS.items()
    ]
