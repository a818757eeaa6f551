"""Picks out the one value that a reply gives as its answer, from among all that it mentions."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from envopt.tasks.mentions import MONTHS, Mention

Finder = Callable[[str], list[Mention]]

READ_CHARACTERS = 6_000

_LABEL = re.compile(r"(?:^|(?<=[.!] ))[\W_]*(?:\w+ )?answer[*_ ]*(?::|=|$)(?:\*\*(?= |$))?\s*", re.I | re.M)
_TAG = re.compile(r"<answer>(.*?)</answer>|\\boxed\{([^{}]*)\}", re.I | re.S)
_ABBREVIATIONS = (
    "Mr", "Ms", "Mrs", "Dr", "Prof", "Rep", "Sen", "Gov", "Gen", "Rev", "St", "Mt", "No", "vs",
    "pprox", "Sept", *(month[:3].title() for month in MONTHS),
)  # fmt: skip
_SENTENCE_END = re.compile(
    "\n|;|(?<=[.!?])(?<!\\b[A-Z]\\.)" + "".join(f"(?<!{word}\\.)" for word in _ABBREVIATIONS) + r" (?![a-z])"
)
_BULLET = re.compile(r"^[ >]*(?:[-*•+] +|\d{1,2}[.)] +(?=\S))", re.M)
_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_SUBORDINATE = re.compile(
    r" [—–-] |—|, (?:which|with|when|where|up|down|i\.e)\b|\b(?:because|ahead of|followed by|versus|vs"
    r"|compared (?:to|with)|while|whereas|based on|according to|including|excluding"
    r"|made up of|of which|namely|(?:up|down) from)\b"
)
WORKING = re.compile(
    r"\W*(?:let me|I(?:'ve| have| first)? (?:check|look|search|read|open|scan|ran|quer|review))", re.I
)
_FOOTNOTE = re.compile(r"\(.*\)\.?$|\W*(?:sources?|notes?|see)\b", re.I)
_CONCLUSION = re.compile(
    r"^\W*(?:so|therefore|thus|hence|in total|total|overall|that (?:gives|makes|leaves))(?![\w-])"
    r"|\banswer is\b",
    re.I,
)
_DOUBT = re.compile(
    r"\b(?:or|either|maybe|perhaps|possibly|alternatively|otherwise|actually|instead|correction"
    r"|(?:could|might|may)(?: also)? be)\b[^.;:]{0,25}(?<! of the )$",
    re.I,
)
_DENIAL = re.compile(
    r"(?:\bnot|n't|\bnever|no longer|(?:rather|other) than|instead of|whether)"
    r"(?: yet)?(?: (?:be|been|on|in|the|it's|it is))? \W?$",
    re.I,
)
_BOUND = re.compile(
    r"\b(?:(?:more|less|fewer|greater) than|at (?:least|most)|up to) $|[<>≤≥] ?$|^(?:over|under) $", re.I
)
_OPEN_END = re.compile(r"\+(?! ?[\d(])| or (?:more|less|fewer)\b(?! than)", re.I)
_ASKS_BOUND = re.compile(r"\bwhat(?:'s| is| was)(?: [\w'-]+){0,4} (?:threshold|limit|minimum)\b", re.I)
_VERSUS = re.compile(r" (?:vs\.?|versus) ", re.I)
_SETTING = re.compile(
    r"\b(?:out of|of the|of (?:all|its|their|our)|from|across|among|over|in|on|for|with|at|per|by"
    r"|since|after(?: \w+ing)?|before|than|top|last|first|row|line|page)(?: (?:the|all|its|their|a))? $"
    r"|\d\S* of $|^\W*of $",
    re.I,
)
_EQUALS = re.compile(r"=|\b(?:equals|comes? to|adds? up to|for a total of)\b")
_JOINED = re.compile(r"(?:[\W\d]|\b(?:and|or|to|then)\b)*", re.I)


class Unclear(Exception):
    """The reply gives no single answer. The message says why."""


@dataclass(frozen=True)
class Sought:
    """One kind of value, such as a date."""

    find: Finder
    prompt: str
    is_text: bool = False
    """A sentence may go on to other names after its answer; another number would be another answer."""


def tidy(text: str) -> str:
    """With one kind of dash, quote and space, and no markup but bold."""
    text = unicodedata.normalize("NFKC", text).translate(
        str.maketrans("−‐‑’‘“”\t", "---''\"\" ", "`\u200b\r")
    )
    text = re.sub(r"(?<=\d)–(?=\d)|(?<!\S)–(?=\d)", "-", text)
    text = re.sub(r"\\(?=[$%#_*])|\\text\b|\{(?=,\})|(?<=\{,)\}", "", text)
    text = re.sub(r"\[([^\[\]\n]+)\]\([^()\s]+\)", r"\1", text)
    text = re.sub(r"(?<![\w*])([*_]|__)(?=[^\s*_])([^*_\n]+)\1(?![\w*])", r"\2", text)
    return re.sub(" +", " ", text).strip()


def answer_part(reply: str) -> str:
    """What follows the last "Answer:", or else the whole reply, less the middle of a very long one."""
    if len(reply) > READ_CHARACTERS:
        reply = f"{reply[: READ_CHARACTERS // 2]}…\n…{reply[-READ_CHARACTERS // 2 :]}"
    reply = _TAG.sub(lambda tag: f"\nAnswer: {tag[1] or tag[2] or ''}\n", tidy(reply))
    *_, part = _LABEL.split(reply)
    return part.strip() or reply


def claim(text: str, sought: Sought) -> Mention:
    """The value that `text` stands by. Which one that is never depends on whether it is the right one."""
    statements = [_Statement(part, sought) for part in _SENTENCE_END.split(_BULLET.sub("• ", text))]
    statements = [statement for statement in statements if statement.candidates]
    if not statements:
        raise Unclear("gives no such value")
    chosen = max(statements, key=lambda statement: statement.rank)
    if chosen.concludes:
        chosen = [statement for statement in statements if statement.rank == chosen.rank][-1]
    answer, *others = chosen.candidates
    rivals = [other for other in others if not sought.is_text or chosen.joins(answer, other)]
    if answer in chosen.doubts:
        rivals += [
            other for other in chosen.mentions if other.end < answer.start and chosen.joins(other, answer)
        ]
    for statement in statements:
        rivals += statement.doubts
        if statement is not chosen and statement.rank == chosen.rank and statement.parallels(chosen):
            rivals += statement.candidates
    if any(set(rival.readings).isdisjoint(answer.readings) for rival in rivals):
        raise Unclear("gives several candidates")
    return answer


class _Statement:
    """One sentence or line, and the values in it that could be its point."""

    def __init__(self, marked: str, sought: Sought) -> None:
        self.sought = sought
        self.text = marked.replace("**", "").strip()
        self.bold = [part.strip() for part in marked.split("**")[1::2]]
        self.mentions = [m for m in sought.find(self.text) if not self._follows(_DENIAL, m)]
        fresh = [mention for mention in self.mentions if not self._is_quoted(mention)]
        self.doubts = [m for m in fresh if self._follows(_DOUBT, m) and not (m.weak and sought.is_text)]
        self.candidates = self._narrow([m for m in fresh if not self._is_bound(m)])
        self.concludes = bool(_CONCLUSION.search(self.text))

    @property
    def rank(self) -> tuple[bool, ...]:
        """How surely this statement holds the answer."""
        first, is_item = self.candidates[0], self.text.startswith(("•", "|"))
        return (
            not _FOOTNOTE.match(self.text),
            self._is_bare() and not is_item,
            not first.weak and not WORKING.match(self.text),
            self._is_bold(first) and not is_item,
            self.concludes,
            not is_item,
            not self._is_echo(first),
        )

    def parallels(self, other: "_Statement") -> bool:
        """Whether the two read as entries of one list."""
        return self.text.startswith(("•", "|")) or self._is_bare() or self._frame() == other._frame()

    def joins(self, first: Mention, second: Mention) -> bool:
        return bool(_JOINED.fullmatch(_ASIDE.sub("", self.text[first.end : second.start])))

    def _narrow(self, mentions: list[Mention]) -> list[Mention]:
        """Each test drops what is only background, unless it would drop everything."""
        asides = [range(*aside.span()) for aside in _ASIDE.finditer(self.text)]
        tests: list[Callable[[Mention], bool]] = [
            lambda m: not any(m.start in aside for aside in asides),
            lambda m: not _EQUALS.search(_ASIDE.sub("", self.text[m.end :])),
            lambda m: not m.weak or self._is_listed(m, mentions),
            self._is_bold,
            lambda m: not self._is_echo(m) or self._is_listed(m, mentions),
            lambda m: not self._is_subordinate(mentions[0], m),
            lambda m: not self._follows(_SETTING, m) or self._is_listed(m, mentions),
            lambda m: ":" not in self.text[mentions[0].end : m.start] or not self._is_breakdown(mentions),
        ]
        for test in tests:
            mentions = [mention for mention in mentions if test(mention)] or mentions
        return mentions

    def _is_bound(self, mention: Mention) -> bool:
        """Where the prompt asks for a threshold, a bound is the answer."""
        if _ASKS_BOUND.search(self.sought.prompt):
            return False
        is_open = not self.sought.is_text and _OPEN_END.match(self.text, mention.end)
        return bool(is_open) or self._follows(_BOUND, mention)

    def _is_subordinate(self, first: Mention, mention: Mention) -> bool:
        """The 18 of "17 vs 18 last year" is. With no word to say what it is, it is a second candidate."""
        between, after = self.text[first.end : mention.start], self.text[mention.end :]
        if _VERSUS.fullmatch(between) and not re.search(r"\w", after):
            return False
        return bool(_SUBORDINATE.search(self.text, first.end, mention.start))

    def _is_breakdown(self, mentions: list[Mention]) -> bool:
        """As in "12 orders: 5 in May and 7 in June"."""
        return sum(":" not in self.text[mentions[0].end : m.start] for m in mentions) == 1

    def _is_listed(self, mention: Mention, mentions: list[Mention]) -> bool:
        """Whether only "and", "to", a dash or the like parts it from another."""
        at = bisect_left(mentions, mention.start, key=lambda other: other.start)
        gaps = [
            self.text[left.end : right.start] for left, right in pairwise(mentions[max(at - 1, 0) : at + 2])
        ]
        return any(re.fullmatch(r",? (?:and|or|to) | ?[-/] ?", gap) for gap in gaps)

    def _is_bare(self) -> bool:
        return len(re.findall(r"[^\W\d]+", _ASIDE.sub("", self._frame()))) <= 1 and not self.text.endswith(
            ":"
        )

    def _is_bold(self, mention: Mention) -> bool:
        return any(
            found.readings == mention.readings for part in self.bold for found in self.sought.find(part)
        )

    def _is_echo(self, mention: Mention) -> bool:
        spelled = re.escape(self.text[mention.start : mention.end])
        return bool(re.search(rf"(?<!\w){spelled}(?!\w)", self.sought.prompt, re.I)) or any(
            asked.readings[0] == mention.readings[0] for asked in self.sought.find(self.sought.prompt)
        )

    def _is_quoted(self, mention: Mention) -> bool:
        """Whether it stands between the same two words in the prompt."""
        before = re.search(r"\w+\W+$", self.text[: mention.start])
        after = re.match(r"\W+\w+", self.text[mention.end :])
        if not before or not after or self.sought.is_text:
            return False
        return self.text[before.start() : mention.end + after.end()].lower() in self.sought.prompt.lower()

    def _follows(self, pattern: re.Pattern[str], mention: Mention) -> bool:
        return bool(pattern.search(self.text[max(mention.start - 50, 0) : mention.start]))

    def _frame(self) -> str:
        """The words around the candidates, less a letter that only counts, as in "Option B"."""
        text = self.text
        for mention in reversed(self.candidates):
            text = text[: mention.start] + text[mention.end :]
        return re.sub(r"\b[A-Z](?=[:)])", "", text).rstrip(".")
