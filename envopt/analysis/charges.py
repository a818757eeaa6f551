"""Sharing out the bill of one conversation among the pieces of text in it.

A piece is paid for when the model writes it, and again by every later call that carries it. The provider's
totals decide how much each call cost; token counts only decide who gets which part.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from envopt.core.values import Usage
from envopt.trajectory import reference
from envopt.trajectory.model import ToolCall, Trajectory, Turn
from envopt.trajectory.tokens import TokenCounter

Category = Literal["harness", "guide", "task", "tool_calls", "tool_results", "reasoning", "answer", "history"]
_FIXED = ("harness", "guide")


class Bill(NamedTuple):
    """One model call: its tokens, and what cached input, other input and output cost."""

    usage: Usage
    cached: float
    fresh: float
    output: float

    @property
    def cost(self) -> float:
        return self.cached + self.fresh + self.output


def reference_bill(usage: Usage) -> Bill:
    fresh = usage.input + usage.cache_write
    return Bill(
        usage, reference.CACHED * usage.cache_read, reference.NEW * fresh, reference.OUTPUT * usage.output
    )


@dataclass(slots=True)
class Piece:
    category: Category
    size: float
    """Counted tokens at first; once sent, as many as the provider saw."""
    call: ToolCall | None = None
    tokens: float = 0.0
    cost: float = 0.0
    """Written, or read afresh."""
    cached_tokens: float = 0.0
    cached_cost: float = 0.0

    @property
    def all_tokens(self) -> float:
        return self.tokens + self.cached_tokens

    @property
    def all_cost(self) -> float:
        return self.cost + self.cached_cost

    def charge(self, segment: "Segment", sign: int = 1) -> None:
        size = self.size * sign
        self.tokens += size * segment.tokens
        self.cost += size * segment.cost
        self.cached_tokens += size * segment.cached_tokens
        self.cached_cost += size * segment.cached_cost


@dataclass(slots=True)
class Segment:
    """A part of the context, and what each token of its size has been charged so far."""

    size: float = 0.0
    tokens: float = 0.0
    cost: float = 0.0
    cached_tokens: float = 0.0
    cached_cost: float = 0.0

    def add(self, bill: Bill, billed: float, cached: float) -> None:
        """Charge it for `billed` of a call's prompt tokens, of which `cached` came from the cache."""
        size, usage = self.size, bill.usage
        if not size:
            return
        self.tokens += (billed - cached) / size
        self.cost += (billed - cached) / size * bill.fresh / (usage.input + usage.cache_write or 1)
        self.cached_tokens += cached / size
        self.cached_cost += cached / size * bill.cached / (usage.cache_read or 1)


