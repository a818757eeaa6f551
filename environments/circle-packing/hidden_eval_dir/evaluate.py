"""Checks a packing in exact arithmetic. Circles may touch; any overlap, however small, is refused."""

import json
from decimal import Context, Decimal
from fractions import Fraction
from itertools import combinations
from pathlib import Path

CIRCLES = 26
BEST_KNOWN = Fraction("2.635983")


def grade_submission(submission_path, context):
    try:
        total = sum_of_radii(read(submission_path))
    except json.JSONDecodeError as error:
        return {"valid": False, "score": None, "message": f"not valid JSON: {error}"}
    except (ValueError, ArithmeticError, RecursionError) as error:
        return {"valid": False, "score": None, "message": str(error)}
    return {
        "valid": True,
        "score": float(total),
        "message": f"{CIRCLES} circles, none overlapping another or a wall",
        "opt_target_met": total > BEST_KNOWN + Fraction("0.000001"),
    }


def is_better(new, old):
    return new > old


def sum_of_radii(submission):
    centers, radii = submission.get("centers"), numbers(submission.get("radii"), CIRCLES, "radii")
    if not isinstance(centers, list) or len(centers) != CIRCLES:
        raise ValueError(f"centers must be a list of {CIRCLES} pairs")
    circles = [(*numbers(center, 2, f"centers[{i}]"), radii[i]) for i, center in enumerate(centers)]
    for i, (x, y, radius) in enumerate(circles):
        if radius < 0:
            raise ValueError(f"circle {i} has a negative radius")
        if (excess := radius - min(x, y, 1 - x, 1 - y)) > 0:
            raise ValueError(f"circle {i} is outside the square by {float(excess):.3g}")
    for (i, (x, y, r)), (j, (u, v, s)) in combinations(enumerate(circles), 2):
        if (excess := (r + s) ** 2 - (x - u) ** 2 - (y - v) ** 2) > 0:
            raise ValueError(f"circles {i} and {j} overlap: (r1 + r2)^2 - distance^2 = {float(excess):.3g}")
    return sum(radii)


def numbers(values, count, name):
    # NaN and Infinity are parsed as floats, so they fail here along with booleans and strings.
    if not isinstance(values, list) or [type(value) for value in values] != [Fraction] * count:
        raise ValueError(f"{name} must be a list of {count} finite numbers")
    return values


def exact(text):
    """The number that the file spells, not the nearest float."""
    number = Decimal(text, Context(traps=[]))
    if len(text) > 100 or number.is_nan() or not -400 <= number.adjusted() <= 100:
        raise ValueError(f"{text[:30]} is too long, too large or too small")
    return Fraction(number)


def read(path):
    submission = json.loads(Path(path).read_bytes(), parse_float=exact, parse_int=exact)
    if not isinstance(submission, dict):
        raise ValueError("the submission must be a JSON object")
    return submission
