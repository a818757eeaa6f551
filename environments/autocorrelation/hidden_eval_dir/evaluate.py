"""Recomputes the autocorrelation ratio of a sequence in exact arithmetic."""

import json
import math
from decimal import MAX_EMAX, MAX_PREC, Context, Decimal
from fractions import Fraction
from pathlib import Path

MOST_STEPS = 200_000


def grade_submission(submission_path, context):
    try:
        sequence = checked_sequence(read(submission_path))
    except json.JSONDecodeError as error:
        return {"valid": False, "score": None, "message": f"not valid JSON: {error}"}
    except (ValueError, ArithmeticError, RecursionError) as error:
        return {"valid": False, "score": None, "message": str(error)}
    ratio = 2 * len(sequence) * largest_of_convolution(sequence, sequence) / sum(sequence) ** 2
    return {"valid": True, "score": float(ratio), "message": f"recomputed from {len(sequence)} steps"}


def is_better(new, old):
    return new < old


def checked_sequence(submission):
    sequence = submission.get("sequence")
    if not isinstance(sequence, list) or not 1 <= len(sequence) <= MOST_STEPS:
        raise ValueError(f"sequence must be a list of 1 to {MOST_STEPS} numbers")
    for i, value in enumerate(sequence):
        # NaN and Infinity are parsed as floats, so they fail here along with booleans and strings.
        if not isinstance(value, Fraction) or value < 0:
            raise ValueError(f"sequence[{i}] must be a finite number, and not negative")
    if not any(sequence):
        raise ValueError("sequence must not be all zero")
    return sequence


def largest_of_convolution(first, second):
    """Exactly, for non-negative fractions: pack each list into one long number, and multiply once."""
    scale = math.lcm(*{value.denominator for value in first + second})
    rows = [[int(value * scale) for value in row] for row in (first, second)]
    width = len(str(max(max(rows[0]), max(rows[1])) ** 2 * len(first)))
    packed = [Decimal("".join(str(value).zfill(width) for value in row)) for row in rows]
    product = Context(prec=MAX_PREC, Emax=MAX_EMAX).multiply(*packed)
    digits = str(product).zfill(width * (len(first) + len(second) - 1))
    return Fraction(int(max(digits[at : at + width] for at in range(0, len(digits), width))), scale**2)


def exact(text):
    """The number that the file spells, not the nearest float."""
    number = Decimal(text, Context(traps=[]))
    if len(text) > 100 or number.is_nan() or abs(number.adjusted()) > 400:
        raise ValueError(f"{text[:30]} is too long, too large or too small")
    return Fraction(number)


def read(path):
    submission = json.loads(Path(path).read_bytes(), parse_float=exact, parse_int=exact)
    if not isinstance(submission, dict):
        raise ValueError("the submission must be a JSON object")
    return submission
