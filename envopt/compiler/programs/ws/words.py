"""Text as search words. The index and the queries are made by the same functions."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from importlib import import_module
from typing import Any

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[^\W_{_UNSPACED}]+|\w(?<!_)"
"""Slow to compile, so that is left until a text needs it."""
_MAY_BE_UNSPACED = re.compile("[^\0-\u052f\u2000-\u206f]")
_ASCII_WORD = re.compile("[a-z0-9]+")
_SEAM = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])")
_TOKEN = re.compile(r"[A-Za-z]{1,7}|\d{1,3}|[!-/:-@\[-`{-~]{1,2}|[^ ]")

ENGLISH = "english"


@lru_cache(maxsize=None)
def _stemmer(language: str) -> Any:
    return getattr(import_module(f"snowballstemmer.{language}_stemmer"), f"{language.title()}Stemmer")


@lru_cache(maxsize=1 << 18)
def stem(word: str, language: str = ENGLISH) -> str:
    """One spelling for the forms of a lower-case word, by Snowball, and for a number with leading zeros."""
    if word.isdigit():
        return word.lstrip("0") or "0"
    if not 3 < len(word) < 40 or not word.isalpha():
        return word
    return _bare(_stemmer(language)().stemWord(word)) or word


def _bare(text: str) -> str:
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def spellings(text: str) -> list[str]:
    """The words in lower case and without accents."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    bare = _bare(text).casefold()
    return re.findall(_WORD if _MAY_BE_UNSPACED.search(bare) else r"[^\W_]+", bare)


def words(text: str) -> list[str]:
    return list(map(stem, spellings(text)))


def other_stems(text: str, language: str, starts: set[str] | None = None) -> dict[str, list[str]]:
    """Each word's stems in another language than English: as it is written, and as typed without accents.

    With `starts`, only of the words whose first three letters are among them.
    """
    written = re.findall(r"[^\W\d_]{4,}", unicodedata.normalize("NFC", _SEAM.sub(" ", text)).lower())
    bare = {word: _bare(word).casefold() for word in written}
    wanted = [word for word in bare if starts is None or bare[word][:3] in starts]
    return {bare[word]: [stem(word, language), stem(bare[word], language)] for word in wanted}


def indexed(text: str, language: str, is_name: bool = False) -> str:
    """The English stems in their order, and then what the text's own language adds."""
    stems = name_words(text) if is_name else words(text)
    if language != ENGLISH:
        stems += sorted({one for both in other_stems(text, language).values() for one in both} - {*stems})
    return " ".join(stems)


def name_spellings(name: str) -> list[str]:
    """The words of a path or a header: `unitPrice2` gives unit, price and 2, and then itself."""
    parts = spellings(_SEAM.sub(" ", name))
    known = set(parts)
    return parts + [word for word in spellings(name) if word not in known]


def name_words(name: str) -> list[str]:
    return list(map(stem, name_spellings(name)))


def tokens(text: str) -> int:
    """A count of a model's tokens that errs on the high side, with no tokenizer."""
    return max(len(_TOKEN.findall(text)), len(text) // 4)


def clip(text: str, length: int) -> str:
    """On one line, and at most `length` characters."""
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1] + "…"
