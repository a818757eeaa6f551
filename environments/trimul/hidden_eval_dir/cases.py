"""Inputs from a seed. Each row has its own generator, so the evaluator makes only the rows it checks."""

import numpy as np

HIDDEN = 128


def make_weights(case):
    chance, dim = np.random.default_rng([case["seed"], 0]), case["dim"]
    shapes = dict.fromkeys(("left_proj", "right_proj", "left_gate", "right_gate", "out_gate"), (HIDDEN, dim))
    weights = {
        f"{name}.weight": chance.standard_normal(shape) / np.sqrt(shape[1])
        for name, shape in (shapes | {"to_out": (dim, HIDDEN)}).items()
    }
    for name, size in (("norm", dim), ("to_out_norm", HIDDEN)):
        weights[f"{name}.weight"], weights[f"{name}.bias"] = chance.standard_normal((2, size))
    return {name: values.astype(np.float32) for name, values in weights.items()}


def make_row(case, batch, i):
    """x[batch, i] and mask[batch, i]."""
    chance, shape = np.random.default_rng([case["seed"], 1, batch, i]), (case["n"], case["dim"])
    x = 2 * chance.standard_cauchy(shape) if case["cauchy"] else chance.standard_normal(shape)
    mask = chance.integers(2, size=case["n"]) if case["masked"] else np.ones(case["n"])
    return x.astype(np.float32), mask.astype(np.float32)
