"""Gemini CLI: the chats under ~/.gemini/tmp, and what `-o stream-json` prints."""

import re

from envopt.core.values import Json, Usage
from envopt.trajectory.logs.files import AddNote
from envopt.trajectory.logs.reader import NOT_BILLED, Reader, Seen, share_out, timestamp
from envopt.trajectory.model import ToolCall, Turn
from envopt.trajectory.wire.base import arguments_of, count, dig, objects, text_of

_GUIDES = re.compile(r"<hook_context>.*?</hook_context>|<loaded_context>.*?</loaded_context>", re.DOTALL)
_SESSION_ID = re.compile(r"[0-9a-f-]{36}")
"""A subagent's chat lies in a folder that is named for its session."""


class GeminiLog(Reader):
    """A message is written again, usage and all, whenever one of its tool calls changes status."""

    harness = "gemini"

    def __init__(self, seen: Seen, add_note: AddNote) -> None:
        super().__init__(seen, add_note)
        self._turns: dict[object, Turn] = {}
        self._agent = ""

    @staticmethod
    def recognizes(record: Json) -> bool:
        return ("sessionId" in record and "projectHash" in record) or record.get("type") == "gemini"

    def feed(self, record: Json) -> None:
        kind = record.get("type")
        if "projectHash" in record:
            self.session, self.project = str(record.get("sessionId")), str(record["projectHash"])[:12]
            self._agent = ""
            if record.get("kind") == "subagent" and _SESSION_ID.fullmatch(self.folder):
                self.session, self._agent = self.folder, self.session
                self.seen.parents[self._agent] = self.session
            for message in objects(record.get("messages")):
                self.feed(message)
        elif kind == "gemini":
            self._reply(record)
        elif kind == "user":
            content = record.get("content")
            text = content if isinstance(content, str) else text_of([p.get("text") for p in objects(content)])
            self.add_guide("".join(_GUIDES.findall(text)), self._agent)
            self.conversation(self._agent).add_message(
                "system" if text.startswith("<session_context>") else "user", _GUIDES.sub("", text).strip()
            )
        elif kind not in ("info", "warning", "error") and not any(key.startswith("$") for key in record):
            self.unknown(kind)

    def release_old_turns(self) -> None:
        super().release_old_turns()
        self._turns = dict(list(self._turns.items())[-1:])

    def _reply(self, record: Json) -> None:
        name = record.get("id")
        if name is None or name not in self._turns:
            self._turns[name] = Turn(source="agent", timestamp=timestamp(record.get("timestamp")))
            self.conversation(self._agent).turns.append(self._turns[name])
            if name and not self.is_new((name, self._turns[name].timestamp)):
                self._turns[name].usage = NOT_BILLED
        turn = self._turns[name]
        turn.model = text_of(record.get("model")) or turn.model
        turn.message = text_of(record.get("content"))
        turn.reasoning = text_of([thought.get("description") for thought in objects(record.get("thoughts"))])
        turn.tool_calls = [_call(call) for call in objects(record.get("toolCalls"))]
        if (tokens := record.get("tokens")) and turn.usage is not NOT_BILLED:
            turn.usage = Usage(
                input=max(0, count(tokens, "input") - count(tokens, "cached")) + count(tokens, "tool"),
                cache_read=count(tokens, "cached"),
                output=count(tokens, "output") + count(tokens, "thoughts"),
                reasoning=count(tokens, "thoughts"),
            )


def _call(call: Json) -> ToolCall:
    responses = [dig(part, "functionResponse", "response") for part in objects(call.get("result"))]
    return ToolCall(
        id=str(call.get("id") or ""),
        name=str(call.get("name") or ""),
        arguments=arguments_of(call.get("args")),
        result=text_of([dig(response, "output") or response for response in responses])
        if responses
        else None,
        failed=call.get("status") == "error",
    )


class GeminiOutput(Reader):
    """Usage comes once, by model, at the end."""

    harness = "gemini"
    printed = True

    @staticmethod
    def recognizes(record: Json) -> bool:
        kind = record.get("type")
        return (kind == "init" and "session_id" in record) or (kind == "result" and "stats" in record)

    def feed(self, record: Json) -> None:
        kind, time = record.get("type"), timestamp(record.get("timestamp"))
        if kind == "init":
            self.session, self.model = str(record.get("session_id")), text_of(record.get("model")) or None
        elif kind == "message" and record.get("role") == "user":
            self.conversation().add_message("user", text_of(record.get("content")))
        elif kind == "message":
            self._reply(time).message += text_of(record.get("content"))
        elif kind == "tool_use":
            arguments = arguments_of(record.get("parameters"))
            call = ToolCall(
                id=str(record.get("tool_id")), name=str(record.get("tool_name")), arguments=arguments
            )
            self._reply(time).tool_calls.append(call)
        elif kind == "tool_result":
            output, failed = text_of(record.get("output")), record.get("status") == "error"
            self.conversation().add_result(record.get("tool_id"), output, failed=failed)
        elif kind == "result":
            self._settle(record.get("stats") or {}, time)
        elif kind != "error":
            self.unknown(kind)

    def release_old_turns(self) -> None:
        """The calls wait for their usage."""

    def _reply(self, time: str | None) -> Turn:
        turns = self.conversation().turns
        if (
            not turns
            or turns[-1].source != "agent"
            or any(c.result is not None for c in turns[-1].tool_calls)
        ):
            turns.append(Turn(source="agent", model=self.model, timestamp=time))
        return turns[-1]

    def _settle(self, stats: Json, time: str | None) -> None:
        """The model that read most had the conversation. Any other made side calls."""
        by_model = {name: _total(figures) for name, figures in (stats.get("models") or {}).items()}
        ranked = sorted((by_model or {self.model: _total(stats)}).items(), key=lambda item: -item[1].prompt)
        new = self.is_new((self.session, time))
        for rank, (model, usage) in enumerate(ranked):
            agent = str(model) if rank else ""
            turns = self.conversation(agent).turns
            if not any(turn.source == "agent" for turn in turns):
                turns.append(Turn(source="agent", timestamp=time))
            share_out(usage, turns)
            for turn in turns:
                if turn.source == "agent":
                    turn.model, turn.usage = model, turn.usage if new else NOT_BILLED
            self.finish(self.session, agent)


def _total(figures: object) -> Usage:
    """Thinking is in the total, and in no other figure."""
    prompt, output = count(figures, "input_tokens"), count(figures, "output_tokens")
    thoughts = max(0, count(figures, "total_tokens") - prompt - output)
    cached = count(figures, "cached")
    return Usage(
        input=max(0, prompt - cached), cache_read=cached, output=output + thoughts, reasoning=thoughts
    )
