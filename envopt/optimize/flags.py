"""The options of `optimize`, `evaluate`, `transfer` and `tasks`."""

from typing import Annotated, Literal

from envopt.agents.flags import SettingsFlags, Texts
from envopt.core.choices import Split, Surface
from envopt.core.flags import Flag, absolute
from envopt.rollout.flags import Exclude, Include, RolloutFlags, Scope

Ablation = Literal["no-guide", "no-brief", "tools-only", "data-only"]
Control = Annotated[bool, Flag("Whether to measure the advice alone as well.", name="--control/--no-control")]
Repeats = Annotated[int, Flag("Of each task in each arm.", ge=1)]


def read_share(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return float(value.removesuffix("%")) / (100 if value.endswith("%") else 1)
    except ValueError:
        raise ValueError("write it as 0.2 or 20%") from None


class ComparisonFlags(RolloutFlags):
    control: Control = True
    max_pass_drop: Annotated[float, Flag("The loss that is allowed.", "POINTS", ge=0, le=100)] = 2


class OptimizeFlags(ComparisonFlags):
    researcher: Annotated[str, Flag("The agent that edits the layer.", "AGENT")] = "compiler"
    steps: Annotated[int, Flag("How many layers to try, each made from the last one kept.", ge=1)] = 3
    compile: Annotated[bool, Flag("Whether step 1 is the compiler's layer.")] = True
    from_layer: Annotated[
        str | None, Flag("Start from this layer, not the compiler's.", "LAYER", name="--from", read=absolute)
    ] = None
    candidates: Annotated[int, Flag("Researchers side by side in each step.", ge=1)] = 1
    step_budget: Annotated[float | None, Flag("For a step's researchers and their tries.", "USD", gt=0)] = (
        None
    )
    step_timeout: Annotated[float, Flag("For each researcher.", "SECONDS", gt=0)] = 7200
    gate: Annotated[Literal["default", "paper"], Flag("`paper` makes no allowance for noise.")] = "default"
    patience: Annotated[int, Flag("Rollbacks to go on after.", ge=0)] = 0
    repeats: Annotated[
        int | None, Flag("The most for a close call.  [default: 8 for a paid target, else 1]", ge=1)
    ] = None
    test_repeats: Annotated[int, Flag("Of each test task in each arm.", ge=1)] = 1
    logs: Annotated[Texts, Flag("Your agents' logs, to show the researcher.", "DIR", read=absolute)] = ()
    trim_instructions: Annotated[bool, Flag("Let the researcher shorten your instruction files.")] = False


class EvaluateFlags(ComparisonFlags):
    split: Annotated[Split | None, Flag("Only these tasks.")] = None
    repeats: Repeats = 1
    compare: Annotated[bool, Flag("Measure the bare workspace too, interleaved.")] = False
    fail_under_saving: Annotated[
        float | None, Flag("Compare, and exit 1 below this (0.2 or 20%).", "SHARE", read=read_share, le=1)
    ] = None
    control: Control = False


class TransferFlags(ComparisonFlags):
    to: Annotated[Texts, Flag("An agent to measure.", "AGENT", min_length=1)]
    ablate: Annotated[tuple[Ablation, ...], Flag("Also measure the layer with a part taken away.")] = ()
    surface: Annotated[tuple[Surface, ...], Flag("Also measure with only this tool, where possible.")] = ()
    repeats: Repeats = 1


class SynthFlags(SettingsFlags):
    count: Annotated[int, Flag("The most tasks to write.", ge=1)] = 48
    agent: Annotated[str | None, Flag("Who writes them. With none, they ask about tables.", "AGENT")] = None
    seed: Annotated[int, Flag("For the choice of questions and examples.")] = 0
    include: Include = ()
    exclude: Exclude = ()


class GitFlags(SettingsFlags):
    count: Annotated[int, Flag("The most fixes to take, latest first.", ge=1)] = 20
    max_lines: Annotated[int | None, Flag("Take only fixes that change this few lines of code.", ge=1)] = None
    show_tests: Annotated[bool, Flag("Give the agent each fix's tests, where messages say too little.")] = (
        False
    )
    check: Annotated[str | None, Flag("How to run a fix's tests; {files} is their paths.", "COMMAND")] = None
    timeout: Annotated[float, Flag("For each run of a fix's tests.", "SECONDS", gt=0)] = 300
    ref: Annotated[str, Flag("Take the fixes up to this commit.", "COMMIT")] = "HEAD"
    scope: Scope = ()
