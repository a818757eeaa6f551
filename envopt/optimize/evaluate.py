"""`evaluate`: the target on every task, on the bare workspace or under one layer."""

from pathlib import Path
from typing import Unpack

from envopt.analysis.statistics import MAX_DROPPED, Comparison, summarize
from envopt.core.errors import BadInput
from envopt.core.flags import takes
from envopt.core.keywords import EvaluateKeywords
from envopt.core.values import Json
from envopt.optimize.flags import EvaluateFlags
from envopt.optimize.forecast import require_one_reply
from envopt.optimize.measure.control import Trial, run_trials
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.measure.test_usage import count_test_use
from envopt.optimize.options import ComparisonOptions
from envopt.optimize.pipeline import (
    Inputs,
    RolloutPipeline,
    common_fields,
    target_fields,
)
from envopt.optimize.researchers.edits import refreshed
from envopt.optimize.results import EvaluateResult, Outcome
from envopt.store.run import Listener
from envopt.tasks.splits import split_tasks


class EvaluateOptions(EvaluateFlags, ComparisonOptions):
    @property
    def compares(self) -> bool:
        return self.compare or self.control or self.fail_under_saving is not None


@takes(EvaluateOptions)
def evaluate(
    workspace: str | Path,
    tasks: str | Path,
    *,
    layer: str | Path | None = None,
    out: str | Path | None = None,
    progress: Listener | None = None,
    **options: Unpack[EvaluateKeywords],
) -> EvaluateResult:
    """Measure the target's cost and pass rate on the tasks, in the bare workspace or under a `layer`."""
    chosen = EvaluateOptions.parse(**options)
    if not layer and chosen.compares:
        raise BadInput("--compare, --control and --fail-under-saving need a --layer to compare")
    inputs = Inputs.read(workspace, tasks, layer, chosen)
    if chosen.split:
        named = tuple(task for task in inputs.tasks if task.split == chosen.split)
        if not (named and all(task.split for task in inputs.tasks)):
            named = getattr(split_tasks(inputs.tasks, chosen.seed), chosen.split)
        inputs = inputs.model_copy(update={"tasks": named})
    pipeline = Evaluate(inputs.model_dump(mode="json"))
    require_one_reply(chosen, pipeline.target)
    return pipeline.start(out, progress, outside=pipeline.workspace)


class Evaluate(RolloutPipeline[EvaluateResult]):
    name = "evaluate"
    options: EvaluateOptions

    def __init__(self, config: Json) -> None:
        self.options = EvaluateOptions.parse(**config["options"])
        super().__init__(config)

    async def measure(self, evaluator: Evaluator) -> EvaluateResult:
        options, layer = self.options, await refreshed(evaluator)
        trial = Trial(evaluator, self.inputs.tasks, [layer], "evaluate", "Evaluate", options.repeats)
        if options.split == "test":
            count_test_use(evaluator.runtime.run, trial.tasks)
        if options.compares:
            [[measured]] = await run_trials([trial], options)
            arm, comparison = measured.rollouts, measured.comparison
        else:
            [arm], comparison = await trial.measure([layer]), None
        summary, shown = summarize(arm), set(Outcome.model_fields)
        return EvaluateResult(
            **common_fields(evaluator),
            **target_fields(evaluator),
            layer_hash=layer,
            cost=summary.cost,
            pass_rate=summary.pass_rate,
            rollouts=tuple(Outcome(**rollout.model_dump(include=shown)) for rollout in arm),
            comparison=comparison,
            shortfall=_shortfall(comparison, options.fail_under_saving),
        )


def _shortfall(comparison: Comparison | None, least: float | None) -> str | None:
    if comparison is None or least is None:
        return None
    if comparison.saving is None or comparison.dropped_share > MAX_DROPPED:
        return "too many rollouts did not finish to measure a saving"
    if comparison.solves_nothing:
        return "the layer solves no task, so its saving does not count"
    if comparison.loses_answers or comparison.loses_answers_to_control:
        return "the layer lowers the pass rate, so its saving does not count"
    if comparison.unreliable:
        return f"no saving is measured: {comparison.unreliable}"
    if comparison.saving < least:
        return f"the layer saves {comparison.saving:.1%}, which is under {least:.1%}"
    if comparison.control_left_out or comparison.dropped_share_over_control > MAX_DROPPED:
        return "too little of the control was measured to tell a saving over the advice"
    if (saving := comparison.saving_over_control) is not None and saving < least:
        return f"the layer saves {saving:.1%} over the advice alone, which is under {least:.1%}"
    return None
