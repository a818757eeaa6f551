"""Claude Code: the logs under ~/.claude/projects, and what `--output-format stream-json` or `json` prints."""

from collections.abc import Iterator

from envopt.core.values import Json, Usage, total_usage
from envopt.trajectory.logs.files import AddNote
from envopt.trajectory.logs.reader import NOT_BILLED, Logged, Reader, Seen, share_out, subtract, timestamp
from envopt.trajectory.model import Trajectory, Turn
from envopt.trajectory.wire import messages
from envopt.trajectory.wire.base import amount, count, dig, objects, text_of

_BOOKKEEPING = (
    "agent-name", "agent-setting", "ai-title", "api-request", "api-request-blob", "api-request-route",
    "api-request-shape", "atis-latch", "call-started", "custom-title", "file-history-snapshot",
    "last-prompt", "mode", "permission-mode", "pr-link", "progress", "queue-operation", "rate_limit_event",
    "stream_event", "summary", "tag", "tool_progress", "tools-used",
)  # fmt: skip
_GUIDES = ("hook_additional_context", "instructions", "nested_memory")


class ClaudeLog(Reader):
    harness = "claude-code"

    def __init__(self, seen: Seen, add_note: AddNote) -> None:
        super().__init__(seen, add_note)
        self._turns: dict[tuple[str, str], Turn] = {}
        self._sessions: set[str] = set()
        self._totals: Json = {}
        self._has_copies = False
        self._last_bill: tuple[object, Usage | None] = (None, None)

    @staticmethod
    def recognizes(record: Json) -> bool:
        if record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict):
            return "session_id" not in record
        return "sessionId" in record and record.get("type") in (*_BOOKKEEPING, "attachment", "cost-state")

    def feed(self, record: Json) -> None:
        kind = record.get("type")
        if kind in _BOOKKEEPING:
            return
        self.session = str(record.get("sessionId") or record.get("session_id") or self.session)
        self._sessions.add(self.session)
        self.project = text_of(record.get("cwd")) or self.project
        agent = str(
            record.get("agentId") or record.get("parent_tool_use_id") or record.get("isSidechain") or ""
        )
        if kind == "assistant":
            self._assistant(record, agent)
        elif kind == "user":
            self._user(record, agent)
        elif kind == "attachment":
            self._attachment(record, agent)
        elif kind == "system":
            if record.get("subtype") == "compact_boundary":
                self.finish(self.session, agent)
        elif kind in ("cost-state", "result"):
            self._total(record)
        else:
            self.unknown(kind)

    def _attachment(self, record: Json, agent: str) -> None:
        """Older versions log what was attached, and not the text that the model was sent."""
        text = text_of([part.get("content") for part in objects(record.get("rendered"))])
        if dig(record, "attachment", "type") in _GUIDES:
            self.add_guide(text or text_of(record["attachment"].get("content")), agent)
        else:
            self.conversation(agent).add_message("system", text)

    def _assistant(self, record: Json, agent: str) -> None:
        """Each block of a reply is a record that repeats the usage, and the output count may still grow."""
        message = record["message"]
        if message.get("model") == "<synthetic>":
            return
        reply = messages.read_reply(message)
        if message.get("usage") != self._last_bill[0]:
            bill = messages.read_bill(message)
            self._last_bill = (message.get("usage"), bill.usage if bill else None)
        usage = self._last_bill[1]
        name = str(message.get("id") or record.get("requestId") or record.get("uuid") or "")
        if turn := self._turns.get((self.session, name)):
            _merge(turn, reply, usage)
            return
        reply.model, reply.timestamp = (
            text_of(message.get("model")) or None,
            timestamp(record.get("timestamp")),
        )
        # A resumed or forked session copies earlier replies, with their times, into a file of its own.
        if name and not self.is_new((name, self.session), (name, reply.timestamp)):
            usage, self._has_copies = NOT_BILLED, True
        reply.usage = usage
        if name:
            self._turns[self.session, name] = reply
        self.conversation(agent).turns.append(reply)
        self.seen.latest[self.session] = (self.projects.get(self.session), reply.timestamp)

    def _user(self, record: Json, agent: str) -> None:
        injected = (
            record.get("isMeta") or record.get("isCompactSummary") or record.get("promptSource") == "system"
        )
        messages.add_input(self.conversation(agent), record["message"], "system" if injected else "user")

    def _total(self, record: Json) -> None:
        self._totals = record

    def keep(self, logged: Logged) -> None:
        super().keep(logged)
        counted, calls = self.seen.counted[logged.trajectory.session_id or ""], logged.trajectory.calls()
        for model in {call.model or "" for call in calls}:
            usages = [call.usage for call in calls if (call.model or "") == model and call.usage]
            counted[model] = total_usage([counted.get(model, Usage()), *usages])

    def release_old_turns(self) -> None:
        super().release_old_turns()
        kept = {id(turn) for prompt in self._open.values() for turn in prompt.turns}
        self._turns = {key: turn for key, turn in self._turns.items() if id(turn) in kept}

    def close(self) -> None:
        # The totals of a file that copies from another may cover that one's calls too.
        if len(self._sessions) == 1 and not self._has_copies and self.is_source_of(self.session):
            self._state(
                self._totals.get("modelUsage") or {}, priced=not self._totals.get("hasUnknownModelCost")
            )
        super().close()

    def _state(self, by_model: Json, *, priced: bool) -> None:
        stated, dollars = self.seen.stated[self.session], self.seen.stated_usd[self.session]
        for name, figures in by_model.items():
            model = name.partition("[")[0]
            stated[model] = stated.get(model, Usage()) + _stated_usage(figures)
            if (
                priced
                and isinstance(dig(figures, "costUSD"), int | float)
                and figures.get("costBasis") in (None, "list")
            ):
                dollars[model] = dollars.get(model, 0.0) + amount(figures, "costUSD")


