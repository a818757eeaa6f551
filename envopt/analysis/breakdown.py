"""Where the money went: by category, and by the file, command and tool whose results were carried."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from envopt.analysis.calls import Action, action_of, has_failed, was_cut
from envopt.analysis.charges import Bill, Category, Conversation, Piece
from envopt.analysis.meter import Meter
from envopt.budget.prices import Prices
from envopt.core.display import counted, shorten
from envopt.core.errors import BadInput
from envopt.core.frames import frame_of
from envopt.core.values import Cost, CostUnit, Usage, Value, total_usage
from envopt.trajectory.model import ToolCall, Trajectory, Turn
from envopt.trajectory.tokens import TokenCounter

if TYPE_CHECKING:
    from pandas import DataFrame

CATEGORIES: dict[Category, str] = {
    "harness": "Harness prompt",
    "guide": "Guide and brief",
    "task": "Task",
    "tool_calls": "Tool calls",
    "tool_results": "Tool results",
    "reasoning": "Reasoning",
    "answer": "Answer",
    "history": "History re-read from cache",
}

WasteKind = Literal["repeated", "failed", "cut_off"]
WASTE: dict[WasteKind, str] = {
    "repeated": "Repeated reads",
    "failed": "Failed commands",
    "cut_off": "Cut-off dumps",
}

MOST_NAMED = 20
"""How many files, commands and tools a breakdown names."""


class Part(Value):
    tokens: int
    cost: float
    share: float
    """Of the whole cost."""


class Carried(Part):
    """Tool results, charged for the call that first read them and for every later call that carried them."""

    name: str
    calls: int


class Waste(Part):
    """Calls that were of little use: writing them, and carrying them and their results."""

    kind: WasteKind
    calls: int
    examples: tuple[Carried, ...]


class Shares(Value):
    """What a breakdown and a profile have in common."""

    cost: float
    """What the parts add up to: the dollars that are known, or reference cost if none is."""
    cost_unit: CostUnit
    counter: str
    model_calls: int
    tool_calls: int
    categories: dict[Category, Part]
    """They do not overlap, and add up to `cost` and to all tokens. The other lists cut across them."""
    files: tuple[Carried, ...]
    """A call that names several files, or runs several commands, is split evenly among them."""
    commands: tuple[Carried, ...]
    tools: tuple[Carried, ...]
    waste: tuple[Waste, ...]
    touchable: Part
    """Calls that search and read, with their results. A layer could make them cheaper; it is no forecast."""
    unpriced_models: tuple[str, ...] = ()
    """Their tokens are counted, and their money is not."""

    def to_frame(self, table: str = "categories") -> "DataFrame":
        """A row for each of the `categories`, `files`, `commands`, `tools` or kinds of `waste`."""
        if table == "categories":
            parts = frame_of(Part, self.categories.values())
            parts.insert(0, "name", list(self.categories))
            return parts
        if table not in ("files", "commands", "tools", "waste"):
            raise BadInput(f"there is no table {table!r}: use categories, files, commands, tools or waste")
        return frame_of(Waste if table == "waste" else Carried, getattr(self, table))


class Breakdown(Shares):
    usage: Usage
    trajectories: int


def break_down(
    trajectories: Iterable[Trajectory], counter: TokenCounter, prices: Prices | None = None
) -> Breakdown:
    """In dollars if there are prices and any call has the provider's usage; else in reference cost."""
    trajectories = list(trajectories)
    metered = any(call.usage for trajectory in trajectories for call in trajectory.calls())
    tally = Tally(counter, Meter(prices) if prices and metered else None)
    for trajectory in trajectories:
        tally.add(trajectory)
    return tally.breakdown()


def describe(breakdown: Breakdown, top: int = 5) -> str:
    """A short summary, for the researcher's prompt."""
    total = Cost(amount=breakdown.cost, unit=breakdown.cost_unit)
    unit = " (reference cost)" if total.unit == "reference" else ""
    parts = sorted(breakdown.categories.items(), key=lambda item: -item[1].cost)
    lines = [
        f"Cost {total}{unit}: {counted(breakdown.trajectories, 'session')}, "
        f"{counted(breakdown.model_calls, 'model call')}, {counted(breakdown.tool_calls, 'tool call')}.",
        "; ".join(f"{CATEGORIES[name]} {part.share:.0%}" for name, part in parts if part.tokens),
    ]
    lists = {"file": breakdown.files, "command": breakdown.commands, "tool": breakdown.tools}
    for title, rows in lists.items():
        if rows:
            named = (
                f"{shorten(row.name, 80)} {row.share:.0%} ({counted(row.calls, 'call')})"
                for row in rows[:top]
            )
            lines.append(f"Results, with the calls that carry them, by {title}: " + "; ".join(named))
    for waste in breakdown.waste:
        example = shorten(waste.examples[0].name, 100)
        lines.append(f"{WASTE[waste.kind]}: {waste.calls}, {waste.share:.0%} of cost; the dearest: {example}")
    return "\n".join(lines)


@dataclass(slots=True)
class Sum:
    tokens: float = 0.0
    cost: float = 0.0
    calls: int = 0

    def add(self, tokens: float, cost: float, calls: int = 1) -> None:
        self.tokens += tokens
        self.cost += cost
        self.calls += calls

    @classmethod
    def of(cls, sums: Iterable["Sum"]) -> "Sum":
        whole = cls()
        for one in sums:
            whole.add(one.tokens, one.cost, one.calls)
        return whole

    def part(self, total: float) -> Part:
        """`total` is the cost of everything."""
        cost = max(0.0, self.cost)
        return Part(tokens=round(self.tokens), cost=cost, share=cost / total if total else 0.0)


