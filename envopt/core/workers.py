"""Reading in other processes, so that every core is used and a crash in a reader costs only one file.

`multiprocessing` would import the caller's main script again, and needs semaphores that a sandbox may lack.
"""

import atexit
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
SPARE_SECONDS = 10
"""For so long, one worker waits for the next `Workers`. Starting takes longer than reading most files."""


class _Worker(subprocess.Popen[bytes]):
    def __init__(self, *modules: str) -> None:
        self.origin, self._temporary = _origin(), new_scratch()
        path = os.pathsep.join(filter(None, sys.path))
        super().__init__(
            [sys.executable, "-P", "-m", __name__, *modules],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": path, "PYTHONHASHSEED": "0", "TMPDIR": str(self._temporary)},
            process_group=0,  # Ctrl-C is for the parent, which then ends its workers.
        )

    def end(self) -> None:
        with suppress(OSError), self:
            self.kill()
        discard(self._temporary)


_spares: dict[_Worker, threading.Timer] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_spares.clear)


def start_early(*modules: str) -> None:
    """Start a worker for the next `Workers`. It imports these modules while this process imports its own."""
    _keep(_Worker(*modules))


class Workers:
    def __init__(self, seconds: int = JOB_SECONDS, size: int = sys.maxsize) -> None:
        """`size` is the bytes that all the jobs read."""
        self._seconds = seconds
        self._count = min(os.cpu_count() or 1, MOST_WORKERS, 1 + size // BYTES_A_WORKER)
        self._threads = ThreadPoolExecutor(self._count)
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._started: list[_Worker] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if not _spares:
            with suppress(queue.Empty):
                self._started.remove(spare := self._idle.get_nowait())
                _keep(spare)
        for process in self._started:
            process.kill()
        self._threads.shutdown()
        for process in self._started:  # One may have been starting just then.
            process.end()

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
            process = _spare_or_new()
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


def _origin() -> object:
    """What a worker inherits: the variables, the import path and the current folder."""
    return dict(os.environ), list(sys.path), os.stat(".")[1:3]


def _keep(worker: _Worker) -> None:
    _spares[worker] = timer = threading.Timer(SPARE_SECONDS, _end_spares)
    timer.daemon = True
    timer.start()


def _take_spares() -> Iterator[_Worker]:
    with suppress(KeyError):
        while True:
            worker, timer = _spares.popitem()
            timer.cancel()
            yield worker


@atexit.register
def _end_spares() -> None:
    for worker in _take_spares():
        worker.end()


def _spare_or_new() -> _Worker:
    for worker in _take_spares():
        if worker.origin == _origin() and worker.poll() is None:
            return worker
        worker.end()
    return _Worker()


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
