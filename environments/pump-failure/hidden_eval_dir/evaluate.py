"""Log loss on hidden labels: one half of them during a run, the other half for the final measurement."""

import csv
import json
import math
from pathlib import Path

LABELS = Path(__file__).with_name("labels.csv")
FLOOR = 1e-4
"""Bounds the loss of one row, and with it how much one score can tell about the labels."""


def grade_submission(submission_path, context):
    labels = list(csv.DictReader(LABELS.read_text().splitlines()))
    try:
        probabilities = read(submission_path, len(labels))
    except json.JSONDecodeError as error:
        return {"valid": False, "score": None, "message": f"not valid JSON: {error}"}
    except (ValueError, RecursionError) as error:
        return {"valid": False, "score": None, "message": str(error)}
    part = "held_out" if context.get("metadata", {}).get("final") else "public"
    losses = [
        -math.log(max(FLOOR, probability if label["failed"] == "1" else 1 - probability))
        for probability, label in zip(probabilities, labels, strict=True)
        if label["part"] == part
    ]
    return {
        "valid": True,
        "score": round(math.fsum(losses) / len(losses), 4),
        "message": f"log loss on the {len(losses)} {part.replace('_', '-')} rows",
    }


def is_better(new, old):
    return new < old


def read(path, count):
    submission = json.loads(Path(path).read_bytes())
    probabilities = submission.get("probabilities") if isinstance(submission, dict) else None
    if not isinstance(probabilities, list) or len(probabilities) != count:
        raise ValueError(f"probabilities must be a list of {count} numbers")
    for i, probability in enumerate(probabilities):
        if type(probability) not in (int, float) or not 0 <= probability <= 1:
            raise ValueError(f"probabilities[{i}] must be a finite number from 0 to 1")
    return probabilities
