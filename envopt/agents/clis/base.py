"""What the adapters of CLIs share: finding and identifying the program, its home, and one run of it."""

import functools
import json
import os
import re
import shlex
from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from envopt.agents.agent import Agent
from envopt.agents.clis.home import Home, read_home
from envopt.agents.clis.programs import Program, find_program, search_path
from envopt.agents.harness import Harness, LimitReached
from envopt.agents.settings import Settings
from envopt.core.concurrency import run_to_completion
from envopt.core.display import shorten
from envopt.core.errors import BadInput, Outage
from envopt.core.values import Json
from envopt.gateway.upstreams import PROTOCOLS, protocols_of
from envopt.sandbox.backends import choose_backend, open_sandbox
from envopt.sandbox.base import Description, Result
from envopt.trajectory.wire.base import ProtocolName
from envopt.workspace.paths import is_under

if TYPE_CHECKING:
    from envopt.agents.session import Session

OWN = ".envopt"
"""The folder in the agent's home for an adapter's files."""
PROMPT = f"{OWN}/prompt"
SETUP_SECONDS = 180
NOT_FOUND = 127
"""A shell's exit code for a missing program."""

_EVENTS = f'"$HOME"/{OWN}/events'
_SESSION_DECIDES = 10**9


@dataclass
class Launch:
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)


