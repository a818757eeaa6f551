"""PowerPoint decks: a passage a slide with its speaker notes; tables and the data of charts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pptx
from pptx.shapes.group import GroupShape

from envopt.compiler.content import Content
from envopt.compiler.readers.limits import check_office
from envopt.compiler.readers.outline import Outline
from envopt.core.tables import Grid


def read(path: Path) -> Content:
    check_office(path)
    outline = Outline()
    for number, slide in enumerate(pptx.Presentation(str(path)).slides, 1):
        location = f"slide {number}"
        title = slide.shapes.title
        outline.heading(
            1, (title.text.strip() if title is not None else "") or location.capitalize(), location
        )
        for shape in _shapes(slide.shapes):
            if shape.has_text_frame and shape != title:
                outline.paragraph(shape.text_frame.text.replace("\v", "\n"), location)
            elif getattr(shape, "has_table", False):
                outline.table(_table_grid(shape.table), location)
            elif getattr(shape, "has_chart", False):
                _add_chart(outline, shape.chart, location)
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes is not None and notes.text.strip():
            outline.paragraph(f"Notes: {notes.text}", location)
    return outline.finish()


def _shapes(shapes: Any) -> Iterator[Any]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        yield from _shapes(shape.shapes) if isinstance(shape, GroupShape) else [shape]


def _table_grid(table: Any) -> Grid:
    merged = [
        (top, left, top + cell.span_height - 1, left + cell.span_width - 1)
        for top, row in enumerate(table.rows)
        for left, cell in enumerate(row.cells)
        if cell.is_merge_origin
    ]
    return Grid("", [[cell.text for cell in row.cells] for row in table.rows], merged)


def _add_chart(outline: Outline, chart: Any, location: str) -> None:
    caption = chart.chart_title.text_frame.text if chart.has_title else ""
    try:
        for plot in chart.plots:
            series = list(plot.series)
            rows = [["category", *(each.name for each in series)]]
            for category, *values in zip(plot.categories, *(each.values for each in series), strict=False):
                rows.append([str(category), *("" if v is None else f"{v:.15g}" for v in values)])
            outline.table(Grid("", rows), location, caption)
    except (ValueError, NotImplementedError):
        outline.content.notes.append(f"a chart on {location} is of a kind that cannot be read")
