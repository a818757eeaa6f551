"""Total rows. A label alone proves little (Total is also a company), so the arithmetic is checked."""

import re
from itertools import pairwise, takewhile
from math import isclose
from statistics import fmean

from envopt.compiler.shaping.headers import value_columns
from envopt.compiler.shaping.lines import Line
from envopt.compiler.shaping.values import is_label, number_in

_WORD = (
    r"(?:(?:grand|sub|overall)[- ]?)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|insgesamt|zwischensumme"
    r"|totale|totaal|totalt|summa|suma|razem|итого|всего|合计|总计|合計|小計|합계"
)
_STEMS = ("tota", "sum", "all", "gesamt", "razem", "итого", "всего", "计", "計", "합계")
_EXACT = re.compile(rf"\W*(?:{_WORD})(?: \(.*\))?\W*", re.IGNORECASE)
_LOOSE = re.compile(rf"^\W*(?:{_WORD}|all|overall)\b| (?:sub)?(?:totals?|sum|gesamt)\W*$", re.IGNORECASE)
_STATISTIC = re.compile(r"\W*(?:average|avg|mean|median|min|max|count|durchschnitt)\W*", re.IGNORECASE)
_MEAN = re.compile("average|avg|mean|durchschnitt", re.IGNORECASE)
_LABEL_COLUMNS = 3
_MAX_CANDIDATES = 2000
_MAX_GROUP = 500


def is_total_label(cell: str) -> bool:
    return len(cell) < 60 and bool(_EXACT.fullmatch(cell))


def find_totals(body: list[Line], decimal: str) -> tuple[list[int], str]:
    """The positions of total rows, and a warning about any that is in doubt."""
    candidates = _labelled(body)
    proven = _proven(body, candidates, decimal)
    by_label: dict[str, list[int]] = {}
    for at, label in candidates.items():
        by_label.setdefault(label, []).append(at)
    totals: list[int] = []
    warning = ""
    for label, places in by_label.items():  # Rows with one label all go or all stay.
        exact = is_total_label(label)
        bare = all(sum(map(is_label, body[at].cells)) == 1 for at in places)
        if len(proven.intersection(places)) > len(places) / 2:
            totals += places
        elif (
            (exact or label.lower().startswith("total ")) and bare and places[0] and _is_last(body, places[0])
        ):
            totals += places if exact else []
            kept = "" if exact else ", so it stays among them"
            warning = f"the {label!r} row is not the sum of the rows above it{kept}"
        elif exact and (bare or len(places) > 1):
            warning = f"rows labelled {label!r} are among the rows, and may count twice in a SUM"
    if totals and _is_last(body, max(totals)):
        totals += range(max(totals) + 1, len(body))
    elif _is_bare_sum(body, decimal):
        totals.append(len(body) - 1)
    else:
        totals += _closing_statistics(body)
    return sorted(totals), warning


def _closing_statistics(body: list[Line]) -> range:
    """Last rows such as Mean and Max. Max may be a person and Average a grade, so the mean is checked."""
    labels = list(takewhile(_STATISTIC.fullmatch, (line.cells[0] for line in reversed(body))))
    start = len(body) - len(labels)
    if not 0 < len(labels) < start:
        return range(0)
    has_mean = any(map(_MEAN.search, labels)) and _is_average(body[start:], body[:start])
    return range(start, len(body)) if has_mean else range(0)


def _is_average(lines: list[Line], group: list[Line]) -> bool:
    """Whether one of the lines holds the mean of one of the group's columns, so that it is no category."""
    for column in value_columns(group):
        numbers = [number for line in group if (number := number_in(line.cells[column])) is not None]
        shown = (number_in(line.cells[column]) for line in lines)
        if numbers and any(x and isclose(x, fmean(numbers), rel_tol=0.02) for x in shown):
            return True
    return False


def _is_last(body: list[Line], at: int) -> bool:
    """But for rows such as "Average"."""
    return len(body) - at < 8 and all(_STATISTIC.fullmatch(line.texts[0]) for line in body[at + 1 :])


def _proven(body: list[Line], candidates: dict[int, str], decimal: str) -> set[int]:
    """Those that add up the rows since the last total, the rows until the next, or all rows."""
    proven: set[int] = set()
    since = 0
    for at, following in pairwise([*candidates, len(body)]):
        line, last = body[at], _is_last(body, at)
        groups = [body[since:at]] if last or at - since <= _MAX_GROUP else []
        groups += [body[at + 1 : following]] if at == 0 or 0 in proven else []
        if last or at == 0:
            groups.append([other for index, other in enumerate(body) if index != at and index not in proven])
            groups.append([other for index, other in enumerate(body) if index not in candidates])
        sure = is_total_label(candidates[at]) and sum(map(is_label, line.cells)) <= 2
        if any(_adds_up(line, group, decimal, 1 if sure else 2) for group in groups if group):
            proven.add(at)
        if at in proven or is_total_label(candidates[at]):
            since = at + 1
    return proven


def _labelled(body: list[Line]) -> dict[int, str]:
    found: dict[int, str] = {}
    for column in range(min(_LABEL_COLUMNS, len(body[0].cells) - 1) if body else 0):
        cells = [line.cells[column] for line in body]
        labels = {cell for cell in _with_stems(cells) if len(cell) < 60 and _LOOSE.search(cell)}
        if labels:
            found |= {at: cell.strip() for at, cell in enumerate(cells) if cell in labels and at not in found}
    if body and len(body) - 1 not in found and is_total_label(body[-1].texts[0]) and body[-1].filled > 1:
        found[len(body) - 1] = body[-1].texts[0]
    return dict(sorted(found.items())[-_MAX_CANDIDATES:])


def _with_stems(cells: list[str]) -> set[str]:
    """The few that can be labels of totals, since `_LOOSE` is slow."""
    joined = "\0".join(cells).lower()
    return {cell for stem in _STEMS if stem in joined for cell in set(cells) if stem in cell.lower()}


def _adds_up(line: Line, group: list[Line], decimal: str, least: int) -> bool:
    """Whether at least half of the line's numbers are sums of the group's, to within their rounding."""
    matches = checked = 0
    for column, cell in enumerate(line.cells):
        total = number_in(cell, decimal) if cell else None
        if not total:
            continue
        parts = [number_in(other.cells[column], decimal) or 0 for other in group]
        places = re.search(r"[.,](\d{1,2})\D*$", cell)
        slack = 0.51 * 10 ** -len(places[1]) if places else 0
        checked += 1
        matches += abs(sum(parts) - total) <= slack + 1e-6 * abs(total) and sum(map(bool, parts)) >= least
        if checked == 6:
            break
    return matches > 0 and matches * (3 if least == 1 else 2) >= checked


def _is_bare_sum(body: list[Line], decimal: str) -> bool:
    """A last row with no label where every other row has one."""
    if len(body) < 3 or body[-1].cells[0] or any(map(is_label, body[-1].cells)):
        return False
    return all(line.cells[0] for line in body[:-1]) and _adds_up(body[-1], body[:-1], decimal, 2)
