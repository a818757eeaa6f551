"""Codex: the rollout files under ~/.codex/sessions, and what `codex exec --json` prints."""

import json

from envopt.core.values import Json, Usage
from envopt.trajectory.logs.reader import NOT_BILLED, Reader, share_out, subtract, timestamp
from envopt.trajectory.model import ToolCall, Turn
from envopt.trajectory.wire import responses
from envopt.trajectory.wire.base import arguments_of, count, dig, text_of

_KINDS = ("session_meta", "response_item", "event_msg", "turn_context", "token_usage_record", "compacted")
_INJECTED = ("<environment_context>", "<user_instructions>", "<permissions", "<turn_aborted>", "# AGENTS.md")


class CodexLog(Reader):
    harness = "codex"
    _writing: Turn | None = None
    """The reply that the next item from the model belongs to."""
    _last: Turn | None = None
    _has_usage_records = False
    _agent = ""
    """A subagent has a thread and a file of its own, and belongs to the session that started it."""
    _family = ""
    """The first of the threads that were forked from each other, and so may hold copies of its calls."""
    _forked_from = ""

    @staticmethod
    def recognizes(record: Json) -> bool:
        return record.get("type") in _KINDS and isinstance(record.get("payload"), dict)

    def feed(self, record: Json) -> None:
        kind, payload = record.get("type"), record.get("payload") or {}
        time = timestamp(record.get("timestamp"))
        if kind == "response_item":
            self._item(payload, time)
        elif kind == "session_meta":
            self._open_thread(payload)
        elif kind == "turn_context":
            self.model = text_of(payload.get("model")) or self.model
        elif kind == "token_usage_record":
            self._has_usage_records = True
            self.model = text_of(payload.get("model")) or self.model
            key = (payload.get("thread_id") or self._family, payload.get("response_id") or time)
            self._bill(payload.get("usage"), time, new=self.is_new(key))
        elif kind == "event_msg":
            self._event(payload, time)
        elif kind == "compacted":
            self.finish(self.session, self._agent)
            self._writing = self._last = None
        elif kind != "world_state":
            self.unknown(kind)

    def _open_thread(self, meta: Json) -> None:
        thread, origins = str(meta.get("id") or ""), self.seen.origins
        is_copy = bool(thread) and thread == self._forked_from
        self._forked_from = text_of(meta.get("forked_from_id"))
        if is_copy:
            return
        self.session, self._agent, self._family = thread, "", thread
        if parent := parent_thread(meta):
            self.session = text_of(meta.get("session_id")) or self.seen.parents.get(parent, parent)
            self._agent, self.seen.parents[thread] = thread, self.session
        if self._forked_from:
            self._family = origins[thread] = origins.get(self._forked_from, self._forked_from)
            self._continued.add((self.session, self._agent))
        self.project = text_of(meta.get("cwd")) or None
        instructions = meta.get("base_instructions") or meta.get("instructions")
        self.conversation(self._agent).add_message("system", text_of(instructions))

    def _item(self, item: Json, time: str | None) -> None:
        kind, conversation = str(item.get("type") or "message"), self.conversation(self._agent)
        if kind.endswith("_output"):
            conversation.add_result(item.get("call_id"), text_of(item.get("output", item.get("tools"))))
            self._writing = None
        elif kind == "message" and item.get("role") != "assistant":
            text = text_of(item.get("content"))
            sources = dig(item, "internal_chat_message_metadata_passthrough", "content_item_kinds")
            typed = "user.text" in sources if sources else not text.lstrip().startswith(_INJECTED)
            if "hooks.additional_context" in (sources or ()):
                self.add_guide(text, self._agent)
            else:
                conversation.add_message("user" if typed and item.get("role") == "user" else "system", text)
            self._writing = None
        elif kind in ("message", "reasoning") or kind.endswith("_call"):
            piece = responses.read_reply({"output": [item]})
            self._writing = turn = self._writing or self._start(time)
            turn.message += piece.message
            turn.reasoning += piece.reasoning
            turn.tool_calls += piece.tool_calls

    def _event(self, event: Json, time: str | None) -> None:
        """Versions without usage records have only `token_count`, which is repeated when nothing changed."""
        total = dig(event, "info", "total_token_usage")
        if event.get("type") != "token_count" or not total or self._has_usage_records:
            return
        new = self.is_new((self._family, json.dumps(total)))
        if new or (self._last and self._last.usage is None):
            self._bill(event["info"].get("last_token_usage"), time, new=new)

    def _start(self, time: str | None) -> Turn:
        self._last = Turn(source="agent", model=self.model, timestamp=time)
        self.conversation(self._agent).turns.append(self._last)
        return self._last

    def _bill(self, usage: object, time: str | None, *, new: bool) -> None:
        turn = self._last if self._last and self._last.usage is None else self._start(time)
        turn.usage, turn.model = _usage(usage) if new else NOT_BILLED, self.model
        self._writing = None


