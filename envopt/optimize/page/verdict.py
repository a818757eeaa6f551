"""A comparison in words: what it saves, how sure that is, and what kind of figure it is."""

import shlex
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from envopt.analysis.intervals import Interval
from envopt.analysis.statistics import MAX_DROPPED, Arm, Comparison
from envopt.core.advice import ADVICE
from envopt.core.display import counted
from envopt.core.examples import examples_folder
from envopt.core.values import CostUnit, Status
from envopt.optimize.results import EvaluateResult, OptimizeResult, Result, TransferResult
from envopt.report.document import Tone
from envopt.report.figures import UNITS, UNKNOWN, money, percent, percent_range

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
    """The saving over the advice comes first, since the advice is free."""
    if test.saving is None:
        return ["No task finished in both arms, so no saving is proven."]
    arms = {"bare": test.baseline, "with the advice alone": test.control, "with the layer": test.optimized}
    if agent == "probe":
        del arms["with the advice alone"]

    def each(figure: Callable[[Arm], str]) -> str:
        return ", ".join(f"{figure(arm)} {name}" for name, arm in arms.items() if arm)

    cost, unit = cost_name(agent, test.cost_unit).capitalize(), test.cost_unit
    lines = [f"{cost} a task, on {counted(test.pairs, 'task')}: {each(lambda arm: money(arm.cost, unit))}."]
    if test.control and agent != "probe":
        lines.append(_change("the advice alone", test.saving_over_control, test.interval_over_control))
    if not test.unreliable:
        bare = "the bare workspace" + ", where the probe is as frugal as with the advice" * (agent == "probe")
        lines.append(_change(bare, test.saving, test.interval))
    if test.pass_interval:
        low, high = (100 * bound for bound in test.pass_interval)
        loss = f" A loss of up to {-low:.0f} points cannot be ruled out." if low < 0 else ""
        lines.append(
            f"{pass_name(agent, verified).capitalize()}: {each(lambda arm: percent(arm.pass_rate))} "
            f"(change from bare: {low:+.0f} to {high:+.0f} points).{loss}"
        )
        if agent != "probe":
            lines.append(f"{cost} per solved task: {each(lambda arm: money(arm.cost_per_solved, unit))}.")
    if any(arm.unclear for arm in arms.values() if arm):
        lines.append(f"Unclear replies: {each(lambda arm: str(arm.unclear))}.")
    if test.dropped:
        lines.append(f"Outages or the budget dropped {counted(test.dropped, 'pair')} from these figures.")
    if test.control_left_out:
        lines.append(f"The control (the advice alone) was left out: {test.control_left_out}.")
    return [*lines, _claim(test, agent)]


def _change(against: str, saving: float | None, interval: Interval | None) -> str:
    if saving is None:
        return f"Against {against}: no task finished in both arms."
    return (
        f"Against {against}: {percent(abs(saving))} {'less' if saving >= 0 else 'more'} "
        f"(95% interval of the saving: {percent_range(interval)})."
    )


def _claim(test: Comparison, agent: str) -> str:
    if objection := _objection(test, agent):
        return objection
    if agent == "probe":
        return "This is the model-free probe's estimate. It proves no saving for a real agent."
    holds = "holds on these tasks, in estimated tokens"
    if test.cost_unit != "reference":
        holds = "is proven on these tasks, at the provider's own token counts"
    if test.proven_over_control:
        return f"The saving over the advice {holds}."
    if test.control:
        return f"{_against_advice(test)} Only the saving over the bare workspace {holds}."
    return f"The saving {holds}. That is against the bare workspace: the free advice may do as well."


def _objection(test: Comparison, agent: str) -> str | None:
    """Why nothing at all is claimed."""
    if test.dropped_share > MAX_DROPPED:
        return f"No saving is claimed: outages or the budget dropped {test.dropped_share:.0%} of the pairs."
    if test.solves_nothing:
        did = "the probe found no evidence" if agent == "probe" else "no task was solved"
        return f"No saving is proven: with the layer, {did}."
    if test.loses_answers:
        allowed = f"{100 * test.max_pass_drop:g} points"
        return f"No saving is proven: the layer loses answers, by more than the {allowed} allowed."
    if test.unreliable:
        return f"No percentage is given, and no saving is proven: {test.unreliable}."
    if not (test.cheaper or test.proven_over_control):
        dearer = test.interval is not None and test.interval[1] < 0
        return f"No saving is proven: {'the layer costs more' if dearer else 'the interval includes zero'}."
    return None