class Cli(Harness):
    """A program that takes a prompt on stdin, and prints JSON events. Each `send` is one run of it."""

    features = frozenset({"resume", "mcp", "files"})
    inside = True

    program: ClassVar[str]
    install: ClassVar[str]
    """The command that installs it."""
    protocols: ClassVar[tuple[ProtocolName, ...]]
    efforts: ClassVar[tuple[str, ...]] = ()
    home_paths: ClassVar[tuple[str, ...]]
    """What it takes from `--agent-home`. The first lies directly in its own folder."""
    workspace_paths: ClassVar[tuple[str, ...]] = ()
    """The names at the top of a workspace from which it reads settings."""
    slash_commands: ClassVar[bool] = False
    """It takes a prompt that starts with a slash for one of its own commands."""
    conversation_key: ClassVar[str] = "session_id"
    """The field in which an early event names the conversation."""

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self.agent, self.settings = session.plan.agent, session.runtime.settings
        self.model = self.agent.model or ""
        self.token = session.grant.token
        self.gateway = session.sandbox.env["ENVOPT_GATEWAY"]
        self.home = session.sandbox.env["HOME"]
        self.mcp = {name: f"{self.gateway}/t/{self.token}{path}" for name, path in session.plan.mcp.items()}
        """Each MCP server's address, which needs no header."""
        self.conversation: str | None = None
        """The one to resume."""
        self._furnished = self._answered = False
        self._heard: list[str] = []
        self._unheard: list[str] = []

    @abstractmethod
    def furnish(self, home: Home) -> None:
        """Add the guide and the settings to the home, before the first run."""

    @abstractmethod
    def launch(self) -> Launch:
        """How to run it once, continuing `self.conversation` if there is one."""

    @abstractmethod
    async def answer(self, result: Result) -> str:
        """The final message. Raises Failed if the run says that it failed, whatever its exit code."""

    @classmethod
    def identify(cls, agent: Agent, settings: Settings) -> Agent:
        cls._check(agent)
        _users_home.cache_clear()
        home = _users_home(cls, settings)
        version = cls.version(settings) + (f"+home.{home.digest()[:12]}" if home.files else "")
        return agent.model_copy(update={"version": version})

    @classmethod
    def equip(cls, description: Description, agent: Agent, settings: Settings) -> Description:
        return _equipped(description, cls.locate(settings))

    @classmethod
    def locate(cls, settings: Settings) -> Program:
        """Among `--tool` or on PATH. A container cannot run the host's programs, and uses its image's."""
        if in_container(settings):
            return Program((cls.program,))
        if found := find_program(cls.program, search_path(settings.tool)):
            return found
        raise BadInput(f"`{cls.program}` is neither on PATH nor among --tool. Install it: {cls.install}")

    @classmethod
    def version(cls, settings: Settings) -> str:
        """Asked inside a sandbox, which also shows that the program can run there."""
        program = cls.locate(settings)
        result = run_once(settings, program, cls.version_command(shlex.join(program.words)))
        if not result.exit_code and (match := re.search(r"\d+(\.\d+)+(-[\w.]*\w)?", result.stdout)):
            return match[0]
        if result.exit_code == NOT_FOUND and program.words == (cls.program,):
            raise BadInput(f"the image has no `{cls.program}`. Install it there: {cls.install}")
        raise BadInput(
            f"{program.words[-1]} does not run in the sandbox ({last_words(result)}). "
            f"Name what it needs with --tool, or install it again: {cls.install}"
        )

    @classmethod
    def version_command(cls, program: str) -> str:
        return f"{program} --version"

    @classmethod
    def _check(cls, agent: Agent) -> None:
        providers = [
            name for name in PROTOCOLS if set(protocols_of(name, agent.model or "")) & set(cls.protocols)
        ]
        if agent.provider and agent.provider not in providers:
            what = f"{agent.provider}/{agent.model}" if agent.provider == "vertex" else agent.provider
            raise BadInput(f"`{agent.harness}` cannot call {what}, only {', '.join(providers)}")
        if agent.effort and cls.efforts and agent.effort not in cls.efforts:
            raise BadInput(f"`{agent.harness}` has no effort {agent.effort}, only {', '.join(cls.efforts)}")

    @property
    def protocol(self) -> ProtocolName:
        """The first that both it and the provider speak."""
        return self.session.grant.choose_protocol(self.protocols)

    @property
    def command_seconds(self) -> int:
        return round(self.session.plan.limits.command_seconds)

    def allowed(self, *families: str) -> str:
        """For a side call: the first allowed model in one of these families, or else the agent's own."""
        models = (self.model, *self.settings.allow_model)
        return next((model for model in models if any(name in model for name in families)), self.model)

    def command(self, launch: Launch) -> str:
        return shlex.join([*self.locate(self.settings).words, *launch.arguments])

    def phrase(self, prompt: str) -> str:
        """What to put on stdin for this prompt."""
        return f"Task: {prompt}" if self.slash_commands and prompt.lstrip().startswith("/") else prompt

    async def send(self, prompt: str) -> str:
        self._unheard.append(prompt)
        await self._prepare()
        try:
            return await self._deliver()
        except Outage:
            if not self.conversation or self._answered:
                raise
        # Its first run was ended before it had saved the conversation, so it begins again.
        self.conversation, self._unheard, self._heard = None, self._heard + self._unheard, []
        return await self._deliver()

    async def _deliver(self) -> str:
        """A run that ends before it calls the model has recorded nothing, so the next repeats its prompts."""
        grant = self.session.grant
        calls = grant.turns
        try:
            result = await self._run(self.phrase("\n\n".join(self._unheard)))
        finally:
            if grant.turns > calls:
                self._heard, self._unheard = self._heard + self._unheard, []
        try:
            answer = await self.answer(result)
            if result.exit_code:
                raise Failed(last_words(result))
        except Failed as error:
            raise self.blame(f"{self.agent.harness} failed: {error}", result, grant.turns > calls) from None
        self._answered, self._unheard = True, []
        return answer

    def blame(self, detail: str, result: Result, called: bool) -> Exception:
        """A failure before any reply says nothing about the agent. The gateway's reason outranks this."""
        return LimitReached(detail) if called else Outage(detail)

    async def _prepare(self) -> None:
        if not self._furnished:
            await self._check_workspace()
            await self._make_home()
            self._furnished = True
        elif self.conversation is None and self.session.grant.turns:
            first = await self.session.sandbox.exec(f"head -c 400000 {_EVENTS}", timeout=SETUP_SECONDS)
            names = (event.get(self.conversation_key) for event in events(first))
            self.conversation = next(filter(None, names), None)

    async def _check_workspace(self) -> None:
        """A layer holds no settings of a harness, but its build and brief have run in this sandbox."""
        sandbox, names = self.session.sandbox, self.workspace_paths
        given = any((tree.path / name).exists() for tree in self.session.plan.trees for name in names)
        look = " || ".join(f"[ -e {shlex.quote(name)} ]" for name in names)
        if not names or (not given and (await sandbox.exec(look, timeout=SETUP_SECONDS)).exit_code):
            return
        with self.session.runtime.run.scratch() as scratch:
            changes = await sandbox.changes(scratch / "changes")
            for name in names:
                if os.path.lexists(changes.path / name) or any(is_under(p, name) for p in changes.deleted):
                    raise LimitReached(f"the layer's programs changed {name}, which configures the harness")

    async def _make_home(self) -> None:
        """Whatever a layer's programs left in the harness's own folders goes first."""
        home = _users_home(type(self), self.settings).copy()
        self.furnish(home)
        folders = {OWN, *(os.path.dirname(path) for path in self.home_paths)} - {""}
        unpack = f"cd {shlex.quote(self.home)} && rm -rf {shlex.join(folders)} && mkdir {OWN} && tar -xmf -"
        result = await self.session.sandbox.exec(unpack, timeout=SETUP_SECONDS, stdin=home.archive())
        if result.exit_code:
            raise Outage(f"the agent's home could not be made: {last_words(result)}")

    async def _run(self, prompt: str) -> Result:
        """The events go through a file, so that a cancelled run still leaves its conversation's name."""
        launch, path = self.launch(), f'"$HOME"/{PROMPT}'
        run = f"(\n{self.command(launch)}\n) <{path} >{_EVENTS}"
        return await self.session.sandbox.exec(
            f"cat >{path}; {run}; code=$?; cat {_EVENTS}; exit $code",
            timeout=_SESSION_DECIDES,
            stdin=prompt.encode(errors="replace"),
            env=self.session.env | launch.env | {"HOME": self.home},
        )


