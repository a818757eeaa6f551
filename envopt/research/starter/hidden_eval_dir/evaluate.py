"""No agent sees this folder. Recompute the score here: never trust one that a submission claims."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any


def grade_submission(submission_path: str, context: dict[str, Any]) -> dict[str, Any]:
    """Agents see `message` and `public_metrics`. To run submitted code, use `context["run"](command)`."""
    try:
        points = json.loads(Path(submission_path).read_bytes())["points"]
    except (ValueError, KeyError, TypeError):
        return {"valid": False, "score": None, "message": "not a JSON object with the key points"}
    if not isinstance(points, list) or len(points) != 10:
        return {"valid": False, "score": None, "message": "points must be a list of 10 numbers"}
    # Test for what is allowed, not for what is forbidden: NaN fails every comparison.
    if not all(type(point) in (int, float) and 0 <= point <= 1 for point in points):
        return {"valid": False, "score": None, "message": "each point must be a number from 0 to 1"}
    gap = min(right - left for left, right in pairwise(sorted(points)))
    return {"valid": True, "score": gap, "message": "ok", "opt_target_met": gap > 0.111}


def is_better(new: float, old: float) -> bool:
    return new > old
