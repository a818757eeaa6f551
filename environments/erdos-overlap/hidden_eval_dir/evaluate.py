"""Recomputes the overlap of a step function in exact arithmetic. A claimed bound counts for nothing."""

import json
import math
from decimal import MAX_EMAX, MAX_PREC, Context, Decimal
from fractions import Fraction
from pathlib import Path

MOST_STEPS = 100_000
ROUNDING = Fraction("1e-9")


def grade_submission(submission_path, context):
    try:
        heights = balanced(checked_heights(read(submission_path)))
    except json.JSONDecodeError as error:
        return {"valid": False, "score": None, "message": f"not valid JSON: {error}"}
    except (ValueError, ArithmeticError, RecursionError) as error:
        return {"valid": False, "score": None, "message": str(error)}
    overlap = largest_of_convolution(heights, [1 - height for height in reversed(heights)])
    return {
        "valid": True,
        "score": float(2 * overlap / len(heights)),
        "message": f"recomputed from {len(heights)} steps",
    }


def is_better(new, old):
    return new < old


def checked_heights(submission):
    heights = submission.get("h_values")
    if not isinstance(heights, list) or not 1 <= len(heights) <= MOST_STEPS:
        raise ValueError(f"h_values must be a list of 1 to {MOST_STEPS} numbers")
    for i, height in enumerate(heights):
        # NaN and Infinity are parsed as floats, so they fail here along with booleans and strings.
        if not isinstance(height, Fraction) or not 0 <= height <= 1:
            raise ValueError(f"h_values[{i}] must be a finite number from 0 to 1")
    if submission.get("n_points", len(heights)) != len(heights):
        raise ValueError(f"n_points must be the length of h_values, {len(heights)}")
    if not isinstance(submission.get("c5_bound", Fraction()), Fraction):
        raise ValueError("c5_bound must be a finite number, or be left out")
    return heights


def balanced(heights):
    """Floats seldom sum to n/2 exactly. What is scored is a function that does, so rounding gains nothing."""
    total, half = sum(heights), Fraction(len(heights), 2)
    if abs(total - half) > ROUNDING:
        raise ValueError(f"h_values must sum to {float(half)}, not {float(total)}")
    if total >= half:
        return [height * half / total for height in heights]
    return [1 - (1 - height) * half / (2 * half - total) for height in heights]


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
