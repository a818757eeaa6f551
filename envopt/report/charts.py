"""Charts by matplotlib, as SVG that takes its colours and type from the page."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from envopt.core.display import plain, shorten
from envopt.core.values import CostUnit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# Stand-ins: `svg` swaps each for the page's variable of its name, which follows light and dark themes.
INK, MUTED, LINE, BEFORE, ACCENT, GOOD, BAD = (f"#01010{number}" for number in range(1, 8))
SERIES = (BEFORE, ACCENT, GOOD, BAD, INK)
_VARIABLES = {
    INK: "ink",
    MUTED: "muted",
    LINE: "line",
    BEFORE: "before",
    ACCENT: "accent",
    GOOD: "good",
    BAD: "bad",
}

_WIDE, _NARROW = 10, 3.7
"""In inches."""
_NARROW_NAME = 18

_STYLE = {
    "svg.fonttype": "none", "text.parse_math": False, "font.size": 9,
    "figure.facecolor": "none", "figure.edgecolor": "none", "axes.facecolor": "none",
    "text.color": INK, "axes.labelcolor": MUTED, "axes.edgecolor": LINE, "axes.axisbelow": True,
    "axes.spines.top": False, "axes.spines.right": False, "axes.spines.left": False,
    "axes.grid": True, "axes.grid.axis": "y", "grid.color": LINE, "legend.frameon": False,
    "axes.titlelocation": "left", "axes.titlesize": 10, "axes.titleweight": "bold", "axes.titlepad": 10,
    "xtick.color": MUTED, "ytick.color": MUTED, "xtick.major.size": 0, "ytick.major.size": 0,
}  # fmt: skip


def svg(draw: Callable[..., None], *, panels: int = 1, height: float = 3.0, narrow_height: float = 0) -> str:
    """Two drawings, of which the page shows the one that fits. In the narrow one, the panels are stacked.

    `draw` gets one set of axes for each panel. Users' text must pass through `label`.
    """
    wide = _drawing(draw, (1, panels), (_WIDE, height))
    narrow = _drawing(draw, (panels, 1), (_NARROW, narrow_height or 0.9 * height * panels))
    return f'<div class="when-wide">{wide}</div><div class="when-narrow">{narrow}</div>'


def _drawing(draw: Callable[..., None], grid: tuple[int, int], inches: tuple[float, float]) -> str:
    import matplotlib.style
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure

    output = io.StringIO()
    # The salt keeps the two drawings' ids apart: a hidden one's clip path would not work.
    style = _STYLE | {"svg.hashsalt": f"envopt {inches[0]}"}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text, in its own fonts.
        figure = Figure(figsize=inches, layout="constrained")
        draw(*figure.subplots(*grid, squeeze=False, gridspec_kw={"wspace": 0.08, "hspace": 0.08}).flat)
        # `savefig` would draw it twice.
        FigureCanvasSVG(figure).print_svg(output)  # type: ignore[no-untyped-call]
    text = output.getvalue()
    text = re.sub(r"<(metadata|style)\b.*?</\1>", "", text[text.index("<svg") :], flags=re.DOTALL)
    text = re.sub(r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"|(?<=>)\n *', "", text)
    return re.sub(r"(?<=: )#01010[1-7]", lambda colour: f"var(--{_VARIABLES[colour[0]]})", text)


def label(text: str, length: int = 40) -> str:
    return shorten(plain(text), length)


def cost_ticks(axis: "Axis", unit: CostUnit) -> None:
    from matplotlib.ticker import MaxNLocator

    sign = "$" if unit == "usd" else ""
    axis.set_major_locator(
        MaxNLocator(3 if axis is axis.axes.xaxis and _is_narrow(axis.axes) else 6, steps=[1, 2, 5, 10])
    )
    axis.set_major_formatter(lambda cost, _: f"{sign}{cost:,.0f}" if cost >= 100 else f"{sign}{cost:.3g}")
    if unit != "usd":
        axis.set_label_text(", in ".join(filter(None, (axis.get_label_text(), "units"))))


def percent_ticks(axis: "Axis") -> None:
    axis.set_major_formatter(lambda fraction, _: f"{round(fraction * 100, 1):zg}%")


def bars_chart(names: Sequence[str], series: Mapping[str, Sequence[float]], unit: CostUnit) -> str:
    """A bar for each name: in each series. Of several series, the first is the one to compare with."""

    def draw(axes: "Axes") -> None:
        thickness = 0.72 / len(series)
        for index, (title, values) in enumerate(series.items()):
            rows = [row + (index - (len(series) - 1) / 2) * thickness for row in range(len(names))]
            colour = SERIES[index % len(SERIES)] if len(series) > 1 else ACCENT
            axes.barh(rows, values, thickness * 0.9, color=colour, label=label(title))
        name_rows(axes, names)
        cost_ticks(axes.xaxis, unit)
        if len(series) > 1:
            axes.figure.legend(loc="outside lower left", ncols=1 if _is_narrow(axes) else 4)

    height = 0.8 + 0.18 * max(2, len(series)) * len(names)
    return svg(draw, height=height, narrow_height=height + 0.2 * len(series))


def name_rows(axes: "Axes", names: Sequence[str]) -> None:
    labels = [label(name, 60) for name in names]
    if _is_narrow(axes):
        labels = [textwrap.fill(name, _NARROW_NAME, max_lines=4, placeholder="…") for name in labels]
    axes.set_yticks(range(len(names)), labels, color=INK)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(False)
    axes.grid(axis="x")


def _is_narrow(axes: "Axes") -> bool:
    return bool(axes.figure.bbox.width / axes.figure.dpi < _WIDE)
