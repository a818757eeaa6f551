"""What the readers of every log format share: conversations under way, and calls already counted."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import ClassVar

from envopt.core.display import shorten
from envopt.core.values import Json, Usage
from envopt.trajectory.logs.files import AddNote
from envopt.trajectory.model import Trajectory, Turn
from envopt.trajectory.reference import call_text
from envopt.trajectory.wire.base import Prompt

NOT_BILLED = Usage()
"""The usage of a call that another log has already counted. Its text stays, as context."""


@dataclass
class Logged:
    """One conversation from a log. A session has several if it had subagents or was compacted."""

    trajectory: Trajectory
    project: str | None = None
    metered: bool = True
    """False where the format holds no usage, so that it has to be estimated."""
    opens_session: bool = True
    """Whether its first prompt is a person's, written with no earlier conversation behind it."""
    from_totals: bool = False
    """True for what a harness's totals hold beyond its logged calls."""


@dataclass
class Seen:
    """What earlier files held, so that no call is counted twice."""

    calls: dict[int, str] = field(default_factory=dict)
    """The session that each call was first seen in."""
    read_by: dict[str, type["Reader"]] = field(default_factory=dict)
    """The format that each session is counted from. Its logs in other formats repeat the same calls."""
    counted: dict[str, dict[str, Usage]] = field(default_factory=lambda: defaultdict(dict))
    stated: dict[str, dict[str, Usage]] = field(default_factory=lambda: defaultdict(dict))
    """By session and model: the sum of the calls read, and the harness's own total."""
    stated_usd: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    latest: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """A session's project and time."""
    origins: dict[str, str] = field(default_factory=dict)
    """For a fork, the session that it shares its start with."""
    parents: dict[str, str] = field(default_factory=dict)
    """The session of each subagent whose log has a name of its own."""


class Reader:
    """Takes one file's records in order, and leaves finished conversations in `finished`."""

    harness: ClassVar[str]
    printed: ClassVar[bool] = False
    """True for what a harness prints. It is read last, and so gives way to the fuller log on disk."""

    def __init__(self, seen: Seen, add_note: AddNote) -> None:
        self.seen, self.add_note = seen, add_note
        self.finished: list[Logged] = []
        self.session = ""
        self.folder = ""
        """The name of the folder that holds the file."""
        self.project: str | None = None
        self.projects: dict[str, str] = {}
        self.model: str | None = None
        self._open: dict[tuple[str, str], Prompt] = {}
        self._continued: set[tuple[str, str]] = set()

    @staticmethod
    def recognizes(record: Json) -> bool:
        raise NotImplementedError

    def feed(self, record: Json) -> None:
        raise NotImplementedError

    def close(self) -> None:
        for session, agent in list(self._open):
            self.finish(session, agent)

    def conversation(self, agent: str = "") -> Prompt:
        """The session's main conversation, or a subagent's."""
        key = (self.session, agent)
        if key not in self._open:
            self._open[key] = Prompt()
        if self.project:
            # An agent may move to another folder; its project is where it began.
            self.projects.setdefault(self.session, self.project)
        return self._open[key]

    def add_guide(self, text: str, agent: str = "") -> None:
        if text:
            self.conversation(agent).turns.append(Turn(source="system", message=text, is_guide=True))

    def finish(self, session: str, agent: str = "") -> None:
        """End a conversation: the model's next call starts from a fresh context."""
        key = (session, agent)
        prompt = self._open.pop(key, None)
        if prompt and prompt.turns:
            trajectory = Trajectory(harness=self.harness, session_id=session or None, turns=prompt.turns)
            self.emit(
                Logged(
                    trajectory,
                    self.projects.get(session),
                    opens_session=not agent and key not in self._continued,
                )
            )
            self._continued.add(key)

    def emit(self, logged: Logged) -> None:
        calls = logged.trajectory.calls()
        is_copy = bool(calls) and all(call.usage is NOT_BILLED for call in calls)
        if is_copy or not self.is_source_of(logged.trajectory.session_id):
            self.add_note("calls that another log also holds were counted once")
        else:
            self.keep(logged)

    def keep(self, logged: Logged) -> None:
        self.finished.append(logged)

    def is_source_of(self, session: str | None) -> bool:
        """Whether the session is counted from this format."""
        return not session or self.seen.read_by.setdefault(session, type(self)) is type(self)

    def release_old_turns(self) -> None:
        """Finish all but each conversation's last call, which later records may still add to."""
        for key, prompt in list(self._open.items()):
            last = max((at for at, turn in enumerate(prompt.turns) if turn.source == "agent"), default=0)
            if last:
                prompt.turns, kept = prompt.turns[:last], prompt.turns[last:]
                self.finish(*key)
                self._open[key] = Prompt(turns=kept)

    def is_new(self, *keys: Hashable) -> bool:
        """Whether no log has had a call under any of these keys. Now one has."""
        calls, hashes = self.seen.calls, list(map(hash, keys))
        first = next((calls[one] for one in hashes if one in calls), None)
        for one in hashes:
            calls.setdefault(one, self.session)
        if first and (origin := self.seen.origins.get(first, first)) != self.session:
            self.seen.origins.setdefault(self.session, origin)
        return first is None

    def unknown(self, kind: object) -> None:
        self.add_note(f"a record of the unknown type {shorten(str(kind), 40)!r} was skipped")


def timestamp(value: object) -> str | None:
    """ISO 8601, from that or from seconds or milliseconds since 1970."""
    if isinstance(value, int | float):
        return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC).isoformat()
    return value if isinstance(value, str) else None


def subtract(total: Usage, part: Usage) -> Usage:
    return Usage(**{bucket: max(0, tokens - getattr(part, bucket)) for bucket, tokens in total})


def share_out(total: Usage, turns: Sequence[Turn]) -> None:
    """Add a total that the log gives only for several calls together to them, by the size of their text."""
    calls = [turn for turn in turns if turn.source == "agent"]
    read, written, context = [], [], 1
    for turn in turns:
        size = 1 + len(turn.message) + sum(len(call_text(call)) for call in turn.tool_calls)
        if turn.source == "agent":
            # Every call also reads a harness prompt that the log leaves out.
            read.append(context + _HARNESS_CHARACTERS)
            written.append(size)
        context += size + sum(len(call.result or "") for call in turn.tool_calls)
    shares = {
        bucket: _divide(tokens, written if bucket in ("output", "reasoning") else read)
        for bucket, tokens in total
    }
    for index, call in enumerate(calls):
        call.usage = (call.usage or Usage()) + Usage(**{bucket: shares[bucket][index] for bucket in shares})


_HARNESS_CHARACTERS = 30_000


def _divide(tokens: int, weights: Sequence[int]) -> list[int]:
    whole = sum(weights)
    shares = [tokens * weight // whole for weight in weights]
    shares[-1] += tokens - sum(shares)
    return shares
