"""What a prompt points at: quotations, addresses, ids, names, and words that no tool uses."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from snowballstemmer.english_stemmer import EnglishStemmer

COMMON = frozenset(
    """a about above after again ago all already also always am an and another any anyone anything are as ask
    assign at back be because been before being below between book both but by call can cancel change check
    could day did didn do does doesn doing don done down during each earliest either else end ever every few
    find first for free from get give go got had half has hasn have haven having he her here him his hour how
    i if in into is isn it its just know last latest least less let like ll longer look make many may me might
    mine minute month more most move much must my need new next no none not now of off oldest on once one only
    or other otherwise our out over own past please put re recent remove same say see send sent set she should
    since so some someone still such take tell than thank that the their them then there these they think this
    those through time to today tomorrow too two under until up us ve very want was we week were what when
    where whether which while who whoever whom whose why will with without would year yes yesterday
    yet you your monday tuesday wednesday thursday friday saturday sunday january february march april june
    july august september october november december""".split()  # noqa: SIM905
)

_QUOTED = re.compile(r"""(?<!\w)(?:'(.{3,120}?)'|"(.{3,120}?)"|“(.{3,120}?)”|‘(.{3,120}?)’)(?!\w)""")
ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)*")
_ID = re.compile(r"(?<![\w:.-])(?:[A-Za-z]+[-_#]?\d[\w-]*|#\d+|\d{3,}(?![\d:.,-]\d))")
_NAME = re.compile(r"[^\W\d_a-z][^\W\d_]+(?: [^\W\d_a-z][^\W\d_]+)+")


class Mention(NamedTuple):
    text: str
    kind: str
    """address, id, quotation, name or word: from the surest to the least sure."""


@lru_cache(maxsize=None)
def stem(word: str) -> str:
    return str(EnglishStemmer().stemWord(word.lower()))


def stems(text: str) -> set[str]:
    """Of the words that say something, also inside snake_case and camelCase."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))
    return {stem(word) for word in words if len(word) > 2 and not _is_common(word.lower())}


def _is_common(word: str) -> bool:
    return word in COMMON or (word.endswith("s") and word[:-1] in COMMON)


def unquoted(prompt: str) -> str:
    return _QUOTED.sub(" ; ", prompt)


def mentions(prompt: str, vocabulary: set[str]) -> list[Mention]:
    """`vocabulary` holds the stems that the tools use, which name kinds of things and not things."""
    found = [Mention(text.rstrip("."), "address") for text in ADDRESS.findall(prompt)]
    prompt = ADDRESS.sub(" ; ", prompt)
    found += [Mention(text.lstrip("#"), "id") for text in _ID.findall(prompt)]
    found += [Mention("".join(groups).rstrip(".,"), "quotation") for groups in _QUOTED.findall(prompt)]
    prompt = _ID.sub(" ; ", unquoted(prompt))
    for run in _NAME.findall(prompt):
        words = run.split()
        while words and not stems(words[0]) - vocabulary:
            del words[0]
        if len(words) > 1:
            found.append(Mention(" ".join(words), "name"))
            prompt = prompt.replace(found[-1].text, " ; ")
    found += [
        Mention(word, "word") for word in re.findall(r"[^\W\d_]{3,}", prompt) if stems(word) - vocabulary
    ]
    return list(dict.fromkeys(found))


def holds(text: str, mention: str) -> bool:
    """As a whole word, in any case."""
    return re.search(rf"(?<![^\W_]){re.escape(mention)}(?![^\W_])", text, re.IGNORECASE) is not None
