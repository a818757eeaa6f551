"""Calls a problem's evaluator, in the evaluator's sandbox. It needs only the standard library.

It speaks to the coordinator on stdin and stdout: a line with a length, then that many bytes of JSON.
"""

import base64
import importlib.util
import json
import os
import sys
import threading
import traceback
from types import SimpleNamespace
from typing import Any


class Coordinator:
    def __init__(self) -> None:
        # The evaluator may print, or start programs that read: neither may touch this channel.
        self._replies, self._requests = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._turn = threading.Lock()

    def send(self, **message: object) -> None:
        data = json.dumps(message, default=_plain).encode()
        self._requests.write(b"%d\n%s" % (len(data), data))
        self._requests.flush()

    def receive(self) -> Any:
        return json.loads(self._replies.read(int(self._replies.readline())))

    def run(self, command: str, stdin: "str | bytes" = b"", timeout: float = 600) -> SimpleNamespace:
        """Run submitted code, in a sandbox that holds the submission's files and not the evaluator."""
        data = stdin.encode() if isinstance(stdin, str) else stdin
        with self._turn:
            self.send(run=str(command), stdin=base64.b64encode(data).decode(), timeout=float(timeout))
            return SimpleNamespace(**self.receive())


class Context(dict):  # type: ignore[type-arg]
    """Plain data, since an evaluator may log it or send it to another process. Only a look-up finds `run`."""

    def __init__(self, data: "dict[str, Any]", coordinator: Coordinator) -> None:
        super().__init__(data)
        self._run = coordinator.run

    def __missing__(self, key: str) -> Any:
        return {"run": self._run}[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self._run if key == "run" else super().get(key, default)

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


def _plain(value: Any) -> Any:
    """NumPy's values, fractions and decimals."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return float(value) if hasattr(value, "__float__") else str(value)


def load(path: str) -> Any:
    sys.path[0] = os.path.dirname(path)
    spec = importlib.util.spec_from_file_location("evaluate", path)
    assert spec and spec.loader
    evaluator = sys.modules["evaluate"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(evaluator)
    for name in ("grade_submission", "is_better"):
        if not callable(getattr(evaluator, name, None)):
            raise NameError(f"evaluate.py does not define {name}")
    return evaluator


def rank(evaluator: Any, scores: "list[float]") -> "list[int]":
    """Positions, best first. A score passes only those that it beats, so a tie goes to the earlier."""
    order: list[int] = []
    for new, score in enumerate(scores):
        others = (scores[old] for old in order)
        beaten = (at for at, old in enumerate(others) if score != old and evaluator.is_better(score, old))
        order.insert(next(beaten, len(order)), new)
    return order


def main() -> None:
    coordinator = Coordinator()
    request = coordinator.receive()
    try:
        evaluator = load(request["evaluator"])
        if "scores" in request:
            coordinator.send(result=rank(evaluator, request["scores"]))
        else:
            context = Context(request["context"], coordinator)
            coordinator.send(result=evaluator.grade_submission(request["submission"], context))
    except BaseException as error:
        coordinator.send(failed=type(error).__name__, detail=traceback.format_exc())


if __name__ == "__main__":
    main()
