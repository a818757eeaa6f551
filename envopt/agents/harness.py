"""What a harness is. Third parties add one through the entry point group `envopt.harnesses`."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

from envopt.agents.agent import Agent
from envopt.core.choices import Surface
from envopt.core.errors import BadInput
from envopt.core.plugins import load_plugin
from envopt.sandbox.base import Description
from envopt.trajectory.model import Trajectory

if TYPE_CHECKING:
    from envopt.agents.session import Session
    from envopt.agents.settings import Settings

BUILT_IN = {
    "shell": "envopt.agents.shell:Shell",
    "probe": "envopt.agents.probe:Probe",
    "external": "envopt.agents.external:External",
    "claude-code": "envopt.agents.clis.claude_code:ClaudeCode",
    "codex": "envopt.agents.clis.codex:Codex",
    "opencode": "envopt.agents.clis.opencode:OpenCode",
    "gemini": "envopt.agents.clis.gemini:Gemini",
    "mini": "envopt.agents.clis.mini:Mini",
    "command": "envopt.agents.clis.command:Command",
    "explorer": "envopt.traverse.player:Player",
}

Feature = Literal["resume", "mcp", "files"]
"""Carrying one conversation over several prompts; calling MCP tools; doing work that leaves files."""


class LimitReached(Exception):
    """The agent ran out of turns, or crashed on its own account: a failure, at full cost."""


class Harness(ABC):
    """One instance holds one conversation."""

    features: ClassVar[frozenset[Feature]] = frozenset({"resume", "files"})
    surfaces: ClassVar[tuple[Surface, ...]] = ("default",)
    """The values of `Agent.surface` that it obeys."""
    metered: ClassVar[bool] = True
    """It calls a model through the gateway. Otherwise its cost is estimated from its transcript."""
    model_free: ClassVar[bool] = False
    """Only our own code picks its commands, so it may run without isolation."""
    inside: ClassVar[bool] = False
    """It runs in the sandbox, which therefore needs the link to the gateway."""

    def __init__(self, session: "Session") -> None:
        self.session = session

    @classmethod
    def variant(cls, agent: Agent) -> type["Harness"]:
        """The class that holds this agent's sessions, where that depends on the agent."""
        return cls

    @classmethod
    def identify(cls, agent: Agent, settings: "Settings") -> Agent:
        """The agent with its version, or BadInput if it cannot run here."""
        return agent

    @classmethod
    def equip(cls, description: Description, agent: Agent, settings: "Settings") -> Description:
        """Add what the harness needs to its sandbox."""
        return description

    async def wait_until_ready(self, prompt: str) -> None:  # noqa: B027
        """Called before each `send`, outside its time limit."""

    @abstractmethod
    async def send(self, prompt: str) -> str:
        """Work until there is an answer. May be cancelled, and called again."""

    def transcript(self) -> Trajectory | None:
        """None where the gateway's traffic is the record."""
        return None

    async def close(self) -> None:  # noqa: B027
        """Called once, before the sandbox closes."""


def harness_of(agent: Agent) -> type[Harness]:
    if agent.harness == "compiler":
        raise BadInput("`compiler` can only be the researcher of `optimize`")
    harness: type[Harness] = load_plugin("harnesses", agent.harness, BUILT_IN)
    return harness.variant(agent)