def _against_advice(test: Comparison) -> str:
    """Why a layer is not shown to beat the control."""
    if test.dropped_share_over_control > MAX_DROPPED:
        return "Outages dropped too much of the control to claim a saving over the advice."
    if test.loses_answers_to_control:
        return "The advice alone does better: the layer passes fewer tasks."
    if test.interval_over_control and test.interval_over_control[1] < 0:
        return "The advice alone does better: the layer costs more than that one free sentence."
    return "The advice alone does as well, as far as these tasks can tell: no saving over it is proven."


def headline(test: Comparison, agent: str) -> str:
    """The verdict in one line."""
    if test.saving is None or _objection(test, agent):
        loses = test.loses_answers and test.dropped_share <= MAX_DROPPED
        return f"No saving is proven{': the layer loses answers' if loses else ''}."
    if agent == "probe":
        return f"Estimated search cost fell by {test.saving:.0%}. A real agent has not been measured."
    cuts = f"The layer cuts {'estimated cost' if test.cost_unit == 'reference' else 'cost'} by"
    if test.proven_over_control:
        over_advice = f"{test.saving_over_control:.0%} a task against the advice alone"
        return f"{cuts} {over_advice}, and by {test.saving:.0%} against the bare workspace."
    if test.control:
        return f"{_against_advice(test)} {cuts} {test.saving:.0%} a task against the bare workspace."
    return f"{cuts} {test.saving:.0%} a task."


def short_claim(test: Comparison) -> str:
    """For a table's column `proven`."""
    if test.loses_answers or test.solves_nothing:
        return "loses answers" if test.loses_answers else "solves nothing"
    if test.proven_over_control:
        return "yes"
    return "over bare only" if test.proven else "no"


def saving_cells(test: Comparison) -> tuple[str, str]:
    """The savings over the advice and over bare, each with its interval."""

    def cell(saving: float | None, interval: Interval | None) -> str:
        return (
            UNKNOWN if saving is None or test.unreliable else f"{percent(saving)} ({percent_range(interval)})"
        )

    return cell(test.saving_over_control, test.interval_over_control), cell(test.saving, test.interval)


def describe_evaluate(result: EvaluateResult) -> list[str]:
    if result.comparison:
        lines = describe_comparison(result.comparison, result.target)
    else:
        cost, passes = cost_name(result.target, result.cost_unit), pass_name(result.target)
        lines = [
            f"Mean {cost}: {money(result.cost, result.cost_unit)}; {passes}: {percent(result.pass_rate)}."
        ]
    statuses = Counter(rollout.status for rollout in result.rollouts if not rollout.cut)
    causes: dict[Status, str] = {"budget": "The budget ran out", "error": "There were outages"}
    missing = [
        f"{cause}: {statuses[status]} of {counted(len(result.rollouts), 'rollout')} were not run to the end, "
        "and the figures leave them out. `envopt resume` runs them."
        for status, cause in causes.items()
        if statuses[status]
    ]
    return [*missing, *lines, *describe_spend(result, result.target)]


def describe_spend(result: Result, agent: str) -> list[str]:
    lines = [UNITS] if agent in ("probe", "external") else []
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
        lines.append(
            f"--max-output-tokens cut {result.cut_replies} of the replies short. "
            "A rollout that it cuts is left out, not failed: a higher limit would measure it."
        )
    lines += [
        f"Cache traffic of {model} was priced by default, which can distort costs and the saving. "
        f"Give all four rates: --price {model}=IN,OUT,CACHE_READ,CACHE_WRITE."
        for model in result.guessed_cache_rates
    ]
    if result.unclear_replies:
        lines.append(
            f"{result.unclear_replies} of the run's replies could not be read as one value, "
            "and did not pass. `--judge AGENT` decides unclear replies."
        )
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
    lines += _payback(result)
    if result.kept_step and result.target != "probe" and _advice_does_as_well(result.test):
        lines.append(f'The advice is free. Add it to your agent\'s instructions: "{ADVICE}"')
    if result.test_uses > 1:
        lines.append(
            f"This test split has been used {result.test_uses} times: the best of many runs overstates."
        )
    elif result.test_uses:
        lines.append("This test split has been used once.")
    else:
        lines.append("The test was not run, so nothing was spent on it.")
    return lines


