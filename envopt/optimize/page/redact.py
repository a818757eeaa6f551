"""A report with only its figures and the agents' names, for sharing."""

from envopt.optimize.page.model import LayerReport, StepReport
from envopt.report.content import Aliases
from envopt.report.costs import redact_breakdown


def redact(report: LayerReport, alias: Aliases) -> LayerReport:
    steps = [
        StepReport(step=s.step, decision=s.decision, cost=s.cost, pass_rate=s.pass_rate) for s in report.steps
    ]
    tasks = [
        task.model_copy(update={"task": alias("task", task.task), "prompt": ""}) for task in report.tasks
    ]
    arms = [
        arm.model_copy(update={"breakdown": arm.breakdown and redact_breakdown(arm.breakdown, alias)})
        for arm in report.arms
    ]
    # The other commands name the user's folders.
    commands = [entry for entry in report.commands if entry[1] == "measure a real agent"]
    changes = {"steps": tuple(steps), "tasks": tuple(tasks), "arms": tuple(arms), "commands": tuple(commands)}
    return report.model_copy(update={"redacted": True} | changes)