class Conversation:
    """Linear in the turns: a piece pays what its segment is charged between its entry and the end."""

    def __init__(
        self, trajectory: Trajectory, counter: TokenCounter, meter: Callable[[Turn], Bill] | None
    ) -> None:
        """Without a `meter`, calls are billed at reference cost."""
        self.bills: list[Bill] = []
        self.head: list[Piece] = []
        """The harness's prompt, guide and brief, which every call starts with."""
        self.body: list[Piece] = []
        self._trajectory, self._count, self._meter = trajectory, counter.count, meter
        self._unsent: list[Piece] = []
        self._harness, self._guide, self._past = Segment(), Segment(), Segment()
        self._known: list[tuple[Category, str]] = [
            ("guide", trajectory.guide.strip()),
            ("guide", trajectory.brief.strip()),
            ("task", trajectory.task.strip()),
        ]
        for turn in trajectory.turns:
            if turn.source == "agent":
                self._call(turn)
            elif meter or turn.source == "user" or turn.is_guide:
                self._unsent += self._message_pieces(turn)
        for piece in self.head:
            piece.charge(self._guide if piece.category == "guide" else self._harness)
        for piece in self.body:
            piece.charge(self._past)
        self.body += self._unsent

    @property
    def _sent(self) -> float:
        return self._harness.size + self._guide.size + self._past.size

    def _message_pieces(self, turn: Turn) -> Iterator[Piece]:
        """What is left around a known task, guide or brief is the harness's wrapping."""
        left = self._count(turn.message)
        rest: Category = "guide" if turn.is_guide else "task" if turn.source == "user" else "harness"
        for category, text in [(category, text) for category, text in self._known if text]:
            if text in turn.message and (category == "guide" or turn.source == "user"):
                self._known.remove((category, text))
                size = min(left, self._count(text))
                left -= size
                yield Piece(category, size)
                if category == "task" or self._trajectory.task:
                    rest = "harness"
        yield Piece(rest, left)

    def _call(self, turn: Turn) -> None:
        count = self._count
        # Text beside a tool call is thinking aloud; only a reply without one answers.
        said = Piece("reasoning" if turn.tool_calls else "answer", count(turn.message))
        written = [said, *(Piece("tool_calls", count(reference.call_text(c)), c) for c in turn.tool_calls)]
        thought = count(turn.reasoning)
        bill = self._meter(turn) if self._meter else self._reference_bill(written, thought)
        self.bills.append(bill)
        if bill.usage.prompt:
            if not self.head:
                self._open(bill.usage.prompt)
            self._read(bill)
        self._unsent += _write(bill, written, thought) if bill.usage.output else written
        self._unsent += [Piece("tool_results", count(call.result or ""), call) for call in turn.tool_calls]

    def _reference_bill(self, written: list[Piece], thought: int) -> Bill:
        listed = 0 if self.bills else self._count(self._trajectory.tool_list)
        context = round(self._sent) if self.bills else self._trajectory.harness_tokens + listed
        new = round(sum(piece.size for piece in self._unsent)) - listed
        output = reference.CALL_TOKENS + thought + round(sum(piece.size for piece in written))
        return reference_bill(Usage(cache_read=context, cache_write=new, output=output, reasoning=thought))

    def _open(self, prompt: int) -> None:
        """Logs seldom hold the whole harness prompt: it is what the first call read beyond the text there."""
        tools = self._trajectory.tool_definitions
        seen = sum(piece.size for piece in self._unsent)
        unseen = self._count(json.dumps(tools)) if tools and self._meter else max(1, prompt - seen)
        pieces = [Piece("harness", unseen), *self._unsent]
        scale = prompt / (seen + unseen)
        for piece in pieces:
            piece.size *= scale
        self.head = [piece for piece in pieces if piece.category in _FIXED]
        self._unsent = [piece for piece in pieces if piece.category not in _FIXED]
        for piece in self.head:
            (self._guide if piece.category == "guide" else self._harness).size += piece.size

    def _read(self, bill: Bill) -> None:
        """A cache holds the start of the context, so cached tokens fill the head first and new text last."""
        new = Segment(size=_resize(self._unsent, bill.usage.prompt - self._sent))
        scale = bill.usage.prompt / (self._sent + new.size)
        cached = float(bill.usage.cache_read)
        for segment in (self._harness, self._guide, self._past, new):
            covered = min(cached, segment.size * scale)
            segment.add(bill, segment.size * scale, covered)
            cached -= covered
        for piece in self._unsent:
            piece.charge(new)
            piece.charge(self._past, -1)
        self.body += self._unsent
        self._past.size += new.size
        self._unsent = []


def _resize(pieces: list[Piece], growth: float) -> float:
    """Give new pieces the size by which the prompt grew, and return their total.

    That corrects for the provider's own tokenizer, and for images. Reasoning, which some providers drop from
    the context, gets only the growth that nothing else explains. A prompt that grew by less than half the
    text was trimmed elsewhere, and then the counts stand.
    """
    hidden = [piece for piece in pieces if piece.category == "reasoning"]
    total = sum(piece.size for piece in pieces if piece.category != "reasoning")
    for piece in hidden:
        piece.size = max(0.0, min(piece.size, growth - total))
        total += piece.size
    if not total or growth < total / 2:
        return total
    for piece in pieces:
        piece.size *= growth / total
    return growth


def _write(bill: Bill, written: list[Piece], thought: int) -> list[Piece]:
    """Share out a call's output. Where the provider says how much was reasoning, that stands."""
    output = bill.usage.output
    if not any(piece.size for piece in written):
        written[-1].size = 1
    counted = sum(piece.size for piece in written)
    reasoning = min(output, bill.usage.reasoning or output * thought / (thought + counted))
    for piece in written:
        piece.size *= (output - reasoning) / counted
    pieces = [piece for piece in (Piece("reasoning", reasoning), *written) if piece.size]
    for piece in pieces:
        piece.tokens, piece.cost = piece.size, bill.output * piece.size / output
    return pieces
