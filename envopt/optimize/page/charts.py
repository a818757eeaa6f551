"""The charts of steps, of tasks and of savings."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from envopt.analysis.intervals import Interval
from envopt.core.values import CostUnit
from envopt.optimize.page.model import StepReport, TaskReport
from envopt.report.charts import ACCENT, BAD, BEFORE, GOOD, MUTED, cost_ticks, name_rows, percent_ticks, svg

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DOTS = 2000


def steps_chart(steps: Sequence[StepReport], unit: CostUnit, titles: tuple[str, str]) -> str:
    """A line through what was kept. Rollbacks stand beside it as crosses, and discarded steps as a word."""

    def panel(axes: "Axes", values: Mapping[int, float | None], title: str) -> None:
        def marked(*decisions: str) -> tuple[list[int], list[float]]:
            chosen = {step.step: values[step.step] for step in steps if step.decision in decisions}
            known = {step: value for step, value in chosen.items() if value is not None}
            return list(known), list(known.values())

        axes.plot(*marked("baseline", "kept"), "o-", color=ACCENT, linewidth=2, label="kept")
        if marked("rolled_back")[0]:
            axes.plot(*marked("rolled_back"), "X", color=BAD, markersize=9, label="rolled back")
            axes.legend(loc="lower left", ncols=2)
        notes = {"baseline": "\nbare", "discarded": "\ndiscarded" if len(steps) < 8 else "\n×"}
        axes.set_xticks(list(values), [f"{step.step}{notes.get(step.decision, '')}" for step in steps])
        axes.set(title=title, xlim=(-0.4, max(values) + 0.4))

    def draw(cost: "Axes", rate: "Axes") -> None:
        panel(cost, {step.step: step.cost for step in steps}, titles[0])
        panel(rate, {step.step: step.pass_rate for step in steps}, titles[1])
        cost.set_ylim(0, 1.1 * max(step.cost or 0 for step in steps) or 1)
        rate.set_ylim(0, 1.05)
        cost_ticks(cost.yaxis, unit)
        percent_ticks(rate.yaxis)

    return svg(draw, panels=2)


def pairs_chart(tasks: Sequence[TaskReport], unit: CostUnit, arms: Sequence[str]) -> str:
    """Each task's cost in one arm against the other, and how the savings are spread."""

    def costs_of(chosen: Sequence[TaskReport]) -> list[tuple[float, float]]:
        return [(task.costs[0], task.costs[1] or 0) for task in chosen if task.costs[0] is not None]

    worse = costs_of([task for task in tasks if (task.passed[1] or 0) < (task.passed[0] or 0)])
    others = costs_of([task for task in tasks if (task.passed[1] or 0) >= (task.passed[0] or 0)])
    pairs = worse + others

    def draw(scatter: "Axes", spread: "Axes") -> None:
        for dots, marker, colour, name in (
            (others, "o", ACCENT, None),
            (worse, "X", BAD, "did worse with the layer"),
        ):
            if shown := dots[:: 1 + len(dots) // _MOST_DOTS]:
                before, after = zip(*shown, strict=True)
                scatter.plot(
                    before,
                    after,
                    marker,
                    color=colour,
                    alpha=0.75,
                    markersize=7,
                    markeredgewidth=0,
                    label=name,
                )
        top = 1.05 * max(map(max, pairs)) or 1
        scatter.plot([0, top], [0, top], "--", color=BEFORE, linewidth=1, label="same cost")
        scatter.set(xlim=(0, top), ylim=(0, top), xlabel=arms[0], ylabel=arms[1], title="Cost of each task")
        scatter.legend(loc="upper left")
        cost_ticks(scatter.xaxis, unit)
        cost_ticks(scatter.yaxis, unit)
        savings = [max(-1.0, 1 - after / before) for before, after in pairs if before]
        for side, colour in (([s for s in savings if s < 0], BAD), ([s for s in savings if s >= 0], ACCENT)):
            spread.hist(side, bins=20, range=(-1, 1), color=colour, rwidth=0.9)
        spread.set(title="Tasks by their saving", xlabel="Saving (-100%: twice as dear, or more)")
        spread.locator_params(axis="y", integer=True)
        spread.set_xticks([-1, -0.5, 0, 0.5, 1])
        percent_ticks(spread.xaxis)

    return svg(draw, panels=2, height=3.4)


def savings_chart(rows: Sequence[tuple[str, float, Interval]]) -> str:
    """A saving and its interval for each name, coloured where the interval excludes zero."""

    def draw(axes: "Axes") -> None:
        for row, (_, saving, (low, high)) in enumerate(rows):
            colour = GOOD if low > 0 else BAD if high < 0 else BEFORE
            axes.plot([low, high], [row, row], color=colour, linewidth=3, solid_capstyle="round")
            axes.plot([saving], [row], "o", color=colour, markersize=9)
        axes.axvline(0, color=MUTED, linewidth=1)
        axes.set_xlim(min(-0.2, *(min(saving, max(-1, low)) - 0.05 for _, saving, (low, _) in rows)), 1)
        name_rows(axes, [name for name, _, _ in rows])
        percent_ticks(axes.xaxis)

    return svg(draw, height=0.7 + 0.4 * len(rows), narrow_height=0.7 + 0.65 * len(rows))
