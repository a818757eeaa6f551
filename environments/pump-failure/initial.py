"""Writes submission.json: the training set's failure rate, for every pump."""

import csv
import json
from pathlib import Path

train, test = (
    list(csv.DictReader(Path(f"data/{name}.csv").read_text().splitlines())) for name in ("train", "test")
)
rate = sum(int(row["failed"]) for row in train) / len(train)
Path("submission.json").write_text(json.dumps({"probabilities": [rate] * len(test)}))
