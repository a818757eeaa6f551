"""Pictures of text, read by the `tesseract` program with the languages that are installed for it."""

import functools
import io
import os
import re
import shutil
import subprocess
from itertools import groupby, pairwise
from statistics import fmean
from typing import NamedTuple

from PIL import Image

NOT_INSTALLED = "OCR needs Tesseract, which is not installed"
WARNING = "read by OCR, so words and figures may be wrong"
PAGE_SECONDS = 45
MOST_LANGUAGES = 3
"""Each one slows reading. Where more are installed, English is read."""
LONGEST_SIDE = 4200
_LEAST_CONFIDENCE = 60
"""Of 100. Photos and pages that lie on their side come out below it."""


class Failed(Exception):
    """The message says why a picture was not read."""


class _Word(NamedTuple):
    line: tuple[str, ...]
    left: int
    right: int
    height: int
    confidence: float
    text: str


@functools.cache
def languages() -> str:
    """As Tesseract takes them, such as "deu+eng". Empty where there is no OCR."""
    try:
        listed = _tesseract("--list-langs").splitlines()[1:] if shutil.which("tesseract") else []
    except Failed:
        return ""
    names = [name for name in listed if name not in ("osd", "equ", "snum")]
    return "eng" if len(names) > MOST_LANGUAGES and "eng" in names else "+".join(names[:MOST_LANGUAGES])


def read_picture(picture: Image.Image) -> str:
    """Its lines, with ` | ` at wide gaps."""
    grey = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")).convert(
        "L"
    )
    grey.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    words = _words(grey)
    if not _is_legible(words) and (angle := _tilt(grey)):
        words = _words(grey.rotate(-angle, expand=True))
    if not _is_legible(words):
        raise Failed("OCR found no text that it could make out")
    return "\n".join(_line(list(line)) for _, line in groupby(words, lambda word: word.line))


def _words(picture: Image.Image) -> list[_Word]:
    # As one block of text: Tesseract's own search for columns tears the rows of tables apart.
    table = _tesseract(
        "stdin", "stdout", "-l", languages(), "--psm", "6", "-c", "tessedit_create_tsv=1", picture=picture
    )
    rows = (line.split("\t") for line in table.splitlines()[1:])
    return [
        _Word(tuple(row[2:5]), int(row[6]), int(row[6]) + int(row[8]), int(row[9]), float(row[10]), row[11])
        for row in rows
        if len(row) == 12 and row[11].strip()
    ]


def _is_legible(words: list[_Word]) -> bool:
    has_a_word = any(len(word.text) > 2 and word.confidence > 80 for word in words)
    return has_a_word and fmean(word.confidence for word in words) >= _LEAST_CONFIDENCE


def _tilt(picture: Image.Image) -> int:
    """By how many degrees clockwise it must be turned."""
    try:
        report = _tesseract("stdin", "stdout", "--psm", "0", picture=picture)
    except Failed:  # Too little text to tell.
        return 0
    return int(found[1]) if (found := re.search(r"Rotate: (\d+)", report)) else 0


def _line(words: list[_Word]) -> str:
    wide = 1.5 * max(word.height for word in words)
    joints = (" | " if word.left - before.right > wide else " " for before, word in pairwise(words))
    return words[0].text + "".join(joint + word.text for joint, word in zip(joints, words[1:], strict=True))


def _tesseract(*arguments: str, picture: Image.Image | None = None) -> str:
    """It gets only pixels from us. Given a file that is no picture, it would open the addresses in it."""
    pixels = io.BytesIO()
    if picture:
        picture.save(pixels, "PPM")
    try:
        return subprocess.run(
            ["tesseract", *arguments],
            input=pixels.getvalue(),
            capture_output=True,
            check=True,
            timeout=PAGE_SECONDS,
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # Files are already read side by side.
        ).stdout.decode(errors="replace")
    except subprocess.TimeoutExpired as error:
        raise Failed(f"OCR took more than {PAGE_SECONDS} s") from error
    except (OSError, subprocess.CalledProcessError) as error:
        raise Failed("Tesseract failed") from error
