"""Total rows. A label alone proves little (Total is also a company), so the arithmetic is checked."""

import re

from envopt.compiler.shaping.lines import Line
from envopt.compiler.shaping.values import is_label, number_in

_WORD = (
    r"(?:(?:grand|sub|overall)[- ]?)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|insgesamt|zwischensumme"
    r"|totale|totaal|totalt|summa|suma|razem|итого|всего|合计|总计|合計|小計|합계"
)
_EXACT = re.compile(rf"\W*(?:{_WORD})(?: \(.*\))?\W*", re.IGNORECASE)
_LOOSE = re.compile(rf"\W*(?:{_WORD}|all|overall)\b|.*\b(?:{_WORD})\W*$", re.IGNORECASE)
_STATISTIC = re.compile(r"\W*(?:average|avg|mean|median|min|max|count|durchschnitt)\W*", re.IGNORECASE)
_LABEL_COLUMNS = 3
_MAX_CANDIDATES = 2000


def is_total_label(cell: str) -> bool:
    return len(cell) < 60 and bool(_EXACT.fullmatch(cell))


def find_totals(body: list[Line], decimal: str) -> tuple[list[int], str]:
    """The positions of total rows, and a warning about any that is in doubt."""
    candidates = _labelled(body)
    totals: list[int] = []
    doubts: list[str] = []
    for at, label in candidates.items():
        line = body[at]
        since = body[totals[-1] + 1 if totals else 0 : at]
        last = all(_STATISTIC.fullmatch(other.texts[0]) for other in body[at + 1 : at + 6])
        groups = [since if len(since) < 5000 or last else []]
        if last or at == 0:
            groups.append([other for index, other in enumerate(body) if index not in candidates])
        exact = is_total_label(label)
        bare = sum(map(is_label, line.cells)) == 1
        if any(_adds_up(line, group, decimal, 1 if exact or bare else 2) for group in groups if group):
            totals.append(at)
        elif exact and last and bare and at:
            totals.append(at)
            doubts.append(f"the {label!r} row (row {line.number + 1}) is not the sum of the rows above it")
        elif exact:
            doubts.append(f"rows labelled {label!r} are among the rows, and may count twice in a SUM")
    if len(totals) < len([label for label in candidates.values() if is_total_label(label)]) / 2:
        totals = [at for at in totals if at == len(body) - 1 and len(candidates) == 1]
    if totals:
        following = range(totals[-1] + 1, len(body))
        totals += following if all(_STATISTIC.fullmatch(body[at].texts[0]) for at in following) else []
    elif _is_bare_sum(body, decimal):
        totals = [len(body) - 1]
    return totals, doubts[0] if doubts else ""


def _labelled(body: list[Line]) -> dict[int, str]:
    found: dict[int, str] = {}
    for column in range(min(_LABEL_COLUMNS, len(body[0].cells) - 1) if body else 0):
        cells = [line.cells[column] for line in body]
        labels = {
            cell for cell in set(cells) if 1 < len(cell) < 60 and cell[-1] > " " and _mentions_total(cell)
        }
        if labels:
            found |= {at: cell.strip() for at, cell in enumerate(cells) if cell in labels and at not in found}
    if body and len(body) - 1 not in found and is_total_label(body[-1].texts[0]) and body[-1].filled > 1:
        found[len(body) - 1] = body[-1].texts[0]
    return dict(sorted(found.items())[-_MAX_CANDIDATES:])


def _mentions_total(cell: str) -> bool:
    return not cell.isdigit() and bool(_LOOSE.match(cell))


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
