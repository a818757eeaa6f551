"""What a researcher is shown: its batch's costs and transcripts. No verdict, answer key or other split."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from envopt.analysis.breakdown import break_down, describe
from envopt.analysis.charges import Conversation
from envopt.analysis.meter import Meter
from envopt.core.display import counted, shorten
from envopt.core.files import write_atomically
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.researchers.base import Assignment
from envopt.optimize.results import Step
from envopt.report.figures import money
from envopt.store.blobs import Blobs
from envopt.store.records import Rollout
from envopt.trajectory.model import ToolCall, Trajectory
from envopt.trajectory.reference import CACHED, NEW, OUTPUT
from envopt.workspace.layer import stored_config
from envopt.workspace.manifest import read_manifest

FILES_NAMED = 3


class Billed:
    """A rollout with the cost of each of its parts."""

    def __init__(self, evaluator: Evaluator, rollout: Rollout, trajectory: Trajectory) -> None:
        self.rollout, self.trajectory, self.counter = rollout, trajectory, evaluator.runtime.counter
        meter = Meter(evaluator.runtime.gateway.prices).bill if rollout.cost_unit == "usd" else None
        self.conversation = Conversation(trajectory, self.counter, meter)
        self.turns = [turn for turn in trajectory.turns if turn.source == "agent"]

    def money(self, amount: float) -> str:
        return money(amount, self.rollout.cost_unit)

    def carried(self) -> dict[str, tuple[float, float]]:
        """The tokens of what every call starts with, and what they cost over all calls."""
        harness, own = (
            [piece for piece in self.conversation.head if piece.category == category]
            for category in ("harness", "guide")
        )
        guide, brief = map(self.counter.count, (self.trajectory.guide, self.trajectory.brief))
        rate = sum(piece.all_cost for piece in own) / (guide + brief or 1)
        return {
            "The harness's own prompt": (sum(p.size for p in harness), sum(p.all_cost for p in harness)),
            "The guide": (guide, guide * rate),
            "The brief": (brief, brief * rate),
        }

    def transcript(self) -> str:
        parts = [f"# Task ({self.money(self.rollout.cost)} in all)\n{self.trajectory.task}"]
        if self.trajectory.brief:
            tokens, cost = self.carried()["The brief"]
            parts.append(f"# Brief ({tokens} tokens, {self.money(cost)})\n{self.trajectory.brief}")
        results = {id(p.call): p for p in self.conversation.body if p.category == "tool_results"}
        for number, (turn, bill) in enumerate(zip(self.turns, self.conversation.bills, strict=True), 1):
            costs = f"{self.money(bill.cost)}, of which {self.money(bill.output)} for what it wrote"
            parts.append(f"# Model call {number} ({costs})\n{turn.message}".rstrip())
            for call in turn.tool_calls:
                result = results[id(call)]
                size = f"{result.size:.0f} tokens, which cost later calls {self.money(result.all_cost)}"
                parts += [f"## {call.name}\n{_command(call)}", f"## Result ({size})\n{call.result or ''}"]
        for subagent in self.trajectory.subagents:
            calls = (call for turn in subagent.calls() for call in turn.tool_calls)
            parts += [f"# A subagent's {one.name}\n{_command(one)}\n## Result\n{one.result}" for one in calls]
        return "\n\n".join(parts) + "\n"

    def outline(self) -> str:
        """A line for each model call."""
        return "".join(
            f"\n  {self.money(bill.cost)}: "
            + (shorten("; ".join(map(_command, turn.tool_calls)), 160) or "(the answer)")
            for turn, bill in zip(self.turns, self.conversation.bills, strict=True)
        )


def write_briefing(evaluator: Evaluator, assignment: Assignment, folder: Path) -> None:
    runs = write_transcripts(evaluator, assignment.rollouts, folder / "tasks")
    runtime = evaluator.runtime
    breakdown = break_down((run.trajectory for run in runs), runtime.counter, runtime.gateway.prices)
    tasks = [
        f"- {run.rollout.task}: {run.money(run.rollout.cost)}, "
        f"{len(run.trajectory.calls())} model calls. {shorten(run.rollout.prompt, 200)}"
        for run in sorted(runs, key=lambda run: -run.rollout.cost)
    ]
    sections = {
        "What a task pays for, on average": _prices(runs) if runs else "No task was finished.",
        "Where the cost went": describe(breakdown),
        "Tasks, costliest first": "\n".join(tasks),
        "The guide": next((run.trajectory.guide for run in runs), "") or "None.",
        "The layer's files": changed_files(runtime.run.blobs, None, assignment.layer) or "None.",
        "Earlier steps": "\n".join(map(_history_line, assignment.history)) or "None.",
    }
    write_atomically(
        folder / "summary.md", "\n".join(f"# {name}\n{text}\n" for name, text in sections.items())
    )
    write_cheapest(evaluator, {"tasks": assignment.rollouts}, folder)


def changed_files(blobs: Blobs, old: str | None, new: str | None, *, derived: bool = True) -> str:
    """Those that differ between two layers. A folder with many is named once."""
    before, after = (read_manifest(blobs, layer) if layer else {} for layer in (old, new))
    changed = {path for path in {*before, *after} if before.get(path) != after.get(path)}
    if not derived and new:
        changed -= stored_config(blobs, after).derived_among(changed)
    by_folder: dict[str, list[str]] = {}
    for path in sorted(changed):
        by_folder.setdefault("/".join(path.split("/")[:2]), []).append(path)
    return ", ".join(
        ", ".join(paths) if len(paths) <= FILES_NAMED else f"{folder}/ ({len(paths)} files)"
        for folder, paths in by_folder.items()
    )


def write_cheapest(evaluator: Evaluator, tries: dict[str, Sequence[Rollout]], folder: Path) -> None:
    """Each task's cheapest finished run, call by call. `tries` is keyed by the transcripts' folder."""
    finished = [(one, place) for place, own in tries.items() for one in own if one.status == "done"]
    cheapest = {one.task: (one, place) for one, place in sorted(finished, key=lambda found: -found[0].cost)}
    lines = [
        f"- {run.rollout.task}, {run.money(run.rollout.cost)}, in {place}/{run.outline()}\n"
        for rollout, place in sorted(cheapest.values(), key=lambda found: found[0].cost)
        for run in _billed(evaluator, [rollout])
    ]
    write_atomically(folder / "cheapest.md", "".join(lines).encode(errors="replace"))


def write_transcripts(evaluator: Evaluator, rollouts: Sequence[Rollout], folder: Path) -> list[Billed]:
    """A file a task."""
    runs = _billed(evaluator, rollouts)
    for run in runs:
        name = re.sub(r"[^\w.-]", "_", run.rollout.task)[:100]
        write_atomically(folder / f"{name}.md", run.transcript().encode(errors="replace"))
    return runs


def _billed(evaluator: Evaluator, rollouts: Sequence[Rollout]) -> list[Billed]:
    return [
        Billed(evaluator, rollout, trajectory)
        for rollout in rollouts
        if rollout.counts and (trajectory := evaluator.trajectory(rollout))
    ]


def _prices(runs: Sequence[Billed]) -> str:
    say, carried = runs[0].money, [run.carried() for run in runs]
    calls = fmean(len(run.turns) for run in runs)
    lines = [f"- In all: {say(fmean(run.rollout.cost for run in runs))}, in {calls:.1f} model calls."]
    for name in carried[0]:
        tokens, cost = map(fmean, zip(*(own[name] for own in carried), strict=True))
        lines.append(f"- {name}: {counted(round(tokens), 'token')}, which cost {say(cost)} over all calls.")
    if later := [bill.cached + bill.output for run in runs for bill in run.conversation.bills[1:]]:
        lines.append(f"- One more model call: {say(fmean(later))}, before any output of its command is read.")
    if runs[0].rollout.cost_unit == "reference":
        lines.append(
            f"- A token costs {NEW:g} when first read, {CACHED:g} when read again, {OUTPUT:g} to write."
        )
    return "\n".join(lines)


def _command(call: ToolCall) -> str:
    return str(call.arguments.get("command") or json.dumps(call.arguments, ensure_ascii=False))


def _history_line(step: Step) -> str:
    """The gate's reason ends with figures of the validation split, which are left out."""
    why = step.reason if step.cost is None else f"on unseen tasks, {step.reason.partition(' (')[0]}"
    findings = "".join(f"\n  Audit: {finding}" for finding in step.findings)
    outcome = step.decision.replace("_", " ")
    return f"- Step {step.step}, {outcome} ({why}): {shorten(step.notes, 3000)}{findings}"