class ClaudeOutput(ClaudeLog):
    """Its replies hold the output count of their first moment. The true count is in the `result` record."""

    printed = True
    _unsettled = False

    @staticmethod
    def recognizes(record: Json) -> bool:
        kind = record.get("type")
        is_result = kind == "result" and "num_turns" in record
        return "session_id" in record and (is_result or kind in ("system", "assistant", "user"))

    def _assistant(self, record: Json, agent: str) -> None:
        super()._assistant(record, agent)
        self._unsettled = True

    def _total(self, record: Json) -> None:
        self._unsettled = False
        if not self.is_source_of(self.session) or not self.is_new(
            (self.session, record.get("uuid") or str(record))
        ):
            return
        # `modelUsage` runs on through resumes, and `usage` leaves subagents out.
        increment = record.get("model_usage_since_last_result")
        if increment is None:
            self.seen.stated.pop(self.session, None)
            self.seen.stated_usd.pop(self.session, None)
        self._state(record.get("modelUsage") or {} if increment is None else increment, priced=True)
        self.seen.latest.setdefault(self.session, (self.project, timestamp(record.get("written_at"))))
        turns = [turn for (session, _), turn in self._turns.items() if session == self.session]
        for model, stated in self.seen.stated[self.session].items():
            calls = [turn for turn in turns if turn.model == model and turn.usage is not NOT_BILLED]
            known = self.seen.counted[self.session].get(model, Usage())
            missing = subtract(stated, sum((call.usage for call in calls if call.usage), known))
            if calls:
                share_out(Usage(output=missing.output, reasoning=missing.reasoning), calls)

    def close(self) -> None:
        if self._unsettled:
            self.add_note(
                "gap: the output ends before its `result` record, so output tokens are undercounted"
            )
        super().close()


def unlogged_calls(seen: Seen) -> Iterator[Logged]:
    """What Claude Code's own totals hold beyond the calls read: side calls, or a missing subagent's."""
    # A log does not say which of two is the fork, whose totals cover the other's subagents too.
    forked = set(seen.origins.values())
    for session, stated in seen.stated.items():
        if session in forked:
            continue
        counted = {model: usage for model, usage in seen.counted[session].items() if usage != Usage()}
        if not set(counted) <= set(stated):
            # The totals know a model by another name, so only the sums can be set against each other.
            model = max(counted, key=lambda name: counted[name].prompt)
            stated, counted = {model: sum(stated.values(), Usage())}, {model: sum(counted.values(), Usage())}
        project, time = seen.latest.get(session, (None, None))
        for model, total in stated.items():
            usage = subtract(total, counted.get(model, Usage()))
            if usage.prompt or usage.output:
                usage = usage.model_copy(
                    update={"cache_write_1h": min(usage.cache_write, usage.cache_write_1h)}
                )
                turn = Turn(source="agent", model=model, usage=usage, timestamp=time)
                trajectory = Trajectory(harness=ClaudeLog.harness, session_id=session, turns=[turn])
                yield Logged(trajectory, project, opens_session=False, from_totals=True)


def _merge(turn: Turn, block: Turn, usage: Usage | None) -> None:
    if block.message not in turn.message:
        turn.message = (
            block.message if block.message.startswith(turn.message) else turn.message + block.message
        )
    if block.reasoning not in turn.reasoning:
        turn.reasoning += block.reasoning
    known = {call.id for call in turn.tool_calls}
    turn.tool_calls.extend(call for call in block.tool_calls if call.id not in known)
    if usage and turn.usage is not NOT_BILLED and (turn.usage is None or usage.output > turn.usage.output):
        turn.usage = usage


def _stated_usage(figures: object) -> Usage:
    return Usage(
        input=count(figures, "inputTokens"),
        cache_read=count(figures, "cacheReadInputTokens"),
        cache_write=count(figures, "cacheCreationInputTokens"),
        cache_write_1h=count(figures, "cacheCreationEphemeral1hInputTokens"),
        output=count(figures, "outputTokens"),
        reasoning=count(figures, "thinkingTokens"),
    )
