"""What a researcher is shown: its batch's costs and transcripts. No verdict, answer key or other split."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from envopt.analysis.breakdown import break_down, describe
from envopt.core.display import shorten
from envopt.core.files import write_atomically
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.researchers.base import Assignment
from envopt.optimize.results import Step
from envopt.report.figures import money
from envopt.store.records import Rollout
from envopt.trajectory.model import Trajectory

OUTCOMES = {"kept": "kept", "discarded": "discarded", "rolled_back": "rolled back on unseen tasks"}


def write_briefing(evaluator: Evaluator, assignment: Assignment, folder: Path) -> None:
    trajectories = write_transcripts(evaluator, assignment.rollouts, folder / "tasks")
    breakdown = break_down(trajectories.values(), evaluator.runtime.counter, evaluator.runtime.gateway.prices)
    tasks = [
        f"- {rollout.task}: {money(rollout.cost, rollout.cost_unit)}, "
        f"{len(trajectories[rollout.task].calls())} model calls. {shorten(rollout.prompt, 200)}"
        for rollout in sorted(assignment.rollouts, key=lambda rollout: -rollout.cost)
        if rollout.task in trajectories
    ]
    sections = {
        "Where the cost went": describe(breakdown),
        "Tasks, costliest first": "\n".join(tasks),
        "Earlier steps": "\n".join(map(_history_line, assignment.history)) or "None.",
    }
    write_atomically(
        folder / "summary.md", "\n".join(f"# {name}\n{text}\n" for name, text in sections.items())
    )


def write_transcripts(
    evaluator: Evaluator, rollouts: Sequence[Rollout], folder: Path
) -> dict[str, Trajectory]:
    """A file a task. Returns their trajectories, by task."""
    trajectories = {
        r.task: trajectory for r in rollouts if r.counts and (trajectory := evaluator.trajectory(r))
    }
    for task, trajectory in trajectories.items():
        name = re.sub(r"[^\w.-]", "_", task)[:100]
        write_atomically(folder / f"{name}.md", _transcript(trajectory).encode(errors="replace"))
    return trajectories


def _transcript(trajectory: Trajectory) -> str:
    parts = [f"# Task\n{trajectory.task}"]
    if trajectory.brief:
        parts.append(f"# Brief\n{trajectory.brief}")
    for turn in trajectory.calls():
        if turn.message:
            parts.append(f"# {'Said' if turn.tool_calls else 'Answer'}\n{turn.message}")
        for call in turn.tool_calls:
            command = call.arguments.get("command") or json.dumps(call.arguments, ensure_ascii=False)
            parts += [f"# Call: {call.name}\n{command}", f"# Result\n{call.result or ''}"]
    return "\n\n".join(parts) + "\n"


def _history_line(step: Step) -> str:
    """The gate's reason holds figures of the validation split, so it is left out."""
    why = f" ({step.reason})" if step.cost is None else ""
    findings = "".join(f"\n  Audit: {finding}" for finding in step.findings)
    return f"- Step {step.step}, {OUTCOMES[step.decision]}{why}: {shorten(step.notes, 3000)}{findings}"
