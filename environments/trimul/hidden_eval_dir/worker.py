"""Runs the submitted kernel, in the submission's sandbox. It knows the inputs and never the right output."""

import json
import os
import statistics
import sys

import numpy as np
from cases import HIDDEN, make_row, make_weights

try:
    import torch
except ImportError:
    torch = None

DEVICE = "cuda" if torch and torch.cuda.is_available() else "cpu"


def make_data(case):
    x = np.empty((case["batch"], case["n"], case["n"], case["dim"]), np.float32)
    mask = np.empty(x.shape[:3], np.float32)
    for batch, i in np.ndindex(*x.shape[:2]):
        x[batch, i], mask[batch, i] = make_row(case, batch, i)
    weights = {name: placed(values) for name, values in make_weights(case).items()}
    return placed(x), placed(mask), weights, {"dim": case["dim"], "hidden_dim": HIDDEN}


def placed(array):
    return torch.from_numpy(array).to(DEVICE) if torch else array


def timed(kernel, case):
    """Mean microseconds, and the output of the last timed call.

    Every call but the last has its own scrambled input, so that remembering an output cannot pass.
    """
    x, *rest = make_data(case)
    kernel((x.roll(1, 1), *rest))
    times = []
    while True:
        last = settled(times)
        data = (x if last else x.roll(len(times) + 2, 1), *rest)
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda.synchronize()
        start.record()
        output = kernel(data)
        torch.cuda.synchronize()  # Before the end is marked, so that work on other streams counts.
        end.record()
        end.synchronize()
        times.append(1000 * start.elapsed_time(end))
        if last:
            return statistics.fmean(times), output


def settled(times):
    if len(times) < 3:
        return False
    error = statistics.stdev(times) / len(times) ** 0.5 / statistics.fmean(times)
    return error < 0.001 or len(times) >= 99 or sum(times) > 30e6


def main(cases):
    if DEVICE == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"
    from kernel import custom_kernel

    times = []
    for number, case in enumerate(cases):
        microseconds, output = timed(custom_kernel, case) if case["timed"] else (None, None)
        if output is None:
            output = custom_kernel(make_data(case))
        if torch and torch.is_tensor(output):
            output = output.detach().float().cpu().numpy()
        np.save(f"output-{number}.npy", np.asarray(output, np.float32))
        times.append(microseconds)
    print("\n" + json.dumps({"device": DEVICE, "microseconds": times}))


if __name__ == "__main__":
    main(json.load(sys.stdin))
