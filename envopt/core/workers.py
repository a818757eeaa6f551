"""Reading in other processes, so that every core is used and a crash in a reader costs only one file.

`multiprocessing` would import the caller's main script again, and needs semaphores that a sandbox may lack.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypeVar

from envopt.core.collection import without_collection
from envopt.core.scratch import discard, new_scratch

Job = TypeVar("Job")
Done = TypeVar("Done")

JOB_SECONDS = 300
MOST_WORKERS = 4
"""More would only wait for the one process that writes the catalog."""
BYTES_A_WORKER = 200_000
"""Less is read in the time that another worker would take to start."""

_early: list[subprocess.Popen[bytes]] = []


def start_early(*modules: str) -> None:
    """Start a worker for the next `Workers`. It imports these modules while this process imports its own."""
    _early.append(_start(new_scratch(), *modules))


class Workers:
    def __init__(self, seconds: int = JOB_SECONDS, size: int = sys.maxsize) -> None:
        """`size` is the bytes that all the jobs read."""
        self._seconds = seconds
        self._count = min(os.cpu_count() or 1, MOST_WORKERS, 1 + size // BYTES_A_WORKER)
        self._threads = ThreadPoolExecutor(self._count)
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
        self._started: list[subprocess.Popen[bytes]] = []
        self._temporary = new_scratch()
        while _early:
            self._started.append(_early.pop())
            self._idle.put(self._started[-1])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._started:
            process.kill()
        self._threads.shutdown()
        for process in self._started:  # One may have been starting just then.
            with suppress(OSError), process:
                process.kill()
        discard(self._temporary)

    def map(self, function: Callable[[Job], Done], jobs: Iterable[Job], ahead: int) -> Iterator[Done | None]:
        """Results in order, at most `ahead` of them waiting. None where a worker died or took too long."""
        waiting: deque[Future[Any]] = deque()
        for job in jobs:
            waiting.append(self._threads.submit(self.call, function, job))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def call(self, function: Callable[[Job], Done], job: Job) -> Done | None:
        """None if the worker died or took too long."""
        try:
            process = self._idle.get_nowait()
        except queue.Empty:
            process = _start(self._temporary)
            self._started.append(process)
        assert process.stdin and process.stdout
        timer = threading.Timer(self._seconds, process.kill)
        timer.start()
        try:
            pickle.dump((function, job), process.stdin)
            process.stdin.flush()
            result: Done | Exception = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            return None
        finally:
            timer.cancel()
        self._idle.put(process)
        if isinstance(result, Exception):
            raise result
        return result


def _start(temporary: Path, *modules: str) -> subprocess.Popen[bytes]:
    path = os.pathsep.join(filter(None, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *modules],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": path, "PYTHONHASHSEED": "0", "TMPDIR": str(temporary)},
        process_group=0,  # Ctrl-C is for the parent, which then ends its workers.
    )


def _serve() -> None:
    """Until the parent closes the pipe, or dies."""
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a reader prints must not land among the results.
    for module in sys.argv[1:]:
        import_module(module)
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, job = pickle.load(sys.stdin.buffer)
            try:
                with without_collection():
                    result = function(job)
            except Exception as error:
                result = error
            pickle.dump(result, results)
            results.flush()


if __name__ == "__main__":
    _serve()
