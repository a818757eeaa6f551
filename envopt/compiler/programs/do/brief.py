"""The brief: the first reads that an agent would make for this prompt, made for it.

A call costs no tokens and a shown result does, so many are tried and few are shown. One is shown only if
it holds what it was asked for, and always whole.
"""

from __future__ import annotations

import json
import math
import re
import shlex
import time
from collections import Counter
from typing import Any, Callable, Iterator, NamedTuple

from .compact import as_json, compact, records, value_of
from .mentions import ADDRESS, Mention, holds, mentions, stems, unquoted
from .periods import Period, bounds, halves, periods, today_of
from .tools import Request, Tool

HEADING = "Already fetched, just now (no need to repeat):"
SECONDS = 10
SMALL = 200
"""A result of so few characters, such as an address for a name, is worth showing from any tool."""
NEARLY_AS_RELEVANT = 0.5
LABEL = 80
"""A plain word counts in a cell no longer than this. In running text it is chance."""

_NOT_A_SEARCH = re.compile(
    r"date|time|(^|_)(min|max|by|at|on)$|since|until|before|after|start|end$|cursor|page|limit|offset"
    r"|sort|order$|order_by|format|field|token",
    re.IGNORECASE,
)
_TAKES_ID = re.compile(r"(^|_)(id|key|number)$|[a-z]Id$")
_INQUIRY = re.compile(r"\b(if|whether|most|least|all|any|every|which|what|who|how)\b", re.IGNORECASE)
_CREATION = re.compile(
    r"\b(make|create|add|book|schedule|open|file|write|send)( \w+)? an? ([\w.-]+ ){0,3}?[\w-]+"
    r"(?= *([;,.?]|$)| +(called|named|titled|for|with|to|on|at|about|saying)\b)",
    re.IGNORECASE,
)
_NEW_TITLE = re.compile(
    r"(\ban? (?:\S*\w ){1,6}?)(called|named|titled) \w.*?(?= (and|for|with|on|at)\b|[,.?]|$)"
)
_NEWEST = re.compile(r"\b(newest|latest|last|most recent)\b", re.IGNORECASE)


class Fetched(NamedTuple):
    tool: Tool
    arguments: dict[str, Any]
    value: Any
    is_joined: bool = False

    def text(self) -> str:
        words = " ".join(f"{name}={shlex.quote(str(value))}" for name, value in self.arguments.items())
        note = " (all matches, joined from several calls)" * self.is_joined
        return f"> {self.tool.short} {words}{note}\n{compact(self.value)}"


def relevance(prompt: str, tools: list[Tool]) -> dict[str, float]:
    """By the words that a tool shares with the prompt: rare ones count more, and those of its name double."""
    asked = stems(unquoted(prompt))
    named = {tool.name: stems(tool.name) for tool in tools}
    said = {tool.name: stems(tool.description) | named[tool.name] for tool in tools}
    uses = Counter(word for words in said.values() for word in words)
    return {
        name: sum(
            math.log(1 + len(tools) / uses[word]) * (1 + (word in named[name])) for word in asked & words
        )
        for name, words in said.items()
    }


