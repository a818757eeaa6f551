"""Checks a TriMul kernel against a float64 reference. The kernel runs in another sandbox, through `run`."""

import json
import math
import random
import shlex
import statistics
from itertools import product
from pathlib import Path

import numpy as np
from cases import make_row, make_weights

HERE = Path(__file__).parent
TOLERANCE = 0.02
SMALL = [(8, 2, 128), (16, 1, 384)]
TIMED = [
    (256, 2, 128), (768, 1, 128), (256, 2, 384), (512, 1, 128), (1024, 1, 128), (768, 1, 384), (1024, 1, 384)
]  # fmt: skip
PICK = """
import json, sys, numpy
name, places = json.load(sys.stdin)
output = numpy.load(name, mmap_mode="r")
fits = output.ndim == 4 and all(at < size for place in places for at, size in zip(place, output.shape))
print(json.dumps({"shape": output.shape, "values": [output[tuple(at)].tolist() for at in places if fits]}))
"""


def grade_submission(submission_path, context):
    run = context["run"]
    try:
        send(run, submission_path)
        small = [case_of(*choice, timed=False) for choice in product(SMALL, (False, True), (False, True))]
        if measure(run, small)["device"] == "cpu":
            message = f"correct on {len(small)} small cases on the CPU; without a GPU it is not timed"
            return {"valid": True, "score": None, "message": message}
        cases = [case_of(shape, i % 2 == 1, i % 3 == 2, timed=True) for i, shape in enumerate(TIMED)]
        times = [measure(run, [case])["microseconds"][0] for case in cases]
        if not all(isinstance(time, float) and 0 < time < math.inf for time in times):
            raise ValueError("the kernel's times are not positive numbers")
    except json.JSONDecodeError as error:
        return {"valid": False, "score": None, "message": f"not valid JSON: {error}"}
    except ValueError as error:
        return {"valid": False, "score": None, "message": str(error)}
    return {
        "valid": True,
        "score": statistics.geometric_mean(times),
        "message": "correct; the score is the geometric mean in microseconds",
        "public_metrics": {str(shape): time for shape, time in zip(TIMED, times, strict=True)},
    }


def is_better(new, old):
    return new < old


def case_of(shape, masked, cauchy, timed):
    sizes = dict(zip(("n", "batch", "dim"), shape, strict=True))
    return sizes | {"masked": masked, "cauchy": cauchy, "timed": timed, "seed": random.getrandbits(62)}


def send(run, submission_path):
    submission = json.loads(Path(submission_path).read_bytes())
    if not isinstance(submission, dict) or not isinstance(submission.get("kernel_code"), str):
        raise ValueError("kernel_code must be a string of Python that defines custom_kernel(data)")
    sources = {name: (HERE / name).read_text() for name in ("cases.py", "worker.py")}
    for name, source in (sources | {"kernel.py": submission["kernel_code"]}).items():
        run(f"mkdir -p .trimul && cat > .trimul/{name}", stdin=source)


def measure(run, cases):
    report = ask(run, "worker.py", cases, ("device", "microseconds"))
    for number, case in enumerate(cases):
        check(run, f"output-{number}.npy", case)
    return report


def ask(run, arguments, question, keys):
    result = run(f"cd .trimul && python {arguments}", stdin=json.dumps(question), timeout=600)
    if result.exit_code != 0 or not result.stdout.strip():
        reason = "ran out of time" if result.timed_out else f"failed: {result.stderr[-2000:]}"
        raise ValueError(f"the kernel {reason}")
    answer = json.loads(result.stdout.splitlines()[-1])
    if not isinstance(answer, dict) or tuple(answer) != keys:
        raise ValueError("the kernel ended the program early")
    return answer


def check(run, name, case):
    """Compare whole rows of channels, at places that are drawn only after the kernel has ended."""
    n = case["n"]
    rows, columns = (random.sample(range(n), min(n, 16)) for _ in range(2))
    places = list(product(range(case["batch"]), rows, columns))
    output = ask(run, f"-c {shlex.quote(PICK)}", [name, places], ("shape", "values"))
    shape = [case["batch"], n, n, case["dim"]]
    if output["shape"] != shape:
        raise ValueError(f"the output has shape {output['shape']} and should have {shape}")
    expected = np.concatenate([reference(case, batch, rows, columns) for batch in range(case["batch"])])
    values = np.array(output["values"], float)
    if values.shape != expected.shape or not np.allclose(values, expected, rtol=TOLERANCE, atol=TOLERANCE):
        raise ValueError(f"wrong output for shape {shape}, masked={case['masked']}, cauchy={case['cauchy']}")


def reference(case, batch, rows, columns):
    """output[batch, i, j] for each i in rows and j in columns."""
    weights = {name: values.astype(float) for name, values in make_weights(case).items()}

    def normed(values, name):
        centered = values - values.mean(-1, keepdims=True)
        scaled = centered / np.sqrt(centered.var(-1, keepdims=True) + 1e-5)
        return scaled * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def gate(z, name):
        return 0.5 + 0.5 * np.tanh(z @ weights[f"{name}_gate.weight"].T / 2)

    def side(name, indices):
        x, mask = (
            np.array(part, float) for part in zip(*(make_row(case, batch, i) for i in indices), strict=True)
        )
        z = normed(x, "norm")
        return z, mask[..., None] * (z @ weights[f"{name}_proj.weight"].T) * gate(z, name)

    (z, left), (_, right) = side("left", rows), side("right", columns)
    mixed = normed(np.einsum("ikh,jkh->ijh", left, right), "to_out_norm")
    return ((mixed * gate(z[:, columns], "out")) @ weights["to_out.weight"].T).reshape(-1, case["dim"])
