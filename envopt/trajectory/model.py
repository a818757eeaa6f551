"""One trajectory model, the same for every harness and log format."""

from typing import Literal

from pydantic import BaseModel, Field

from envopt.core.choices import SMALL_HARNESS
from envopt.core.values import Json, Usage


class ToolCall(BaseModel):
    id: str
    name: str
    arguments: Json
    result: str | None = None
    """None when the conversation ended before the result was sent to the model."""
    failed: bool = False


class Turn(BaseModel):
    """A message to the model, or (from `agent`) one model call with the results of its tool calls."""

    source: Literal["system", "user", "agent"]
    message: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = Field(default_factory=list)
    model: str | None = None
    usage: Usage | None = None
    """As the provider reported it; None where nobody metered the call."""
    cost_usd: float | None = None
    timestamp: str | None = None
    is_guide: bool = False
    """Whether a log shows that the message came from an instruction file or a hook."""


class Trajectory(BaseModel):
    harness: str
    version: str = "unknown"
    model: str | None = None
    session_id: str | None = None
    tool_definitions: list[Json] = []
    turns: list[Turn] = []
    subagents: list["Trajectory"] = []
    """Other conversations of the same session: subagents, side calls, a context after compaction."""
    task: str = ""
    guide: str = ""
    brief: str = ""
    """Copies of what stands somewhere in the system and user turns, so that a breakdown can tell it apart."""
    tool_list: str = ""
    """The end of the guide that lists the services' tools. An estimate counts it as cached."""
    harness_tokens: int = SMALL_HARNESS
    """In an estimate, a cached prompt of this size stands in for any system turn and the tool definitions."""

    def calls(self) -> list[Turn]:
        """Every model call, subagents' included."""
        own = [turn for turn in self.turns if turn.source == "agent"]
        return own + [call for subagent in self.subagents for call in subagent.calls()]
