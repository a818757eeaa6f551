"""Finds a name, id or phrase in a sentence, and whatever else there looks like an answer of its kind."""

import re
import unicodedata

from envopt.tasks.mentions import MONTHS, Mention

_NAME = re.compile(r"(?<![\w#@.-])[A-ZÀ-Þ][\w'-]*(?: [A-ZÀ-Þ][\w'-]*)*")
_NOT_A_NAME = re.compile(
    rf"(?:the|an?|it|its|i|we|this|that|these|there|they|he|she|his|her|our|so|in|on|at|of|by|for|from|with|as"
    rf"|after|based|both|no|yes|not|or|and|but|however|therefore|thus|overall|here|note|answer|result|source"
    rf"|either|maybe|perhaps|let|mr|ms|mrs|dr|according|looking|using|checking|counting|actually|probably|likely|only|{'|'.join(MONTHS)})(?:'\w+)?",
    re.I,
)
_QUALIFIERS = ("New ", "North ", "South ", "East ", "West ")
_WORD = r"[^\W\d][\w-]*"
_ITEM = re.compile(rf"\b(?!and\b){_WORD}(?: (?!or\b|and\b){_WORD})?")
_ALTERNATIVES = re.compile(rf"({_WORD}),?(?: or (?:maybe |possibly |perhaps )?|/)({_WORD})")

Span = tuple[int, int]


def unaccented(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


def find_phrases(wanted: str, text: str) -> list[Mention]:
    """A mention of the wanted phrase reads as `wanted` itself, however it is spelled."""
    # A short code such as OR or IT is also a word, and West Virginia is not Virginia.
    flags = re.NOFLAG if wanted.isupper() and len(wanted) <= 2 else re.IGNORECASE
    found = [
        Mention(*match.span(), (wanted,))
        for match in re.finditer(_pattern(wanted), text, flags)
        if not (wanted.istitle() and text[: match.start()].endswith(_QUALIFIERS))
    ]
    others = [
        Mention(start, end, (text[start:end].casefold(),))
        for start, end in _look_alikes(wanted, text)
        if not any(mention.start < end and start < mention.end for mention in found)
    ]
    return sorted(found + others, key=lambda mention: mention.start)


def _pattern(wanted: str) -> str:
    """Punctuation between words is free, a leading article optional, and "Ito, Ava" is Ava Ito."""
    words = re.findall(r"[^\W_]+[+#]*|&", re.sub(r"^(?:the|an?) ", "", wanted, flags=re.I))
    spelled = ["(?:&|and)" if word in ("&", "and") else re.escape(word) for word in words]
    forms = [r"[\W_]{0,3}".join(spelled)]
    if not words or re.fullmatch(r"[\d.]+", wanted):
        forms = [re.escape(wanted)]
    elif len(words) == 2 and wanted.istitle():
        forms += [f"{spelled[1]}, {spelled[0]}", rf"{spelled[0]} [A-Z]\.? {spelled[1]}"]
    return rf"(?<!\w)(?<!\w[-.@])(?:{'|'.join(forms)})(?![\w+]|[-.@]\w)"


def _look_alikes(wanted: str, text: str) -> list[Span]:
    if "@" in wanted:
        return [match.span() for match in re.finditer(r"[\w.+-]+@[\w.-]*\w", text)]
    if " " not in wanted and (wanted.isupper() or re.search(r"\d", wanted)):
        letter = "[A-Z]" if wanted.isupper() else "[A-Za-z]"
        shape = re.sub(r"\d+", r"\\d+", re.sub("[A-Za-z]", letter, re.escape(wanted.lstrip("#"))))
        return [match.span() for match in re.finditer(rf"#?(?<![\w-]){shape}(?![\w-]|\.\w)", text)]
    spans = []
    for name in _NAME.finditer(text) if wanted[:1].isupper() else ():
        words = [word for word in name[0].split() if not _NOT_A_NAME.fullmatch(word)]
        if len(words) >= min(len(wanted.split()), 2) and not text.startswith(":", name.end()):
            spans.append((text.index(words[0], name.start()), name.end()))
    return spans or _list_items(text)


def _list_items(text: str) -> list[Span]:
    """Plain words show that they are candidates only by standing alone, in a list, or around "or"."""
    if re.fullmatch(r"\W*x(?:(?:[,/] ?|,? and )x)*[^\w:]*", _ITEM.sub("x", text)):
        return [item.span() for item in _ITEM.finditer(text) if not _NOT_A_NAME.fullmatch(item[0].split()[0])]
    return [pair.span(side) for pair in _ALTERNATIVES.finditer(text) for side in (1, 2)]