def costliest(sums: Mapping[str, Sum], count: int, total: float) -> tuple[Carried, ...]:
    ranked = sorted(sums.items(), key=lambda item: (-item[1].cost, -item[1].tokens, item[0]))
    return tuple(Carried(name=name, calls=one.calls, **dict(one.part(total))) for name, one in ranked[:count])


class Step(NamedTuple):
    """A tool call, with what it cost to write it and to carry it and its result."""

    call: ToolCall
    action: Action
    result: Piece
    tokens: float
    cost: float
    waste: WasteKind | None


Watcher = Callable[[Sequence[Turn], Conversation, list[Step]], None]
"""Is shown each conversation's model calls, its charges and its tool calls."""


class Tally:
    """Adds up trajectories one at a time and keeps none of them."""

    def __init__(self, counter: TokenCounter, meter: Meter | None) -> None:
        self._counter, self._meter = counter, meter
        self._cost = 0.0
        self._usage = Usage()
        self._trajectories = self._model_calls = 0
        self._categories = {category: Sum() for category in CATEGORIES}
        self._files: dict[str, Sum] = defaultdict(Sum)
        self._commands: dict[str, Sum] = defaultdict(Sum)
        self._tools: dict[str, Sum] = defaultdict(Sum)
        self._waste: dict[WasteKind, dict[str, Sum]] = {kind: defaultdict(Sum) for kind in WASTE}
        self._touchable = Sum()

    def add(self, trajectory: Trajectory, watcher: Watcher | None = None) -> list[Bill]:
        """Returns the bill of each model call, in the order of `trajectory.calls()`."""
        self._trajectories += 1
        return self._add_conversation(trajectory, watcher)

    def _add_conversation(self, trajectory: Trajectory, watcher: Watcher | None) -> list[Bill]:
        conversation = Conversation(trajectory, self._counter, self._meter.bill if self._meter else None)
        self._cost += sum(bill.cost for bill in conversation.bills)
        self._model_calls += sum(bool(bill.usage.prompt or bill.usage.output) for bill in conversation.bills)
        self._usage = total_usage([self._usage, *(bill.usage for bill in conversation.bills)])
        for piece in conversation.head:
            self._categories[piece.category].add(piece.all_tokens, piece.all_cost)
        steps = []
        writing: dict[int, Piece] = {}
        seen: set[tuple[str, str | None]] = set()
        for piece in conversation.body:
            self._categories[piece.category].add(piece.tokens, piece.cost)
            carried_as: Category = "guide" if piece.category == "guide" else "history"
            self._categories[carried_as].add(piece.cached_tokens, piece.cached_cost)
            if piece.category == "tool_calls":
                writing[id(piece.call)] = piece
            elif piece.call:
                steps.append(self._add_call(piece.call, piece, writing.pop(id(piece.call), None), seen))
        if watcher:
            watcher([turn for turn in trajectory.turns if turn.source == "agent"], conversation, steps)
        return conversation.bills + [
            bill for subagent in trajectory.subagents for bill in self._add_conversation(subagent, watcher)
        ]

    def _add_call(
        self, call: ToolCall, result: Piece, writing: Piece | None, seen: set[tuple[str, str | None]]
    ) -> Step:
        action = action_of(call)
        tokens, cost = result.all_tokens, result.all_cost
        self._tools[call.name].add(tokens, cost)
        for sums, names in ((self._files, action.files), (self._commands, action.programs)):
            for name in names:
                sums[name].add(tokens / len(names), cost / len(names))
        if writing:
            tokens, cost = tokens + writing.all_tokens, cost + writing.all_cost
        if action.reads:
            self._touchable.add(tokens, cost)
        kind: WasteKind | None = None
        if has_failed(call):
            kind = "failed"
        elif action.reads and call.result and (action.label, call.result) in seen:
            kind = "repeated"
        elif was_cut(call.result or ""):
            kind = "cut_off"
        seen.add((action.label, call.result))
        if kind:
            self._waste[kind][shorten(action.label[:400], 200)].add(tokens, cost)
        return Step(call, action, result, tokens, cost, kind)

    def breakdown(self) -> Breakdown:
        return Breakdown(
            cost=self._cost,
            cost_unit=self._meter.unit if self._meter else "reference",
            usage=self._usage,
            counter=self._counter.name,
            trajectories=self._trajectories,
            model_calls=self._model_calls,
            tool_calls=sum(tool.calls for tool in self._tools.values()),
            categories=self._rounded_categories(self._usage.prompt + self._usage.output),
            files=costliest(self._files, MOST_NAMED, self._cost),
            commands=costliest(self._commands, MOST_NAMED, self._cost),
            tools=costliest(self._tools, MOST_NAMED, self._cost),
            waste=tuple(self._wasted(kind) for kind, sums in self._waste.items() if sums),
            touchable=self._touchable.part(self._cost),
            unpriced_models=tuple(sorted(self._meter.unpriced)) if self._meter else (),
        )

    def _rounded_categories(self, tokens: int) -> dict[Category, Part]:
        """The largest category takes what rounding left over."""
        parts = {name: total.part(self._cost) for name, total in self._categories.items()}
        largest = max(parts, key=lambda name: parts[name].tokens)
        left = tokens - sum(part.tokens for part in parts.values())
        parts[largest] = Sum(parts[largest].tokens + left, parts[largest].cost).part(self._cost)
        return parts

    def _wasted(self, kind: WasteKind) -> Waste:
        whole, examples = Sum.of(self._waste[kind].values()), costliest(self._waste[kind], 3, self._cost)
        return Waste(kind=kind, calls=whole.calls, examples=examples, **dict(whole.part(self._cost)))