class Failed(Exception):
    """A run ended without an answer."""


def events(result: Result) -> list[Json]:
    """The lines of its output that are JSON objects. The middle of a long output is missing."""
    found = []
    for line in result.stdout.split("\n"):
        with suppress(ValueError):
            found.append(json.loads(line))
    return [event for event in found if isinstance(event, dict)]


def last_words(result: Result) -> str:
    said = shorten((result.stderr.strip() or result.stdout.strip())[-400:], 400)
    return f"exit code {result.exit_code}" + (f": {said}" if said else "")


def in_container(settings: Settings) -> bool:
    return choose_backend(settings.sandbox_settings()) == "docker"


def run_once(settings: Settings, program: Program, command: str) -> Result:
    """Run a command in an empty sandbox."""

    async def run() -> Result:
        description = Description(settings.sandbox_settings(), hidden=tuple(map(Path, settings.hidden)))
        async with open_sandbox(_equipped(description, program)) as sandbox:
            return await sandbox.exec(command, timeout=SETUP_SECONDS)

    return run_to_completion(run())


def _equipped(description: Description, program: Program) -> Description:
    if choose_backend(description.settings) == "copy":
        return description
    given = [] if description.whole_system else [Path("/usr")]
    return replace(description, mounts=(*program.needs.mounts(given), *description.mounts))


@functools.lru_cache(maxsize=16)
def _users_home(harness: type[Cli], settings: Settings) -> Home:
    """Read once, so that every session of a run has the home that its agent's version names."""
    if settings.agent_home is None:
        return Home()
    return read_home(settings.agent_home, harness.home_paths, settings.hidden)
