"""The costs in a user's logs that a change of habit or of workspace could cut, each with its fix."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal, NamedTuple

from envopt.analysis.breakdown import Carried, Part, Step, Sum, costliest
from envopt.analysis.charges import Bill, Conversation
from envopt.core.display import shorten
from envopt.trajectory.logs.reader import Logged
from envopt.trajectory.model import Turn
from envopt.trajectory.reference import CACHED

Kind = Literal[
    "cache_misses", "long_context", "start_up", "instructions", "large_results", "same_files", "searching",
    "repeated", "failed",
]  # fmt: skip

LONG_CONTEXT = 100_000
LARGE_RESULT = 2_000
LONG_INSTRUCTIONS = 2_000
START_UP = 25_000
"""The most that an agent CLI brings by itself."""
OFTEN = 3
_CACHE_LIFE = timedelta(minutes=5)
_SMALLEST_MISS = 2_048
"""Providers cache in blocks, so the end of a context is often read afresh."""
_SEARCHES = frozenset(["ls", "find", "fd", "tree", "grep", "rg", "git grep", "git ls-files"])
_SEARCH_TOOLS = frozenset(
    ["ls", "list", "list_directory", "glob", "grep", "grep_search", "search_file_content"]
)


class Advice(NamedTuple):
    title: str
    fix: str


ADVICE: dict[Kind, Advice] = {
    "cache_misses": Advice(
        "Context read again at full price, as the prompt cache had lost it",
        "After a break, start a new conversation instead of waking a long one. Keep one model and one set of "
        "tools for the length of a conversation.",
    ),
    "long_context": Advice(
        f"Context beyond {LONG_CONTEXT:,} tokens, carried into every call",
        "Start a new conversation for each task (/clear or /new), and compact a long one between steps.",
    ),
    "start_up": Advice(
        f"Start-up prompt beyond {START_UP:,} tokens, carried into every call",
        "Turn off the MCP servers, plugins and skills that this project does not use.",
    ),
    "instructions": Advice(
        f"Instruction files and hooks' text beyond {LONG_INSTRUCTIONS:,} tokens",
        "Shorten AGENTS.md, CLAUDE.md or GEMINI.md, and move what few tasks need into files that it names. "
        "`envopt optimize --trim-instructions` measures such cuts.",
    ),
    "large_results": Advice(
        f"Tool results beyond {LARGE_RESULT:,} tokens each",
        "Run `envopt init`: it tells the agent to print only what it needs, and gives it tools that do.",
    ),
    "same_files": Advice(
        f"Files read afresh, and not edited, in {OFTEN} or more conversations",
        "Put what the agent needs from them in your instruction file, or have a researcher do so: "
        "`envopt optimize WORKSPACE --logs LOGS --researcher AGENT`.",
    ),
    "searching": Advice(
        "Model calls that only list and search files",
        "Run `envopt init`: its brief hands the agent the likely files with the prompt.",
    ),
    "repeated": Advice(
        "Reads that gave a result which was already in context",
        "Tell the agent in your instruction file not to read a file again unless it has changed.",
    ),
    "failed": Advice(
        "Commands that failed",
        "Put the commands that work (to build, test and run) in your instruction file. "
        "A test that is meant to fail counts here too.",
    ),
}


class Avoidable(Part):
    """The most that its fix could save. Two kinds may count the same tokens."""

    kind: Kind
    title: str
    fix: str
    calls: int
    examples: tuple[Carried, ...]


class Audit:
    """Adds up conversations one at a time."""

    def __init__(self) -> None:
        self._sums: dict[Kind, dict[str, Sum]] = {kind: defaultdict(Sum) for kind in ADVICE}
        self._reads: dict[tuple[str | None, str], dict[object, Sum]] = defaultdict(lambda: defaultdict(Sum))
        """By project and file, then by session."""

    def add(
        self, logged: Logged, turns: Sequence[Turn], conversation: Conversation, steps: list[Step]
    ) -> None:
        calls = [pair for pair in zip(turns, conversation.bills, strict=True) if pair[1].usage.prompt]
        self._add_context(calls)
        self._add_head("instructions", "guide", LONG_INSTRUCTIONS, logged, conversation)
        if logged.opens_session:  # Any other may start with history, which would look like the harness's.
            self._add_head("start_up", "harness", START_UP, logged, conversation)
        self._add_results(logged, steps)
        searches = {id(step.call): step for step in steps if _only_searches(step)}
        for turn, bill in calls:
            if turn.tool_calls and all(id(call) in searches for call in turn.tool_calls):
                # The call that a search adds reads the whole context once more.
                action = searches[id(turn.tool_calls[0])].action
                name = next(iter(action.programs), turn.tool_calls[0].name)
                self._sums["searching"][name].add(
                    bill.usage.cache_read + bill.usage.output, bill.cached + bill.output
                )

    def _add_context(self, calls: list[tuple[Turn, Bill]]) -> None:
        for (earlier, sent), (turn, bill) in pairwise(calls):
            usage = bill.usage
            missed = sent.usage.prompt - usage.cache_read
            # A context that shrank was trimmed or compacted, and so is new text.
            if usage.prompt >= sent.usage.prompt and missed > _SMALLEST_MISS:
                premium = missed * bill.fresh / (usage.input + usage.cache_write) * (1 - CACHED)
                self._sums["cache_misses"][_cause_of_miss(earlier, turn)].add(missed, premium)
            if (beyond := usage.cache_read - LONG_CONTEXT) > 0:
                self._sums["long_context"][""].add(beyond, bill.cached * beyond / usage.cache_read)

    def _add_head(
        self, kind: Kind, category: str, allowed: int, logged: Logged, conversation: Conversation
    ) -> None:
        pieces = [piece for piece in conversation.head if piece.category == category]
        if (size := sum(piece.size for piece in pieces)) > allowed:
            tokens, cost = sum(piece.all_tokens for piece in pieces), sum(piece.all_cost for piece in pieces)
            beyond = 1 - allowed / size
            self._sums[kind][logged.project or ""].add(
                tokens * beyond, cost * beyond, len(conversation.bills)
            )

    def _add_results(self, logged: Logged, steps: list[Step]) -> None:
        edited = {file for step in steps if not step.action.reads for file in step.action.files}
        session = logged.trajectory.session_id or id(logged)
        for step in steps:
            label = shorten(step.action.label[:400], 200)
            if step.waste in ("failed", "repeated"):
                self._sums[step.waste][label].add(step.tokens, step.cost)
                continue
            tokens, cost = step.result.all_tokens, step.result.all_cost
            if step.result.size > LARGE_RESULT:
                beyond = 1 - LARGE_RESULT / step.result.size
                self._sums["large_results"][label].add(tokens * beyond, cost * beyond)
                tokens, cost = tokens * (1 - beyond), cost * (1 - beyond)
            for file in set(step.action.files) - edited if step.action.reads else ():
                files = len(step.action.files)
                self._reads[logged.project, file][session].add(tokens / files, cost / files)

    def files_read_often(self) -> dict[str, list[Sum]]:
        """For each such file, what each conversation spent on it."""
        found: dict[str, list[Sum]] = defaultdict(list)
        for (_, file), sessions in self._reads.items():
            if len(sessions) >= OFTEN:
                found[file] += sessions.values()
        return found

    def avoidable(self, total: float) -> tuple[Avoidable, ...]:
        """The largest first. `total` is the cost of everything."""
        same = {file: Sum.of(sessions) for file, sessions in self.files_read_often().items()}
        found = []
        for kind in ADVICE:
            sums = same if kind == "same_files" else self._sums[kind]
            whole = Sum.of(sums.values())
            if whole.cost > 0:
                examples = costliest({name: one for name, one in sums.items() if name}, 3, total)
                fields = dict(whole.part(total)) | ADVICE[kind]._asdict()
                found.append(Avoidable(kind=kind, calls=whole.calls, examples=examples, **fields))
        return tuple(sorted(found, key=lambda one: -one.cost))


def _only_searches(step: Step) -> bool:
    programs = step.action.programs
    return _SEARCHES.issuperset(programs) if programs else step.call.name.lower() in _SEARCH_TOOLS


def _cause_of_miss(earlier: Turn, turn: Turn) -> str:
    if earlier.model != turn.model:
        return "after a change of model"
    try:
        pause = datetime.fromisoformat(turn.timestamp or "") - datetime.fromisoformat(earlier.timestamp or "")
    except (ValueError, TypeError):
        pause = timedelta()
    return "after a pause of over 5 minutes" if pause > _CACHE_LIFE else "for no reason that the log shows"