class Prefetch:
    def __init__(self, request: Request, tools: list[Tool], prompt: str, most_calls: int) -> None:
        self._request, self._prompt, self._calls_left = request, prompt, most_calls
        self._deadline = time.monotonic() + SECONDS
        readers = [tool for tool in tools if tool.read_only]
        self._scores = relevance(_CREATION.sub(" ", _NEW_TITLE.sub(r"\1", unquoted(prompt))), readers)
        self._scores_for_days = relevance(prompt, readers)
        """A thing to be made is no reason to list its kind, but for what else there is on its day."""
        self._readers = sorted(readers, key=lambda tool: -self._scores[tool.name])
        self._vocabulary = stems(" ".join(" ".join([t.name, t.description, *t.parameters]) for t in tools))
        self._periods = periods(unquoted(prompt), today_of(request("initialize", {}).get("instructions", "")))

    def brief(self, room: int, tokens: Callable[[str], int]) -> str:
        """`tokens` counts those of a text, and the brief has at most `room`."""
        named = mentions(_NEW_TITLE.sub(r"\1", self._prompt), self._vocabulary)
        found = [hit for mention in named for hit in self._about(mention)]
        for period in self._periods:
            found += self._during(period, found)
        shown = []
        seen: set[str] = set()
        for fetched in sorted(found, key=lambda fetched: not _is_small(fetched)):
            rows, text = set(map(as_json, records(fetched.value))), fetched.text()
            if (not rows or not rows <= seen) and tokens(text) <= room:
                seen |= rows
                room -= tokens(text)
                shown.append(text)
        return "\n".join([HEADING, *shown]) if shown else ""

    def _during(self, period: Period, known: list[Fetched]) -> list[Fetched]:
        """A long period is fetched only where something must be found out about it."""
        if not (period.first == period.last or _INQUIRY.search(self._prompt)):
            return []
        hits, scores = [], self._scores_for_days
        for tool in self._readers:
            days = bounds(tool, period)
            is_known = any(hit.tool is tool and days.items() <= hit.arguments.items() for hit in known)
            wanted = {*tool.required, *(name for name in tool.parameters if name in tool.name)}
            if days and scores[tool.name] and not is_known and wanted <= days.keys():
                fetched = self._fetch_between(tool, {}, days, splits=period.first == period.last)
                if fetched and fetched.value and not isinstance(fetched.value, str):
                    hits.append(fetched)
        least = NEARLY_AS_RELEVANT * max((scores[hit.tool.name] for hit in hits), default=0)
        return [hit for hit in hits if scores[hit.tool.name] >= least]

    def _whole(self, hit: Fetched) -> Fetched | None:
        """The hit, or else the part of it that falls in the prompt's first period."""
        if not _is_cut(hit) or (_NEWEST.search(hit.tool.description) and _NEWEST.search(self._prompt)):
            return hit
        days = bounds(hit.tool, self._periods[0]) if self._periods else {}
        return self._fetch_between(hit.tool, hit.arguments, days, splits=True) if days else None

    def _fetch_between(
        self, tool: Tool, arguments: dict[str, Any], days: dict[str, str], splits: bool
    ) -> Fetched | None:
        """All of it or nothing. Where the tool stops at its limit, the halves of the time are asked for."""
        fetched = self._fetch(tool, {**arguments, **days})
        if not (fetched and _is_cut(fetched)):
            return fetched
        rows: dict[str, Any] = {}
        for half in halves(days) if splits else ():
            if not (part := self._fetch_between(tool, arguments, half, splits)):
                return None
            rows.update((as_json(row), row) for row in records(part.value) if isinstance(row, dict))
        return Fetched(tool, fetched.arguments, list(rows.values()), is_joined=True) if rows else None

    def _about(self, mention: Mention) -> list[Fetched]:
        """Where a name leads to one record, its address or id is looked up too, in the other tools."""
        hits = list(self._search(mention, self._readers))
        for key in [key for hit in hits for key in _keys(hit, mention)][:2]:
            others = [tool for tool in self._readers if all(hit.tool is not tool for hit in hits)]
            hits += self._search(key, [tool for tool in others if self._scores[tool.name]])
        scores = [self._scores[hit.tool.name] for hit in hits if not _is_small(hit)]
        least = max(NEARLY_AS_RELEVANT * max(scores, default=0), 1e-9)
        is_sure = mention.kind == "id" or (mention.kind != "word" and len(hits) == 1)
        wanted = [hit for hit in hits if is_sure or _is_small(hit) or self._scores[hit.tool.name] >= least]
        return [whole for whole in map(self._whole, wanted) if whole]

    def _search(self, mention: Mention, tools: list[Tool]) -> Iterator[Fetched]:
        for tool in tools:
            for name, value in _ways_to_ask(tool, mention):
                fetched = self._fetch(tool, {name: value})
                if fetched and _is_about(fetched, mention):
                    yield fetched
                    break

    def _fetch(self, tool: Tool, arguments: dict[str, Any]) -> Fetched | None:
        if self._calls_left <= 0 or time.monotonic() > self._deadline:
            return None
        self._calls_left -= 1
        result = self._request("tools/call", {"name": tool.name, "arguments": arguments})
        return None if result.get("isError") else Fetched(tool, arguments, value_of(result))


def _is_cut(fetched: Fetched) -> bool:
    """It has as many records as a limit that the tool names, so the agent would search again."""
    count, tool = len(records(fetched.value)), fetched.tool
    defaults = [str(schema.get("default")) for schema in tool.parameters.values()]
    return count > 1 and str(count) in [*defaults, *re.findall(r"\d+", tool.description)]


def _ways_to_ask(tool: Tool, mention: Mention) -> Iterator[tuple[str, Any]]:
    for name in (tool.required or tool.parameters) if len(tool.required) < 2 else ():
        types, takes_id = tool.types(name), _TAKES_ID.search(name)
        if "enum" in tool.parameters[name] or (takes_id and mention.kind != "id"):
            continue
        if "string" in types and (takes_id or not _NOT_A_SEARCH.search(name)):
            yield name, mention.text
        elif "integer" in types and takes_id and mention.text.isdecimal():
            yield name, int(mention.text)


def _is_about(fetched: Fetched, mention: Mention) -> bool:
    """Not a message that repeats the query, nor rows that ignored it."""
    if isinstance(fetched.value, str):
        is_message = re.match(r"\W*(no|not|nothing|unknown|error)\b", fetched.value, re.IGNORECASE)
        return holds(fetched.value, mention.text) and not is_message
    rows = records(fetched.value)
    longest = LABEL if mention.kind == "word" else math.inf
    matching = [row for row in rows if any(len(c) <= longest and holds(c, mention.text) for c in _cells(row))]
    return 2 * len(matching) > len(rows)


def _cells(value: Any) -> Iterator[str]:
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _cells(item)
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def _keys(fetched: Fetched, mention: Mention) -> list[Mention]:
    rows = records(fetched.value)
    if len(rows) != 1 or mention.kind == "id":
        return []
    cells = rows[0].items() if isinstance(rows[0], dict) else [("", rows[0])]
    ids = [Mention(str(cell), "id") for name, cell in cells if _TAKES_ID.search(name) and cell]
    addresses = [Mention(cell, "address") for _, cell in cells if ADDRESS.fullmatch(str(cell))]
    return [key for key in ids[:1] + addresses[:1] if key != mention]


def _is_small(fetched: Fetched) -> bool:
    return len(compact(fetched.value)) <= SMALL
