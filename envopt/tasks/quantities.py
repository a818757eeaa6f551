"""A number with its sign, scale and unit, and whether two of them are the same."""

import math
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from envopt.core.numbers import Number, parse_number
from envopt.tasks.replies import QUALIFIER, Unclear, is_echo

_SCALES = {
    **dict.fromkeys(("thousand", "k"), 10**3),
    **dict.fromkeys(("million", "mn", "mil", "mio"), 10**6),
    **dict.fromkeys(("billion", "bn"), 10**9),
    **dict.fromkeys(("trillion", "tn"), 10**12),
}
_SCALES_OF_MONEY = {"m": 10**6, "mm": 10**6, "b": 10**9}
"""Elsewhere, and in lower case, these are units."""
_SYMBOLS = {
    "$": r"(?:US)?\$|USD|(?:US )?dollars?",
    "€": r"€|EUR|euros?",
    "£": r"£|GBP",
    "¥": r"¥|JPY|yen",
    "%": r"%|per ?cent",
}
_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_SPELLED = {word: str(value) for value, word in enumerate(_NUMBER_WORDS.split())} | {"none": "0"}
_PARTS = re.compile(
    r"(?:(?:about|approx\w*\.?|roughly|exactly) |[~≈] ?)?(?P<minus>minus |negative )?"
    r"(?P<number>\D{0,6}?\d(?:[\d.,' ]*\d)?(?:e[-+]?\d+)?\)?)(?:/(?P<divisor>[1-9]\d*))?(?P<rest>.*)",
    re.I,
)
_COUNTS = re.compile(r"\bhow many\b", re.I)


@dataclass(frozen=True)
class Quantity:
    number: int | float
    scale: int
    """1 where none is written."""
    symbol: str
    """A currency, "%" or ""."""
    unit: str
    """The words after it, such as "kg" or "orders"."""

    @property
    def value(self) -> int | float:
        return self.number * self.scale


def read_quantity(text: str) -> Quantity | None:
    """Of text that is one number: "($1.2 million)", "12 kg", "1/2", "three days"."""
    text = re.sub(r"^\((.*)\)$", r"-\1", text)
    text = re.sub(r"^[A-Za-z]+(?= |$)", lambda word: _SPELLED.get(word[0].lower(), word[0]), text)
    if not (parts := _PARTS.fullmatch(text)):
        return None
    if not (written := parse_number(parts["number"]) or parse_number(parts["number"], ",")):
        return None
    number = written.value / int(parts["divisor"]) if parts["divisor"] else written.value
    return _with_suffixes(Number(-number if parts["minus"] else number, written.unit), parts["rest"].split())


def same_quantity(wanted: Quantity, given: Quantity | None, prompt: str, tolerance: float) -> bool:
    """The prompt may supply a unit or a scale that one of them leaves out, as "in millions" does."""
    if given is None:
        raise Unclear
    value = _in_unit_of(wanted, given, prompt) * _symbol_factor(wanted, given, prompt)
    asked = re.search(r"\bin (?:\S+ )?(thousand|million|billion)s\b", prompt, re.I)
    scale = _SCALES[asked[1].lower()] if asked else 1
    values = [value] if given.scale > 1 else [value, value * scale]
    scale = scale if wanted.scale == 1 else 1
    return any(
        _is_near(one, wanted.value * factor, tolerance * factor) for one in values for factor in (1, scale)
    )


def _with_suffixes(written: Number, words: list[str]) -> Quantity | None:
    scale, symbol = 1, _symbol(written.unit)
    first = words[0].removesuffix(".") if words else ""
    scales = _SCALES | _SCALES_OF_MONEY if symbol or first in ("M", "B") else _SCALES
    if first.lower() in scales:
        scale, words = scales[first.lower()], words[1:]
    for count in (2, 1):
        if (after := _symbol(" ".join(words[:count]))) and symbol in ("", after):
            symbol, words = after, words[count:]
    unit = " ".join(words)
    if QUALIFIER.search(unit) or not re.fullmatch(r"(?:°?[^\W\d_]+[23]?(?:[ /-]|$))*", unit):
        return None
    return Quantity(written.value, scale, symbol, unit)


