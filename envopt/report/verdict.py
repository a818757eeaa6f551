"""A comparison in words: what it saves, how sure that is, and what kind of figure it is."""

import shlex

from envopt.analysis.statistics import MAX_DROPPED, Comparison
from envopt.core.display import counted
from envopt.core.values import CostUnit
from envopt.report.figures import money, percent, percent_range
from envopt.report.results import OptimizeResult, Result

STOPS = {
    "steps": "all steps ran",
    "rolled_back": "it stopped at a rollback",
    "budget": "it stopped early, because the budget could not pay for another step",
}


def cost_name(agent: str, unit: CostUnit | None) -> str:
    if agent == "probe":
        return "estimated search cost"
    return "estimated reference cost" if unit == "reference" else "cost"


def pass_name(agent: str, verified: bool = True) -> str:
    if agent == "probe":
        return "evidence found"
    return "pass rate" if verified else "agreement with bare"


def describe_comparison(test: Comparison, agent: str, verified: bool = True) -> list[str]:
    if test.saving is None or test.interval is None:
        return ["No task finished in both arms, so no saving is proven."]
    lines = [
        f"{cost_name(agent, test.cost_unit).capitalize()} a task: "
        f"{money(test.baseline.cost, test.cost_unit)} bare, "
        f"{money(test.optimized.cost, test.cost_unit)} with the layer: {percent(abs(test.saving))} "
        f"{'less' if test.saving >= 0 else 'more'} "
        f"(95% interval of the saving: {percent_range(test.interval)}; "
        f"{counted(test.pairs, 'task')})."
    ]
    if test.pass_interval:
        low, high = (100 * bound for bound in test.pass_interval)
        loss = f" A loss of up to {-low:.0f} points cannot be ruled out." if low < 0 else ""
        lines.append(
            f"{pass_name(agent, verified).capitalize()}: {percent(test.baseline.pass_rate)} bare, "
            f"{percent(test.optimized.pass_rate)} with the layer "
            f"(change: {low:+.0f} to {high:+.0f} points).{loss}"
        )
    return [*lines, _claim(test, agent)]


def _claim(test: Comparison, agent: str) -> str:
    if test.dropped_share > MAX_DROPPED:
        return f"No saving is claimed: outages or the budget dropped {test.dropped_share:.0%} of the pairs."
    if not test.cheaper:
        dearer = test.interval is not None and test.interval[1] < 0
        return f"No saving is proven: {'the layer costs more' if dearer else 'the interval includes zero'}."
    if test.loses_answers:
        return "The layer is cheaper, but it loses answers: do not count that as a saving."
    if agent == "probe":
        return "This is the model-free probe's estimate. It proves no saving for a real agent."
    if test.cost_unit == "reference":
        return "The saving holds on these tasks, in estimated tokens."
    return "The saving is proven on these tasks, at the provider's own token counts."


def describe_spend(result: Result, agent: str) -> list[str]:
    lines = []
    if agent == "external":
        lines.append(
            "Tokens are estimated from transcripts. "
            "Budget and isolation were not enforced on the agent itself."
        )
    judge = f", {money(result.judge_usd, 'usd')} of it on the judge" if result.judge_usd else ""
    lines.append(f"The run spent {money(result.spent_usd, 'usd') if result.spent_usd else '$0'}{judge}.")
    if result.unsettled_usd:
        lines.append(f"Calls whose usage never came may add up to {money(result.unsettled_usd, 'usd')}.")
    if result.cut_replies:
        lines.append(f"--max-output-tokens cut {result.cut_replies} of the replies short.")
    return lines


def describe_optimize(result: OptimizeResult) -> list[str]:
    """The verdict first, then everything that qualifies it."""
    if result.kept_step:
        lines = [
            f"Kept the layer of step {result.kept_step}; {STOPS[result.stop_reason]}. "
            f"On the test split, {'with' if result.brief else 'without'} the brief:",
            *describe_comparison(result.test, result.target, result.verified),
        ]
    else:
        lines = [f"No layer was kept, so no saving is proven; {STOPS[result.stop_reason]}."]
    if result.synthetic:
        lines.append("The tasks are synthetic, made from the workspace. Your own may cost differently.")
    if not result.verified and result.target == "probe":
        lines.append("Accuracy is unverified: the probe is judged by `evidence`, which these tasks lack.")
    elif not result.verified:
        lines.append(
            "Accuracy is unverified: no task has a verifier, so answers were only compared with bare."
        )
    if result.researcher == "external" != result.target:
        lines.append("Budget and isolation were not enforced on the external researcher itself.")
    lines += describe_spend(result, result.target)
    if result.payback_tasks is not None:
        lines.append(f"It pays that back after {counted(result.payback_tasks, 'task')}.")
    if result.test_uses > 1:
        lines.append(
            f"This test split has been used {result.test_uses} times: the best of many runs overstates."
        )
    else:
        lines.append("This test split has been used once.")
    return lines


def next_commands(result: OptimizeResult) -> list[tuple[str, str]]:
    """What to type next, each with what it does."""
    run, workspace = shlex.quote(result.run), shlex.quote(result.workspace)
    commands = [(f"envopt report {run}", "see where the cost goes")]
    if result.stop_reason == "budget":
        commands.append((f"envopt resume {run} --budget USD", "go on with a larger budget"))
    elif result.test.dropped:
        commands.append((f"envopt resume {run}", "try the dropped test pairs again"))
    if result.kept_step:
        if result.target == "probe":
            commands.append(
                (f"envopt transfer {run} --to shell:PROVIDER/MODEL --budget 5", "measure a real agent")
            )
        hook = " --hook" if result.brief else ""
        commands.append((f"envopt apply {run} {workspace}{hook}", "use the layer as it was measured"))
    if result.patch:
        commands.append(
            (f"patch -p1 -d {workspace} < {shlex.quote(result.patch)}", "trim your instructions, as measured")
        )
    return commands