class CodexOutput(Reader):
    """It names no model, and gives usage only as the thread's running total at the end of a turn."""

    harness = "codex"
    printed = True
    _turn_starts_at = 0

    @staticmethod
    def recognizes(record: Json) -> bool:
        return record.get("type") in ("thread.started", "turn.started", "item.completed", "turn.completed")

    def feed(self, record: Json) -> None:
        kind = record.get("type")
        if kind == "thread.started":
            self.close()
            self.session, self._turn_starts_at = str(record.get("thread_id") or ""), 0
        elif kind == "item.completed":
            self._item(record["item"])
        elif kind == "turn.completed":
            self._settle(_usage(record.get("usage")))
        elif kind == "turn.failed":
            self.add_note("gap: Codex prints no usage for a turn that failed; its rollout file has it")
        elif kind not in ("turn.started", "item.started", "item.updated", "error"):
            self.unknown(kind)

    def release_old_turns(self) -> None:
        """A turn's calls wait for its usage."""

    def _item(self, item: Json) -> None:
        kind, turns = item.get("type"), self.conversation().turns
        if kind in ("error", "todo_list"):
            return
        if len(turns) == self._turn_starts_at or turns[-1].tool_calls:
            turns.append(Turn(source="agent"))
        if kind == "agent_message":
            turns[-1].message += text_of(item.get("text"))
        elif kind == "reasoning":
            turns[-1].reasoning += text_of(item.get("text"))
        else:
            is_command = kind == "command_execution"
            call = ToolCall(
                id=str(item.get("id")),
                name="exec_command" if is_command else str(item.get("tool") or kind),
                arguments={"cmd": item.get("command")} if is_command else arguments_of(item.get("arguments")),
                result=text_of(item.get("aggregated_output") or item.get("result")),
                failed=item.get("status") == "failed" or bool(item.get("exit_code")),
            )
            turns[-1].tool_calls.append(call)

    def _settle(self, total: Usage) -> None:
        turns = self.conversation().turns
        if len(turns) == self._turn_starts_at:
            turns.append(Turn(source="agent"))
        counted = self.seen.counted[self.session] if self.session else {}
        increment = subtract(total, counted.get("", Usage()))
        counted[""] = counted.get("", Usage()) + increment
        share_out(increment, turns[self._turn_starts_at :])
        self._turn_starts_at = len(turns)
        if self.is_source_of(self.session):
            self.add_note(
                "Codex prints a thread's running total, which covers earlier runs of a resumed thread"
            )


def parent_thread(meta: Json) -> str:
    """The thread that started a subagent's. Empty for any other."""
    spawn = dig(meta, "source", "subagent", "thread_spawn", "parent_thread_id")
    return text_of(meta.get("parent_thread_id") or spawn)


def _usage(usage: object) -> Usage:
    read, written = count(usage, "cached_input_tokens"), count(usage, "cache_write_input_tokens")
    return Usage(
        input=max(0, count(usage, "input_tokens") - read - written),
        cache_read=read,
        cache_write=written,
        output=count(usage, "output_tokens"),
        reasoning=count(usage, "reasoning_output_tokens"),
    )
