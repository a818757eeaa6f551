"""Writes into an RTF file what anydoc would run together: changes, hidden and raised text, symbols."""

import re

from envopt.compiler.readers.office.blocks import Prepared
from envopt.compiler.readers.office.marks import in_font, marked

_TOKEN = re.compile(
    r"(?P<text>(?:[^\\{}]|\\[\\{}~_]|\\'\w\w|\\u-?\d+ ?)+)|\\(?P<word>[a-z]+)(?P<number>-?\d*) ?|\\?.", re.S
)
_KINDS = {"deleted": "deleted", "revised": "inserted", "v": "hidden", "super": "raised", "sub": "lowered"}
_RESETS = {"plain": set(_KINDS.values()), "nosupersub": {"raised", "lowered"}}
_NO_TEXT = (
    "fonttbl",
    "stylesheet",
    "colortbl",
    "info",
    "pict",
    "fldinst",
    "objdata",
    "listtable",
    "listtext",
)
_FONT = re.compile(r"\\f(\d+)[^;{}]*?(?:\{[^{}]*\})? ?(Symbol|Wingdings(?: \d)?|Webdings)[;{]")
_SIDES = {"annotation": "comments", "header": "headers", "footer": "footers", "shp": "drawings"}


def prepare(data: bytes) -> Prepared:
    source = data.decode("latin-1")
    notes = [
        f"left out: its {name}" for word, name in _SIDES.items() if re.search(rf"\\{word}[lrf]?\b", source)
    ]
    if re.search(r"\\bin\d", source):
        return Prepared(data, [*notes, "tracked changes, hidden and raised text are not marked"])
    fonts = dict(_FONT.findall(source))
    groups: list[tuple[set[str], str, bool]] = []
    kinds: set[str] = set()
    font, is_text, parts = "", True, []
    for token in _TOKEN.finditer(source):
        written, word = token[0], token["word"]
        if written == "{":
            groups.append((kinds, font, is_text))
        elif written == "}" and groups:
            kinds, font, is_text = groups.pop()
        elif word in _KINDS:
            kinds = kinds - {_KINDS[word]} if token["number"] == "0" else kinds | {_KINDS[word]}
        elif word in ("f", *_RESETS):
            kinds = kinds - _RESETS.get(word, set())
            font = font if word == "nosupersub" else fonts.get(token["number"], "")
        elif word in _NO_TEXT:
            is_text = False
        elif token["text"] and is_text and (kinds or font) and written.strip("\r\n"):
            start, _, end = marked("\0", kinds).partition("\0")
            written = _escaped(start) + (_escaped(_signs(written, font)) if font else written) + _escaped(end)
        parts.append(written)
    return Prepared("".join(parts).encode("latin-1"), notes)


def _signs(written: str, font: str) -> str:
    text = re.sub(r"\\u(-?\d+) ?(\\'\w\w|.)?", lambda match: chr(int(match[1]) & 0xFFFF), written)
    text = re.sub(r"\\'(\w\w)", lambda match: chr(int(match[1], 16)), text)
    return in_font(re.sub(r"[\r\n\\]", "", text), font)


def _escaped(text: str) -> str:
    units = memoryview(text.encode("utf-16", "surrogatepass")).cast("h")[1:]
    return "{\\uc1" + "".join(f"\\u{unit}?" for unit in units) + "}" if text else ""
