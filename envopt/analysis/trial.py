"""A field trial's result, from what each conversation cost in one person's work or a whole team's."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from envopt.core.errors import BadInput
from envopt.core.values import CostUnit, Value

Amount = Annotated[float, Field(ge=0, le=1e15)]
Count = Annotated[int, Field(ge=0)]
_SAVINGS_TO_PLAN_FOR = (0.3, 0.2, 0.1, 0.05)


class Spent(Value):
    """By one conversation, with its subagents."""

    usd: Amount | None
    """None if a model has no known price."""
    reference: Amount


class ArmFigures(Value):
    costs: tuple[Spent, ...]
    without_log: Count


class Figures(Value):
    """What a teammate hands over. It holds no text, name, path or time."""

    format: Literal[1] = 1
    source: str
    """A hash that tells one person's trial from another's, so that none is pooled twice."""
    layer: ArmFigures
    control: ArmFigures


class TrialArm(Value):
    conversations: int
    without_log: int
    """Drawn as well, but with no log to give their cost."""
    cost: float | None
    """The mean."""
    median_cost: float | None


class FieldTrial(Value):
    running: bool
    sources: int
    cost_unit: CostUnit
    layer: TrialArm
    control: TrialArm
    verdict: Literal["saves", "costs_more", "unproven"]
    saving: float | None
    interval: tuple[float, float] | None
    """95%, at every look. None until there are enough conversations to bound it."""
    more_conversations: int | None = None
    """About how many would prove a saving of `planned_saving`. None if that is settled, or ruled out."""
    planned_saving: float | None = None
    graded: Literal[False] = False


def read_figures(paths: Iterable[str | Path]) -> list[Figures]:
    """From files, and from the JSON files in folders."""
    found = []
    for path in (Path(path).expanduser() for path in paths):
        if not (files := sorted(path.glob("*.json")) if path.is_dir() else [path]):
            raise BadInput(f"--pool: {path} holds no JSON file")
        for file in files:
            try:
                found.append(Figures.model_validate_json(file.read_text("utf-8-sig")))
            except OSError as error:
                raise BadInput(f"--pool: cannot read {file} ({error.strerror})") from error
            except (ValidationError, UnicodeError) as error:
                raise BadInput(f"--pool: {file} is not from this version's `status --export`") from error
    return found


def judge(pool: Sequence[Figures], running: bool) -> FieldTrial:
    """Of several files from one source, the fullest counts; of equals, the first."""
    from envopt.analysis.sequential import conversations_needed, estimate, proves_saving

    fullest = sorted(pool, key=lambda one: -len(one.layer.costs) - len(one.control.costs))
    sources = list({one.source: one for one in reversed(fullest)}.values())
    arms = [[one.layer for one in sources], [one.control for one in sources]]
    is_priced = all(spent.usd is not None for arm in arms for part in arm for spent in part.costs)
    layer, control = (
        [(spent.usd or 0.0) if is_priced else spent.reference for part in arm for spent in part.costs]
        for arm in arms
    )
    saving, low, high = estimate(layer, control)
    trial = FieldTrial(
        running=running,
        sources=len(sources),
        cost_unit="usd" if is_priced else "reference",
        layer=_arm(layer, arms[0]),
        control=_arm(control, arms[1]),
        verdict="saves" if proves_saving(layer, control) else "costs_more" if high < 0 else "unproven",
        saving=saving,
        interval=None if low is None else (low, high),
    )
    if trial.verdict == "unproven":
        # The saving seen so far would widen the spread that the forecast goes by.
        costs = [cost / (1 - (saving or 0)) for cost in layer] + control
        for planned in (size for size in _SAVINGS_TO_PLAN_FOR if size < high):
            if (more := conversations_needed(costs, planned) - len(costs)) > 0:
                return trial.model_copy(update={"more_conversations": more, "planned_saving": planned})
    return trial


def _arm(costs: Sequence[float], parts: Iterable[ArmFigures]) -> TrialArm:
    return TrialArm(
        conversations=len(costs),
        without_log=sum(part.without_log for part in parts),
        cost=fmean(costs) if costs else None,
        median_cost=median(costs) if costs else None,
    )
