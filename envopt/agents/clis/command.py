"""The `command` harness: any program of the user's. It reads the prompt on stdin and prints the answer."""

import json
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from envopt.agents.agent import Agent
from envopt.agents.clis.base import NOT_FOUND, PROMPT, Cli, Launch, in_container
from envopt.agents.clis.home import Home
from envopt.agents.clis.programs import Program, find_program, search_path
from envopt.agents.harness import Harness, LimitReached
from envopt.agents.settings import Settings
from envopt.core.errors import BadInput
from envopt.core.files import digest_file, digest_json
from envopt.sandbox.base import Result
from envopt.sandbox.tools import Tools
from envopt.trajectory.model import Trajectory, Turn
from envopt.workspace.paths import is_secret

if TYPE_CHECKING:
    from envopt.agents.session import Session


class Command(Cli):
    """Each `send` runs the program again. Its home lasts, so it can keep a conversation there."""

    protocols = ("chat", "responses", "messages", "gemini")
    home_paths = (".",)

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self.turns: list[Turn] = []

    @classmethod
    def variant(cls, agent: Agent) -> type[Harness]:
        return Command if agent.model else CommandWithoutModel

    @classmethod
    def locate(cls, settings: Settings) -> Program:
        """The files that the command names by absolute path come along, and so does its program."""
        words, needs = _words(settings), Tools(tuple(_named_files(settings)))
        if words[0].startswith("/") and not in_container(settings):
            needs += (find_program(words[0], search_path(settings.tool)) or Program(())).needs
        return Program(words, needs)

    @classmethod
    def version(cls, settings: Settings) -> str:
        return digest_json([settings.agent_command, *map(digest_file, _named_files(settings))])[:12]

    def furnish(self, home: Home) -> None:
        """The guide goes before the first prompt."""

    def phrase(self, prompt: str) -> str:
        opening = "" if self.turns else self.session.instructions()
        self.turns.append(Turn(source="user", message=f"{opening}\n\n{prompt}" if opening else prompt))
        return self.turns[-1].message

    def command(self, launch: Launch) -> str:
        return self.settings.agent_command or ""

    def launch(self) -> Launch:
        env = {"ENVOPT_PROMPT_FILE": f"{self.home}/{PROMPT}", "ENVOPT_MCP": json.dumps(self.mcp)}
        if self.model:
            env |= {
                "ENVOPT_PROVIDER": self.agent.provider or "",
                "ENVOPT_MODEL": self.model,
                "ENVOPT_EFFORT": self.agent.effort or "",
                "OPENAI_BASE_URL": f"{self.gateway}/v1",
                "ANTHROPIC_BASE_URL": self.gateway,
                "GOOGLE_GEMINI_BASE_URL": self.gateway,
            }
            env |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), self.token)
        return Launch([], env)

    async def answer(self, result: Result) -> str:
        self.turns.append(Turn(source="agent", message=result.stdout.strip()))
        return self.turns[-1].message

    def blame(self, detail: str, result: Result, called: bool) -> Exception:
        if result.exit_code == NOT_FOUND and not called:
            return BadInput(f"{detail}. Name the program by its absolute path, or give it with --tool")
        return LimitReached(detail)


class CommandWithoutModel(Command):
    """The gateway serves it no model, so it needs no budget. Only its prompt and answer can be costed."""

    metered = False

    def transcript(self) -> Trajectory:
        return Trajectory(harness=self.agent.harness, version=self.agent.version, turns=self.turns)


def _words(settings: Settings) -> tuple[str, ...]:
    try:
        words = tuple(shlex.split(settings.agent_command or ""))
    except ValueError as error:
        raise BadInput(f"--agent-command cannot be read as a shell command: {error}") from error
    if not words:
        raise BadInput("`command` needs --agent-command: a program that reads a prompt and prints the answer")
    return words


def _named_files(settings: Settings) -> list[Path]:
    hidden = [Path(path).resolve() for path in ("/dev", "/proc", "/sys", "/etc", "/usr", *settings.hidden)]
    files = [Path(word) for word in _words(settings) if word.startswith("/") and os.path.isfile(word)]
    return [
        file
        for file in files
        if not is_secret(file) and not any(file.resolve().is_relative_to(path) for path in hidden)
    ]
