"""The field trial's part of `envopt status`."""

from envopt.analysis.trial import FieldTrial, TrialArm
from envopt.cli.output import table
from envopt.core.display import counted
from envopt.report.figures import money


def describe_trial(trial: FieldTrial) -> list[str]:
    def row(name: str, arm: TrialArm) -> list[object]:
        costs = (money(cost, trial.cost_unit) for cost in (arm.cost, arm.median_cost))
        return [name, f"{arm.conversations:,}", *costs, f"{arm.without_log:,}"]

    pooled = f", pooled from {trial.sources} sources" if trial.sources > 1 else ""
    rows = [row("layer", trial.layer), row("control (advice alone)", trial.control)]
    units = {"usd": "at API prices", "reference": "reference cost, since a model has no known price"}
    return [
        "",
        f"Field trial{', running' * trial.running}{pooled}: {_verdict(trial)}",
        *_outlook(trial),
        table(["arm", "conversations", "mean cost", "median", "log not found"], rows),
        f"Costs are {units[trial.cost_unit]}, with subagents. Answers were not graded.",
    ]


def _verdict(trial: FieldTrial) -> str:
    if trial.saving is None or trial.interval is None:
        return "the layer costs more." if trial.verdict == "costs_more" else "too few conversations to tell."
    low, high = trial.interval
    if trial.verdict == "costs_more":
        return f"the layer costs {-trial.saving:.0%} more (95% interval {-high:.0%} to {-low:.0%})."
    figure = f"{trial.saving:z.0%} (95% interval {low:z.0%} to {high:z.0%})"
    if trial.verdict == "saves":
        return f"the layer saves {figure}."
    why = ", but a few costly conversations in its arm outweigh that" if low > 0 else ""
    return f"no saving is proven. The estimate is {figure}{why}."


def _outlook(trial: FieldTrial) -> list[str]:
    if trial.more_conversations:
        more = counted(int(float(f"{trial.more_conversations:.2g}")), "more conversation")
        return [f"A saving of {trial.planned_saving:.0%} would take about {more} to prove."]
    if trial.verdict == "costs_more":
        return ["`envopt apply --undo` takes it out."]
    if trial.verdict == "saves" and trial.running:
        return ["`envopt init --no-trial` gives it to every conversation."]
    return []
