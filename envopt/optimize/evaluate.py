"""`evaluate`: the target on every task, on the bare workspace or under one layer."""

from pathlib import Path
from typing import Any

from pydantic import Field

from envopt.agents.runtime import run_folder
from envopt.analysis.statistics import MAX_DROPPED, Comparison, compare, summarize
from envopt.core.concurrency import run_to_completion
from envopt.core.errors import BadInput
from envopt.optimize.bench import Bench
from envopt.optimize.edits import refreshed
from envopt.optimize.forecast import require_one_reply
from envopt.optimize.inputs import Inputs, change_options, new_run, open_bench, spending
from envopt.optimize.wear import count_test_use
from envopt.report.results import EvaluateResult, Outcome
from envopt.rollout.options import RolloutOptions
from envopt.store.run import Listener, Run
from envopt.tasks.splits import split_tasks
from envopt.tasks.task import Split


class EvaluateOptions(RolloutOptions):
    split: Split | None = None
    repeats: int = Field(1, ge=1)
    compare: bool = False
    fail_under_saving: float | None = Field(None, le=1)


def evaluate(
    workspace: str | Path,
    tasks: str | Path,
    *,
    layer: str | Path | None = None,
    out: str | Path | None = None,
    progress: Listener | None = None,
    **options: Any,
) -> EvaluateResult:
    """`options` are the fields of EvaluateOptions."""
    chosen = EvaluateOptions.parse(**options)
    if not layer and (chosen.compare or chosen.fail_under_saving is not None):
        raise BadInput("--compare and --fail-under-saving need a --layer to compare with the bare workspace")
    inputs = Inputs.read(workspace, tasks, layer, chosen)
    if chosen.split:
        named = tuple(task for task in inputs.tasks if task.split == chosen.split)
        if not (named and all(task.split for task in inputs.tasks)):
            named = getattr(split_tasks(inputs.tasks, chosen.seed), chosen.split)
        inputs = inputs.model_copy(update={"tasks": named})
    require_one_reply(chosen, chosen.check_target(inputs.tasks)[0])
    with new_run(run_folder(out, "evaluate", Path(inputs.workspace)), "evaluate", inputs, chosen) as run:
        return resume(run, progress)


def resume(run: Run, progress: Listener | None = None, **changes: Any) -> EvaluateResult:
    options = EvaluateOptions.parse(**run.config["options"] | changes)
    change_options(run, changes)

    async def measure() -> EvaluateResult:
        async with open_bench(run, options, progress) as bench:
            return await _evaluate(bench, options)

    result = run_to_completion(measure())
    run.put("run", "result", result.model_dump(mode="json"))
    run.emit("finished")
    return result


async def _evaluate(bench: Bench, options: EvaluateOptions) -> EvaluateResult:
    run, layer = bench.runtime.run, await refreshed(bench)
    if options.split == "test":
        count_test_use(run, Inputs(**run.config).tasks)
    both = options.compare or options.fail_under_saving is not None
    *bare, arm = await bench.measure(
        Inputs(**run.config).tasks,
        [None, layer] if both else [layer],
        "evaluate",
        title="Evaluate",
        repeats=options.repeats,
    )
    summary, comparison = summarize(arm), compare(bare[0], arm) if both else None
    return EvaluateResult(
        **spending(bench.runtime),
        brief=options.brief,
        target=str(bench.target),
        layer_hash=layer,
        estimated=bench.estimated,
        cost_unit="reference" if bench.estimated else "usd",
        cost=summary.cost,
        pass_rate=summary.pass_rate,
        rollouts=tuple(Outcome(**rollout.model_dump(include=set(Outcome.model_fields))) for rollout in arm),
        comparison=comparison,
        shortfall=_shortfall(comparison, options.fail_under_saving),
    )


def _shortfall(comparison: Comparison | None, least: float | None) -> str | None:
    if comparison is None or least is None:
        return None
    if comparison.saving is None or comparison.dropped_share > MAX_DROPPED:
        return "too many rollouts did not finish to measure a saving"
    if comparison.saving < least:
        return f"the layer saves {comparison.saving:.1%}, which is under {least:.1%}"
    if comparison.loses_answers:
        return "the layer lowers the pass rate, so its saving does not count"
    return None
