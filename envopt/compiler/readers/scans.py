"""Scanned pages and image files, as text that is marked as OCR."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from envopt.compiler.content import Content, Unreadable
from envopt.compiler.readers import ocr
from envopt.compiler.readers.outline import Outline

FILE_SECONDS = 150
"""No page is begun later, so that a long scan gives its first pages before its reader is stopped."""
_LEAST_PIXELS = 200 * 50
_DOTS_A_POINT = 300 / 72


@dataclass
class Scans:
    texts: dict[int, str] = field(default_factory=dict)
    """By page, counted from 1."""
    failures: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """The pages that were not read, by the reason."""

    def notes(self) -> list[str]:
        missing = [f"not read: {page_list(pages)}, scanned: {why}" for why, pages in self.failures.items()]
        return missing + [f"{page_list(self.texts)} {ocr.WARNING}"] * bool(self.texts)

    def write(self, outline: Outline, page: int) -> None:
        if page in self.texts:
            outline.end_passage()
            outline.paragraph(self.texts[page], f"page {page} (OCR)")


def read(path: Path) -> Content:
    """An image file. Only a TIFF has pages: the frames of other formats are animation."""
    with Image.open(path, formats=["PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP"]) as image:
        if image.width * image.height < _LEAST_PIXELS:
            raise Unreadable("an image too small to hold text")

        def frame(page: int) -> Image.Image:
            image.seek(page - 1)
            return ImageOps.exif_transpose(image)

        count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
        scans = _read_scans(range(1, count + 1), frame)
    if not scans.texts:
        raise Unreadable(f"an image: {next(iter(scans.failures))}")
    outline = Outline(Content(notes=scans.notes()))
    for page in scans.texts:
        scans.write(outline, page)
    return outline.finish()


def read_pdf_scans(data: bytes, sparse_pages: list[int]) -> Scans:
    """Those of a PDF's pages with little text that show a picture instead."""
    if not sparse_pages:
        return Scans()
    import pypdfium2

    with pypdfium2.PdfDocument(data) as document:

        def picture(number: int) -> Image.Image:
            page = document[number - 1]
            drawn: Image.Image = page.render(
                min(_DOTS_A_POINT, ocr.LONGEST_SIDE / max(page.get_size()))
            ).to_pil()
            return drawn

        return _read_scans([number for number in sparse_pages if _is_pictured(document[number - 1])], picture)


def _is_pictured(page: Any) -> bool:
    """A fifth of it is images, or it has no text and is drawn in many strokes, as outlined letters are."""
    from pypdfium2 import raw

    objects = list(page.get_objects())
    images = [each.get_bounds() for each in objects if each.type == raw.FPDF_PAGEOBJ_IMAGE]
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in images)
    is_nested = any(
        each.type == raw.FPDF_PAGEOBJ_IMAGE and each.level for each in objects
    )  # Its size is unknown.
    has_text = any(each.type == raw.FPDF_PAGEOBJ_TEXT for each in objects)
    return (
        covered > math.prod(page.get_size()) / 5
        or is_nested
        or (not has_text and (bool(images) or len(objects) > 5))
    )


def _read_scans(pages: Iterable[int], picture_of: Callable[[int], Image.Image]) -> Scans:
    scans, deadline = Scans(), time.monotonic() + FILE_SECONDS
    for page in pages:
        try:
            if not ocr.languages():
                raise ocr.Failed(ocr.NOT_INSTALLED)
            if time.monotonic() > deadline:
                raise ocr.Failed(f"OCR stops after {FILE_SECONDS} s a file")
            scans.texts[page] = ocr.read_picture(picture_of(page))
        except ocr.Failed as error:
            scans.failures[str(error)].append(page)
    return scans


def page_list(pages: Iterable[int]) -> str:
    """As in "pages 2, 5-9"."""
    numbers = sorted(pages)
    runs = (
        [page for _, page in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    )
    spans = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"page{'s' * (len(numbers) > 1)} {spans}"