def conclusions(result: OptimizeResult | EvaluateResult | TransferResult) -> list[str]:
    """The verdict in one line, and then all that belongs with it."""
    if isinstance(result, OptimizeResult):
        return [headline(result.test, result.target)] * bool(result.kept_step) + describe_optimize(result)
    if isinstance(result, EvaluateResult):
        first = [headline(result.comparison, result.target)] if result.comparison else []
        return [*first, *describe_evaluate(result)]
    full = [row for row in result.rows if row.variant == "full"]
    of_all, cheaper = f"of {counted(len(full), 'agent')}", sum(row.test.proven for row in full)
    said = [f"A saving is proven for {cheaper} {of_all}."]
    if any(row.test.control for row in full):
        beaten = sum(row.test.proven_over_control for row in full)
        said = [
            f"A saving is proven over the advice alone for {beaten} {of_all}, and over bare for {cheaper}."
        ]
    said += [f"{row.agent}: {' '.join(describe_comparison(row.test, row.agent))}" for row in full]
    external = any(row.agent == "external" for row in result.rows)
    estimated = any(row.estimated for row in result.rows)
    return said + describe_spend(result, "external" if external else "probe" * estimated)


def tone(test: Comparison | None) -> Tone:
    if test is None:
        return "plain"
    dearer = any(interval and interval[1] < 0 for interval in (test.interval, test.interval_over_control))
    if test.loses_answers or test.solves_nothing or (dearer and not test.unreliable):
        return "bad"
    return "good" if (test.proven_over_control if test.control else test.proven) else "unsure"


def _payback(result: OptimizeResult) -> list[str]:
    if result.payback_tasks_over_control is not None:
        tasks = counted(result.payback_tasks_over_control, "task")
        return [f"It pays that back after {tasks}, against the advice alone."]
    if result.payback_tasks is None or not result.test.proven or result.test.control:
        return []
    return [f"It pays that back after {counted(result.payback_tasks, 'task')}."]


def _advice_does_as_well(test: Comparison) -> bool:
    """As measured, and not just for want of tasks."""
    if test.saving_over_control is None or (test.control and test.control.pass_rate == 0):
        return False
    return test.saving_over_control <= 0 or test.loses_answers_to_control


def _worth_applying(result: OptimizeResult) -> bool:
    test = result.test
    if test.loses_answers or test.solves_nothing or test.saving is None or test.saving <= 0:
        return False
    return not (test.loses_answers_to_control or (test.saving_over_control or 0) < 0)


def next_commands(result: OptimizeResult) -> list[tuple[str, str]]:
    """What to type next, each with what it does."""
    run, workspace = shlex.quote(result.run), shlex.quote(result.workspace)
    commands = [(f"envopt report {run}", "see where the cost goes")]
    if result.stop_reason == "budget":
        commands.append((f"envopt resume {run} --budget USD", "go on with a larger budget"))
    elif result.test.dropped or result.test.dropped_share_over_control:
        commands.append((f"envopt resume {run}", "try the dropped test pairs again"))
    elif result.test.control_left_out:
        commands.append((f"envopt resume {run} --budget USD", "measure the advice alone too"))
    if result.kept_step and result.target == "probe":
        commands.append(
            (f"envopt transfer {run} --to shell:PROVIDER/MODEL --budget 5", "measure a real agent")
        )
    if Path(result.workspace).resolve().is_relative_to(examples_folder()):  # It is part of envopt itself.
        commands.append(("envopt optimize FOLDER --tasks FILE", "the same for a folder of your own"))
    elif result.kept_step and _worth_applying(result):
        hook = " --hook" if result.brief else ""
        commands.append((f"envopt apply {run} {workspace}{hook}", "use the layer as it was measured"))
    if result.patch and _worth_applying(result):
        commands.append(
            (f"patch -p1 -d {workspace} < {shlex.quote(result.patch)}", "trim your instructions, as measured")
        )
    return commands
