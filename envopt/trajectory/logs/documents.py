"""Logs that hold a whole conversation: ATIF, mini-swe-agent's trajectories, and plain lists of messages."""

import re

from envopt.core.values import Json
from envopt.trajectory.atif import from_atif
from envopt.trajectory.logs.reader import NOT_BILLED, Logged, Reader, share_out, timestamp
from envopt.trajectory.model import ToolCall, Trajectory, Turn
from envopt.trajectory.wire import chat, messages, responses
from envopt.trajectory.wire.base import Prompt, amount, dig, objects, text_of

_MESSAGE_KEYS = ("messages", "traj", "trajectory", "conversation", "conversations", "history")
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_TASK_FIELD = re.compile(r"\{\{\s*task\s*\}\}")


class Atif(Reader):
    harness = "atif"

    @staticmethod
    def recognizes(record: Json) -> bool:
        return isinstance(record.get("steps"), list) and ("agent" in record or "schema_version" in record)

    def feed(self, record: Json) -> None:
        if not self.recognizes(record):
            self.unknown(record.get("type"))
            return
        trajectory = from_atif(record)
        for call in trajectory.calls():
            call.model = call.model or trajectory.model
        metered = any(call.usage for call in trajectory.calls())
        totals = record.get("final_metrics")
        if not metered and trajectory.calls() and dig(totals, "total_prompt_tokens"):
            _share_out_totals(totals or {}, trajectory)
            metered = True
        self.emit(Logged(trajectory, metered=metered))


def _share_out_totals(totals: Json, trajectory: Trajectory) -> None:
    usage = {
        "prompt_tokens": totals["total_prompt_tokens"],
        "completion_tokens": totals.get("total_completion_tokens"),
        "prompt_tokens_details": {"cached_tokens": totals.get("total_cached_tokens")},
    }
    if bill := chat.read_bill({"usage": usage}):
        share_out(
            bill.usage, [*trajectory.turns, *(call for sub in trajectory.subagents for call in sub.calls())]
        )


class Messages(Reader):
    """A record is a conversation, or one message of the conversation that the file holds."""

    harness = "chat"

    @staticmethod
    def recognizes(record: Json) -> bool:
        return record.get("role") in _ROLES or bool(_messages_in(record))

    def feed(self, record: Json) -> None:
        if "role" in record:
            self._message(self.conversation(), record)
        elif listed := _messages_in(record):
            self._document(record, listed)
        else:
            self.unknown(record.get("type"))

    def emit(self, logged: Logged) -> None:
        logged.metered = any(call.usage for call in logged.trajectory.calls())
        super().emit(logged)

    def _document(self, record: Json, listed: list[Json]) -> None:
        self.model = (
            text_of(record.get("model") or dig(record, "info", "config", "model", "model_name")) or None
        )
        prompt = Prompt()
        prompt.add_message("system", text_of(record.get("system")))
        for message in listed:
            self._message(prompt, message)
        is_mini = str(record.get("trajectory_format")).startswith("mini-swe-agent")
        harness = "mini" if is_mini else self.harness
        trajectory = Trajectory(
            harness=harness, turns=prompt.turns, tool_definitions=objects(record.get("tools"))
        )
        if is_mini:
            trajectory.task = _task_of(
                prompt, text_of(dig(record, "info", "config", "agent", "instance_template"))
            )
            made, logged = dig(record, "info", "model_stats", "api_calls"), len(trajectory.calls())
            if isinstance(made, int) and made > logged:
                self.add_note(
                    "gap: mini-swe-agent made more calls than it logged, such as replies it could not parse"
                )
        self.emit(Logged(trajectory, text_of(dig(record, "info", "config", "environment", "cwd")) or None))

    def _message(self, prompt: Prompt, message: Json) -> None:
        role, extra = message.get("role"), message.get("extra")
        failed = bool(dig(extra, "returncode")) and dig(extra, "exception_info") != "action was not executed"
        if role == "assistant" or message.get("object") == "response":
            prompt.turns.append(self._reply(message))
        elif role in ("tool", "function") or message.get("type") == "function_call_output":
            result = text_of(message.get("content", message.get("output")))
            prompt.add_result(message.get("tool_call_id") or message.get("call_id"), result, failed=failed)
        elif dig(extra, "returncode") is not None:
            prompt.add_result(None, text_of(message.get("content")), failed=failed)
        elif role in ("system", "developer"):
            prompt.add_message("system", text_of(message.get("content")))
        elif role == "user":
            said_at = len(prompt.turns)
            messages.add_input(prompt, message, "user")
            if dig(extra, "response"):  # A reply that mini-swe-agent could not parse, and paid for.
                prompt.turns.insert(said_at, self._reply({"extra": extra}))
        elif role != "exit":
            self.unknown(role or message.get("type"))

    def _reply(self, message: Json) -> Turn:
        extra = message.get("extra")
        response = dig(extra, "response") if isinstance(dig(extra, "response"), dict) else message
        if "output" in message:
            turn = responses.read_reply(message)
        elif isinstance(message.get("content"), list) and not message.get("tool_calls"):
            turn = messages.read_reply(message)
        else:
            turn = chat.read_message(message)
        if not turn.tool_calls:
            actions = objects(dig(extra, "actions"))
            turn.tool_calls = [
                ToolCall(id="", name="bash", arguments={"command": a.get("command")}) for a in actions
            ]
        is_responses = dig(response, "usage", "input_tokens_details") is not None
        bill = chat.read_bill(response) or (responses if is_responses else messages).read_bill(response)
        turn.model = text_of(response.get("model")) or self.model
        turn.timestamp = timestamp(dig(extra, "timestamp") or message.get("timestamp"))
        if (
            bill
            and response.get("id")
            and turn.timestamp
            and not self.is_new((response["id"], turn.timestamp))
        ):
            turn.usage = NOT_BILLED
        elif bill:
            # With cost tracking off, mini-swe-agent writes 0.
            turn.usage, turn.cost_usd = bill.usage, amount(extra, "cost") or None
        return turn


def _messages_in(record: Json) -> list[Json]:
    for key in _MESSAGE_KEYS:
        listed = objects(record.get(key))
        if any(message.get("role") in _ROLES and "content" in message for message in listed):
            return listed
    return []


def _task_of(prompt: Prompt, template: str) -> str:
    """The task within mini-swe-agent's first message, by the template's words around it."""
    first = next((turn.message for turn in prompt.turns if turn.source == "user"), "")
    before, *after = _TASK_FIELD.split(template, maxsplit=1)
    if not after or not first.startswith(before):
        return ""
    following = after[0].partition("{")[0][:60].rstrip()
    task = first[len(before) :]
    return (task.rpartition(following)[0] if following else task).strip()
