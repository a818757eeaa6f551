"""Text as search words. The index and the queries are made by the same functions."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[^\W_{_UNSPACED}]+|\w(?<!_)"
"""Slow to compile, so that is left until a text needs it."""
_ASCII_WORD = re.compile("[a-z0-9]+")
_SEAM = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])")
_TOKEN = re.compile(r"[A-Za-z]{1,7}|\d{1,3}|[!-/:-@\[-`{-~]{1,2}|[^ ]")
_ENDINGS = (
    ("ization", "iz"), ("ication", "i"), ("llation", "l"), ("iveness", ""), ("ation", ""), ("ement", ""),
    ("ment", ""), ("ness", ""), ("iage", "i"), ("ating", ""), ("ated", ""), ("ate", ""), ("tion", "t"),
    ("ing", ""), ("ied", "i"), ("ed", ""), ("ly", ""),
)  # fmt: skip


@lru_cache(maxsize=1 << 17)
def stem(word: str) -> str:
    """One spelling for the forms of a lower-case English word, and for a number with leading zeros."""
    if word.isdigit():
        return word.lstrip("0") or "0"
    if len(word) < 4 or not word.isalpha():
        return word
    if word.endswith("s") and not word.endswith(("ss", "us", "is")):
        word = word[:-1]
    for ending, replacement in _ENDINGS:
        shortest = 3 if ending in ("ing", "ed", "ied") else 4
        if word.endswith(ending) and len(word) - len(ending) >= shortest:
            word = word[: -len(ending)] + replacement
            break
    if len(word) > 3 and word[-1] == "e":
        word = word[:-1]
    if len(word) > 3 and word[-1] == word[-2] and word[-1] not in "sfz":
        word = word[:-1]
    return word[:-1] + "i" if len(word) > 3 and word[-1] == "y" else word


def spellings(text: str) -> list[str]:
    """The words in lower case and without accents."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.findall(_WORD, bare.casefold())


def words(text: str) -> list[str]:
    return list(map(stem, spellings(text)))


def name_words(name: str) -> list[str]:
    """The words of a path or a header: `unitPrice2` gives unit, price and 2, and then itself."""
    parts = words(_SEAM.sub(" ", name))
    return parts + [word for word in words(name) if word not in parts]


def tokens(text: str) -> int:
    """A count of a model's tokens that errs on the high side, with no tokenizer."""
    return max(len(_TOKEN.findall(text)), len(text) // 4)


def clip(text: str, length: int) -> str:
    """On one line, and at most `length` characters."""
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1] + "…"
