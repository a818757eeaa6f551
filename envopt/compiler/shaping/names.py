"""Names that SQL takes without quotes."""

import re
import unicodedata
from collections.abc import Iterable

MAX_LENGTH = 48

# Only the words that SQLite refuses, or reads as something else, where a column is meant.
_RESERVED = frozenset(
    re.findall(
        r"\w+",
        """add all alter and as autoincrement between case cast check collate commit constraint create
        cross current_date current_time current_timestamp default deferrable delete distinct drop else
        escape except exists false foreign from full group having if in index inner insert intersect into
        is isnull join left limit natural not nothing notnull null on or order outer primary raise
        references returning right select set table then to transaction true union unique update using
        values when where with""",
    )
)
_SYMBOLS = str.maketrans(
    {"%": " pct ", "#": " num ", "+": " plus ", "<": " lt ", ">": " gt ", "'": "", "’": ""}
)
_CAMEL_CASE = re.compile(r"(?=.*[a-z][A-Z])[A-Za-z][A-Za-z0-9_]*")


def sql_name(label: str) -> str:
    """`Total (USD)` gives `total_usd`; a label with no letter or digit gives ""."""
    if _CAMEL_CASE.fullmatch(label) and label.lower() not in _RESERVED:
        return label
    words = re.findall(r"[^\W_]+", _without_accents(label).translate(_SYMBOLS).lower())
    name = _shortened(words)
    if name[:1].isdigit() or name.startswith("sqlite_"):
        return f"_{name}"
    return f"{name}_" if name in _RESERVED else name


def unique_names(names: Iterable[str]) -> list[str]:
    """Number the repeats. A name that stands once is never changed."""
    names = list(names)
    wanted = {name.lower() for name in names}
    counts: dict[str, int] = {}
    result = []
    for name in names:
        count = counts.get(name.lower(), 0) + 1
        while count > 1 and _numbered(name, count).lower() in wanted:
            count += 1
        counts[name.lower()] = count
        result.append(name if count == 1 else _numbered(name, count))
        wanted.add(result[-1].lower())
    return result


def singular(name: str) -> str:
    return re.sub(r"(?<=ss)es$|(?<![sui])s$", "", re.sub(r"ies$", "y", name))


def _numbered(name: str, count: int) -> str:
    return f"{name.rstrip('_') or 'table'}_{count}"


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    bases = (unicodedata.normalize("NFKD", letter)[0] for letter in text)
    return "".join(base if base.isascii() else letter for base, letter in zip(bases, text, strict=True))


def _shortened(words: list[str]) -> str:
    """Long headers tend to differ at one end or the other, so the middle goes."""
    words = words[:MAX_LENGTH] + words[MAX_LENGTH:][-MAX_LENGTH:]
    while len(words) > 2 and len("_".join(words)) > MAX_LENGTH:
        del words[len(words) // 2]
    return "_".join(words)[:MAX_LENGTH]
