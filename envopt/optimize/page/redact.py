"""A report with only its figures and the agents' names, for sharing."""

from collections.abc import Sequence

from envopt.analysis.breakdown import Breakdown, Carried
from envopt.optimize.page.model import LayerReport, StepReport
from envopt.report.content import Aliases


def redact(report: LayerReport, alias: Aliases) -> LayerReport:
    steps = [
        StepReport(step=s.step, decision=s.decision, cost=s.cost, pass_rate=s.pass_rate) for s in report.steps
    ]
    tasks = [
        task.model_copy(update={"task": alias("task", task.task), "prompt": ""}) for task in report.tasks
    ]
    arms = [
        arm.model_copy(update={"breakdown": arm.breakdown and _breakdown(arm.breakdown, alias)})
        for arm in report.arms
    ]
    # The other commands name the user's folders.
    commands = [entry for entry in report.commands if entry[1] == "measure a real agent"]
    changes = {"steps": tuple(steps), "tasks": tuple(tasks), "arms": tuple(arms), "commands": tuple(commands)}
    return report.model_copy(update={"redacted": True} | changes)


def _breakdown(breakdown: Breakdown, alias: Aliases) -> Breakdown:
    def renamed(kind: str, rows: Sequence[Carried]) -> tuple[Carried, ...]:
        return tuple(row.model_copy(update={"name": alias(kind, row.name)}) for row in rows)

    return breakdown.model_copy(
        update={
            "files": renamed("file", breakdown.files),
            "commands": renamed("command", breakdown.commands),
            "tools": renamed("tool", breakdown.tools),
            "waste": tuple(waste.model_copy(update={"examples": ()}) for waste in breakdown.waste),
        }
    )