def _symbol(text: str) -> str:
    """One spelling of a currency or of percent, or "" for any other word."""
    for symbol, spellings in _SYMBOLS.items():
        if re.fullmatch(spellings, text, re.I):
            return symbol
    return text if parse_number(f"0 {text}") and not text[-1:].isdigit() else ""


def _symbol_factor(wanted: Quantity, given: Quantity, prompt: str) -> float:
    """What turns the given number into the wanted one's terms: 0.25 is 25%. NaN where nothing does."""
    named = {
        symbol for symbol, words in _SYMBOLS.items() if re.search(rf"(?<![a-z])(?:{words})", prompt, re.I)
    }
    if wanted.symbol and given.symbol:
        return 1 if wanted.symbol == given.symbol else math.nan
    if wanted.symbol == "%" and "%" not in named:
        return 100 if abs(given.value) <= 1 else 1
    if not given.symbol or (given.symbol in named and abs(wanted.value) > 1):
        return 1
    if given.symbol == "%" and abs(wanted.value) <= 1:
        if re.search(r"\bper ?cent|\bin %", prompt, re.I):
            return 1
        if given.value == wanted.value != 0:
            raise Unclear
        return 0.01
    is_other_currency = given.symbol != "%" and named - {"%"} and given.symbol not in named
    if is_other_currency or wanted.unit or _COUNTS.search(prompt):
        raise Unclear
    return 1


def _in_unit_of(wanted: Quantity, given: Quantity, prompt: str) -> float:
    """The given value, converted. NaN where it measures something else."""
    if _singular(wanted.unit) == _singular(given.unit):
        return given.value
    if not given.unit:
        if all(is_echo(word, prompt) for word in wanted.unit.split()):
            return given.value
        raise Unclear
    if (unit := _measure(given.unit)) and (into := _measure(wanted.unit) or _asked_measure(prompt)):
        amount = _registry().Quantity(given.value, unit)
        return float(f"{amount.to(into).magnitude:.12g}") if amount.is_compatible_with(into) else math.nan
    if wanted.unit or (wanted.symbol and not given.symbol):
        raise Unclear
    # The answer is a bare number, so the reply may name a unit, or what the question counts: "119 ICU beds".
    *others, noun = given.unit.split()
    is_named = is_echo(noun, prompt) and all(word.isupper() or is_echo(word, prompt) for word in others)
    if (
        is_named
        or given.unit in ("units", "items", "x", "times")
        or (unit and not (wanted.symbol or _COUNTS.search(prompt)))
    ):
        return given.value
    raise Unclear


def _singular(unit: str) -> str:
    """A symbol stays as it is: MW is not mW, and ms is not m."""
    return unit.casefold().removesuffix("s") if len(unit) > 2 else unit


def _asked_measure(prompt: str) -> str | None:
    units = r"[a-z]{3,}s|[kcm][gm]|lb|°[CF]|[kMG](?:B|Wh?)"
    asked = re.findall(rf"(?:\b(?:how many|in)(?: whole)? |\()({units})\b", prompt, re.I)
    return next(filter(None, map(_measure, asked)), None)


def _measure(word: str) -> str | None:
    """The name of a unit of measurement, such as "kilogram" for "kg"."""
    from pint import PintError

    for spelling in (word, word.lower()) if word else ():
        try:
            return str(_registry().get_name(spelling))
        except PintError:
            continue
    return None


@cache
def _registry() -> Any:
    from pint import UnitRegistry

    return UnitRegistry()


def _is_near(given: float, wanted: float, tolerance: float) -> bool:
    """A hair more than the tolerance, because 0.1 + 0.2 is not 0.3 in binary."""
    exact = isinstance(given, int) and isinstance(wanted, int)
    return abs(given - wanted) <= tolerance + (0 if exact else 8 * math.ulp(wanted))
