"""Writes the problem's synthetic data. It is hidden because it is the answer."""

import csv
import math
import random
from pathlib import Path

HERE = Path(__file__).parent
FEATURES = ["age_years", "load", "temperature", "vibration", "days_since_service", "maker"]


def pump(chance):
    age, load, days = chance.uniform(0, 15), chance.uniform(0.2, 1), chance.randrange(365)
    temperature, vibration = chance.gauss(45 + 25 * load, 8), chance.lognormvariate(0.04 * age, 0.4)
    maker = chance.choice("ABC")
    risk = (
        -3.4
        + 0.06 * (age - 6) ** 2
        + 0.2 * max(0, temperature - 66)
        + 2.4 * vibration * days / 365
        + {"A": 0, "B": 6, "C": -4}[maker] * (load - 0.6)
        - 1
    )
    failed = int(chance.random() < 1 / (1 + math.exp(-risk)))
    return [round(age, 1), round(load, 2), round(temperature, 1), round(vibration, 2), days, maker, failed]


def write(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    chance = random.Random(20)
    train, test = ([pump(chance) for _ in range(count)] for count in (1200, 1000))
    parts = chance.sample(["public", "held_out"] * 500, 1000)
    write(HERE.parent / "data/train.csv", [*FEATURES, "failed"], train)
    write(HERE.parent / "data/test.csv", FEATURES, [row[:-1] for row in test])
    write(HERE / "labels.csv", ["failed", "part"], zip((row[-1] for row in test), parts, strict=True))
