"""Charts by matplotlib, as SVG that takes its colours and type from the page."""

import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from envopt.analysis.intervals import Interval
from envopt.core.display import plain, shorten
from envopt.core.values import CostUnit
from envopt.report.model import StepReport, TaskReport

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# Stand-ins: `svg` swaps each for the page's variable of its name, which follows light and dark themes.
INK, MUTED, LINE, BEFORE, ACCENT, GOOD, BAD = (f"#01010{number}" for number in range(1, 8))
_VARIABLES = {
    INK: "ink",
    MUTED: "muted",
    LINE: "line",
    BEFORE: "before",
    ACCENT: "accent",
    GOOD: "good",
    BAD: "bad",
}

_STYLE = {
    "svg.fonttype": "none", "svg.hashsalt": "envopt", "text.parse_math": False, "font.size": 9,
    "text.color": INK, "axes.labelcolor": MUTED, "axes.edgecolor": LINE, "axes.axisbelow": True,
    "axes.spines.top": False, "axes.spines.right": False, "axes.spines.left": False,
    "axes.grid": True, "axes.grid.axis": "y", "grid.color": LINE, "legend.frameon": False,
    "axes.titlelocation": "left", "axes.titlesize": 10, "axes.titleweight": "bold", "axes.titlepad": 10,
    "xtick.color": MUTED, "ytick.color": MUTED, "xtick.major.size": 0, "ytick.major.size": 0,
}  # fmt: skip
_MOST_DOTS = 2000


def svg(draw: Callable[..., None], *, panels: int = 1, height: float = 3.0) -> str:
    """`draw` gets one set of axes for each panel. Users' text must pass through `label`."""
    import matplotlib.style
    from matplotlib.figure import Figure

    output = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text, in its own fonts.
        figure = Figure(figsize=(10, height), layout="constrained")
        draw(*figure.subplots(1, panels, squeeze=False, gridspec_kw={"wspace": 0.08})[0])
        figure.savefig(output, format="svg", transparent=True)
    text = output.getvalue()
    text = re.sub(r"<(metadata|style)\b.*?</\1>", "", text[text.index("<svg") :], flags=re.DOTALL)
    text = re.sub(r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"|(?<=>)\n *', "", text)
    return re.sub(r"(?<=: )#01010[1-7]", lambda colour: f"var(--{_VARIABLES[colour[0]]})", text)


def label(text: str, length: int = 40) -> str:
    return shorten(plain(text), length)


def cost_ticks(axis: "Axis", unit: CostUnit) -> None:
    from matplotlib.ticker import MaxNLocator

    sign = "$" if unit == "usd" else ""
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda cost, _: f"{sign}{cost:,.0f}" if cost >= 100 else f"{sign}{cost:.3g}")


def percent_ticks(axis: "Axis") -> None:
    axis.set_major_formatter(lambda fraction, _: f"{round(fraction * 100, 1):zg}%")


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


def bars_chart(names: Sequence[str], series: Mapping[str, Sequence[float]], unit: CostUnit) -> str:
    """A bar for each name: one series, or one for before and one for after."""

    def draw(axes: "Axes") -> None:
        thickness = 0.72 / len(series)
        for index, (title, values) in enumerate(series.items()):
            rows = [row + (index - (len(series) - 1) / 2) * thickness for row in range(len(names))]
            colour = ACCENT if index == len(series) - 1 else BEFORE
            axes.barh(rows, values, thickness * 0.9, color=colour, label=label(title))
        _name_rows(axes, names)
        cost_ticks(axes.xaxis, unit)
        if len(series) > 1:
            axes.legend(loc="lower right")

    return svg(draw, height=0.7 + 0.36 * len(names))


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
        _name_rows(axes, [name for name, _, _ in rows])
        percent_ticks(axes.xaxis)

    return svg(draw, height=0.7 + 0.4 * len(rows))


def _name_rows(axes: "Axes", names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [label(name, 60) for name in names], color=INK)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(False)
    axes.grid(axis="x")
