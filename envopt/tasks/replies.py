"""Finds the value that a reply states. Prose is not interpreted: what is not plainly one value is unclear."""

import re
import unicodedata
from collections.abc import Iterator

LONGEST_VALUE = 2_000
"""Characters. A longer statement is prose."""
LONGEST_SENTENCE = 30
"""Words, of a sentence that may hold a value among words of the question."""

DOUBT = re.compile(
    r"\?|\b(?:or|maybe|perhaps|possibly|if|unless|actually|instead|correction|wait|guess\w*|sure|unsure"
    r"|cannot|can't|couldn't|could not|don't know|unable)\b",
    re.I,
)
QUALIFIER = re.compile(
    r"n't|\b(?:not|no|never|or|if|than|over|under|above|below|at (?:least|most)|up to|before|after|until"
    r"|between|except|part(?:ly|ially)|almost)\b|\d (?:to|and) \W?\d",
    re.I,
)
"""Words that change what a value beside them means, even where the question has them too."""

_GRAMMAR = re.compile(
    "an?|the|its?|they|them|we|our|there|that|this|is|are|was|were|has|have|had|did|be|been|of|in|on|at|by"
    "|for|to|with|answer|total",
    re.I,
)
_LABEL = re.compile(
    r"(?:^|(?<=[.!] ))[\W_]*?(?:(?:final|short|the|my) )*answer[_ \"]*(?::|$|is\b:?)", re.I | re.M
)
_FOOTER = re.compile(r"\n\W*(?:sources?:|let me know ).*", re.I)
_SECOND_THOUGHT = re.compile(r"\d|\b(?:also|too|as well|sorry|wrong|mistake|edit)\b", re.I)
_WRAPPED = re.compile(r"\[([^][]+)\]\(\w+:[^()]*\)|<(\w[^<> ]*[@/][^<> ]+)>|\$([-\d][^$ ]*)\$(?!\d)")
"""A link, or a number set as mathematics."""
_TAG = re.compile(r"<answer>(.*?)</answer>|\$*\\boxed\{([^{}]*)\}\$*", re.I | re.S)
_MARKUP = re.compile(
    r"```\w*|[`\u200b\r]|(?<=:)_+|(?<!\w)\*+|\*+(?!\w)|(?<!\w)_+(?=\w)|(?<=[^\W_])_+(?!\w)|\\(?=[$%#])"
)
_REMARK = re.compile(r"(?P<value>.+?) \((?P<remark>[^()]*)\)")
_OTHER_TOTAL = re.compile(r"\b(?:so|or|making) \W?\d|\bin (?:all|total)\b|^(?:each|per \w+,)", re.I)
_PLAIN_MARKS = str.maketrans("−‐‑–’‘“”\t", "----''\"\" ")


class Unclear(Exception):
    """The rules cannot tell whether the reply is right."""


def plain(text: str) -> str:
    """With one kind of dash, quote and space, and no Markdown emphasis."""
    text = re.sub(r"(?<=\d)(?=[²³¹⁰-⁹¼-¾])", "^", text)  # Or 10² would become 102.
    text = _WRAPPED.sub(r"\1\2\3", unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS))
    return re.sub(" +", " ", _MARKUP.sub("", text)).strip()


def statement(reply: str) -> str:
    """The paragraph after the last `Answer:`, or else the whole reply."""
    reply = _TAG.sub(lambda tag: f"\nAnswer: {tag[1] or tag[2] or ''}\n\n", reply[-10 * LONGEST_VALUE :])
    *before, stated = _LABEL.split(plain(reply))
    if before:
        stated, _, afterword = _FOOTER.sub("", stated.strip()).partition("\n\n")
        if DOUBT.search(afterword) or _SECOND_THOUGHT.search(afterword):
            raise Unclear
    if len(stated) > LONGEST_VALUE:
        raise Unclear
    return stated.strip()


def readings(stated: str, prompt: str) -> Iterator[str]:
    """The statement, and then less and less of it: without a remark, and without the question's own words."""
    stated = stated.removesuffix(".")
    yield stated
    if (parts := _REMARK.fullmatch(stated)) and _is_detail(parts["remark"], parts["value"]):
        stated = parts["value"]
        yield stated
    if "\n" not in stated and not QUALIFIER.search(stated):
        yield from _without_echo(stated.split(), prompt)


def is_echo(word: str, prompt: str) -> bool:
    """Whether it says nothing new: it is mere grammar, or the question has it in some form."""
    word = word.strip(",.:?!\"'").casefold()
    if _GRAMMAR.fullmatch(word):
        return True
    stem = re.sub(r"(?<=[^\W\d]{3})(?:e?s|ed|ing|e)$", "", word)
    return bool(re.search(rf"(?<!\w){re.escape(stem)}(?:e?s|ed|ing|er?)?(?!\w)", prompt, re.I))


def _is_detail(remark: str, value: str) -> bool:
    """Figures, a code, or a name beside a number. Not "Paid (Partly)", "(in thousands)" or "(or 36)"."""
    changes_value = DOUBT.search(remark) or re.fullmatch(
        r"[A-Z]{3}|[\W0s]*|(?:[Ii]n )?\w+(?:ions|ands)", remark
    )
    kinds = r"^[A-Z]|\d" if re.search(r"\d", value) else r"^[A-Z]{2}$|\d"
    return bool(re.search(kinds, remark)) and not (changes_value or _OTHER_TOTAL.search(remark))


def _without_echo(words: list[str], prompt: str) -> list[str]:
    """Longest first. It cuts no name in two, and no unit from its number: North East is not North."""
    new = [at for at, word in enumerate(words) if not is_echo(word, prompt)]
    if not new or len(words) > LONGEST_SENTENCE:
        return []

    def is_cut(kept: str, dropped: str) -> bool:
        is_plain = re.fullmatch(r"[a-z]+[,.]?|[A-Za-z]+:", dropped) and not kept[-1:].isdigit()
        return bool(is_plain or _GRAMMAR.fullmatch(dropped))

    starts = [0, *(at for at in range(1, new[0] + 1) if is_cut("", words[at - 1]))]
    ends = [len(words), *(at for at in range(new[-1] + 1, len(words)) if is_cut(words[at - 1], words[at]))]
    return sorted((" ".join(words[start:end]) for start in starts for end in ends), key=len, reverse=True)
