"""The data that a chart in a Word or PowerPoint file was last drawn from."""

import re
from typing import Any

from envopt.compiler.readers.office.package import attribute

_AXES = ("xVal", "yVal", "bubbleSize")


def chart_title(chart: Any) -> str:
    return "".join(text.text or "" for text in chart.iterfind("{*}chart/{*}title//{*}t"))


def chart_tables(chart: Any) -> list[list[list[str]]]:
    """The rows of each plot, with a header. Empty for a kind of chart that keeps its data otherwise."""
    since_1904 = attribute(chart.find("{*}date1904"), "val") in ("1", "true")
    tables = []
    for plot in chart.iterfind("{*}chart/{*}plotArea/*"):
        series = plot.findall("{*}ser")
        names = [each.findtext("{*}tx//{*}v") or f"series {at}" for at, each in enumerate(series, 1)]
        if plot.find("{*}ser/{*}yVal") is not None:
            width = 2 + (plot.find("{*}ser/{*}bubbleSize") is not None)
            rows = [["series", "x", "y", "size"][: width + 1]]
            for name, each in zip(names, series, strict=True):
                columns = [_points(each.find("{*}" + axis), since_1904) for axis in _AXES[:width]]
                rows += [[name, *row] for row in _rows(columns)]
        else:
            sources = [plot.find("{*}ser/{*}cat"), *(each.find("{*}val") for each in series)]
            rows = [["category", *names], *_rows([_points(source, since_1904) for source in sources])]
        tables += [rows] * (len(rows) > 1)
    return tables


def _rows(columns: list[dict[int, str]]) -> list[list[str]]:
    places = sorted({at for column in columns for at in column})
    return [[column.get(at, "") for column in columns] for at in places]


def _points(source: Any, since_1904: bool) -> dict[int, str]:
    if source is None:
        return {}
    code = source.findtext(".//{*}formatCode")
    inner, *outer = source.findall(".//{*}lvl") or [source]
    points = {at: _written(text, code, since_1904) for at, text in _texts(inner).items()}
    for level in map(_texts, outer):  # A group's label stands only at its first category.
        label = ""
        for at in sorted(points):
            label = level.get(at, label)
            points[at] = f"{label} {points[at]}".strip()
    return points


def _texts(parent: Any) -> dict[int, str]:
    return {int(point.get("idx")): point.findtext("{*}v") or "" for point in parent.iter("{*}pt")}


def _written(text: str, code: str | None, since_1904: bool) -> str:
    if code is None or not re.fullmatch(r"-?\d+\.?\d*([eE][-+]?\d+)?", text):
        return text
    from openpyxl.styles.numbers import is_date_format
    from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900, from_excel

    if is_date_format(code):
        epoch = CALENDAR_MAC_1904 if since_1904 else CALENDAR_WINDOWS_1900
        return str(from_excel(float(text), epoch)).removesuffix(" 00:00:00")
    return f"{float(text) * 100:.12g}%" if "%" in code else f"{float(text):.15g}"
