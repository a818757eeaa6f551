"""A session's requests and replies, sorted into conversations.

Each request repeats its conversation so far. That, and no harness's own header, tells the main agent from
its subagents and side calls. However they are sorted, each reply is recorded exactly once.
"""

from dataclasses import dataclass, field

from envopt.core.values import Json
from envopt.trajectory.model import ToolCall, Trajectory, Turn
from envopt.trajectory.wire.base import Prompt, as_context


@dataclass
class _Conversation:
    opening: int
    turns: list[Turn] = field(default_factory=list)
    tools: list[Json] = field(default_factory=list)
    asked: list[int] = field(default_factory=list)
    """The fingerprints of its last request's turns."""
    reply_id: str | None = None


class Recorder:
    def __init__(self) -> None:
        self._conversations: list[_Conversation] = []

    def add(self, prompt: Prompt, reply: Turn, reply_id: str | None = None) -> None:
        asked = [_fingerprint(turn) for turn in prompt.turns]
        conversation, known = self._find(prompt, asked)
        if conversation is None:
            conversation = _Conversation(_opening(prompt), [as_context(turn) for turn in prompt.turns])
            self._conversations.append(conversation)
        else:
            _extend(conversation, prompt.turns[known:])
        for loose in prompt.loose_results:
            _place_result(conversation, loose)
        conversation.turns.append(reply)
        conversation.asked, conversation.reply_id = asked, reply_id
        conversation.tools = prompt.tools or conversation.tools

    def trajectory(self, harness: str, version: str = "unknown") -> Trajectory:
        """The first conversation that had tools is the main one: titles and routing come without."""
        ordered = sorted(self._conversations, key=lambda conversation: not conversation.tools)
        trajectories = [
            Trajectory(
                harness=harness,
                version=version,
                model=conversation.turns[-1].model,
                tool_definitions=conversation.tools,
                turns=[turn.model_copy(deep=True) for turn in conversation.turns],
            )
            for conversation in ordered
        ]
        main = trajectories[0] if trajectories else Trajectory(harness=harness, version=version)
        main.subagents = trajectories[1:]
        return main

    def _find(self, prompt: Prompt, asked: list[int]) -> tuple[_Conversation | None, int]:
        """The conversation that a request continues, and how many of the request's turns it already has."""
        newest_first = self._conversations[::-1]
        if prompt.follows:
            stored = next((c for c in newest_first if c.reply_id == prompt.follows), None)
            repeats_system = stored and prompt.turns and prompt.turns[0] == stored.turns[0]
            return stored, int(bool(repeats_system) and prompt.turns[0].source == "system")
        extended = [c for c in newest_first if c.asked and c.asked == asked[: len(c.asked)]]
        if extended:
            longest = max(extended, key=lambda conversation: len(conversation.asked))
            return longest, len(longest.asked)
        # Harnesses also rewrite the past: they trim old results, and change the system prompt on resuming.
        replies = [index for index, turn in enumerate(prompt.turns) if turn.source == "agent"]
        answered = [c for c in newest_first if replies and _fingerprint(c.turns[-1]) == asked[replies[-1]]]
        if answered:
            opening = _opening(prompt)
            return max(answered, key=lambda conversation: conversation.opening == opening), replies[-1]
        return None, 0


def _fingerprint(turn: Turn) -> int:
    """Without ids, arguments and reasoning, which harnesses change or drop when they repeat a reply."""
    message = "".join(turn.message.split()) if turn.source == "agent" else turn.message
    return hash((turn.source, message, tuple(call.name for call in turn.tool_calls)))


def _opening(prompt: Prompt) -> int:
    return hash(next((turn.message for turn in prompt.turns if turn.source == "user"), ""))


def _extend(conversation: _Conversation, turns: list[Turn]) -> None:
    last_reply = conversation.turns[-1]
    for index, turn in enumerate(turns):
        if turn.source != "agent" or index > 0:
            conversation.turns.append(as_context(turn))
            continue
        repeated = {call.id: call for call in turn.tool_calls}
        for position, call in enumerate(last_reply.tool_calls[: len(turn.tool_calls)]):
            answered = repeated.get(call.id) if call.id else None
            answered = answered or turn.tool_calls[position]
            call.id, call.result, call.failed = call.id or answered.id, answered.result, answered.failed


def _place_result(conversation: _Conversation, loose: ToolCall) -> None:
    holder = Prompt(turns=conversation.turns)
    holder.add_result(loose.id, loose.result or "", failed=loose.failed)
    if holder.loose_results:
        conversation.turns.append(Turn(source="user", message=loose.result or ""))
