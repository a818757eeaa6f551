"""Progress on stderr: one live line on a terminal, plain lines elsewhere.

Any pipeline's events show here: `stage` (title, and the total to be done), `note` (text), `waiting`,
and `rollout` or `progress`, which each count one toward the stage's total.
"""

import os
import shlex
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from envopt.core.display import plain

if TYPE_CHECKING:
    from rich.status import Status

    from envopt.store.run import Event

PLAIN_SECONDS = 10
QUIET_SECONDS = 5


class Progress:
    def __init__(self, status: "Status | None") -> None:
        self._status = status
        self._title, self._done, self._total, self._spend = "", 0, 0, ""
        self._printed_at = 0.0
        self._run = ""

    def __call__(self, event: "Event") -> None:
        data = event.data
        if data.get("budget") is not None:
            self._spend = f", ${data['spent_usd']:.2f} of ${data['budget']:.2f} spent"
        if event.kind == "stage":
            self._title, self._done, self._total = data.get("title", ""), 0, data.get("total", 0)
            self._printed_at = 0
        elif event.kind in ("rollout", "progress"):
            self._done += 1
        elif event.kind == "note":
            self._print(data["text"])
            return
        elif event.kind == "waiting" and not self._run:
            self._run = shlex.quote(data["run"])
            self._print(f"A turn is waiting for the external agent: envopt external next {self._run}")
        self._update()

    def say(self, title: str) -> None:
        self._title = title
        self._update()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """The live line would run over a question."""
        if self._status:
            self._status.stop()
        yield
        if self._status:
            self._status.start()

    def _update(self) -> None:
        line = self._title + (f": {self._done}/{self._total}" if self._total else "") + self._spend
        if self._status:
            from rich.text import Text

            self._status.update(Text(plain(line)))
        elif self._title and time.monotonic() - self._printed_at > PLAIN_SECONDS:
            self._printed_at = time.monotonic()
            self._print(line)

    def _print(self, line: str) -> None:
        if self._status:
            self._status.console.print(plain(line), markup=False, highlight=False, emoji=False)
        else:
            click.echo(plain(line), err=True)


@contextmanager
def show_progress() -> Iterator[Progress]:
    """A listener to pass as a pipeline's `progress`."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield Progress(None)
        return
    from rich.console import Console

    with Console(stderr=True).status("Starting") as status:
        yield Progress(status)


@contextmanager
def show_build_progress() -> Iterator[None]:
    """The compiler logs each file and table that it comes to. A long build shows the latest one."""
    import logging

    log, ended = logging.getLogger("envopt.progress"), threading.Event()
    latest, started = "Looking at the files", time.monotonic()

    def note(record: logging.LogRecord) -> bool:
        nonlocal latest
        latest = record.getMessage()
        return False

    def tick(progress: Progress) -> None:
        while not ended.wait(0.5):
            if (seconds := time.monotonic() - started) > QUIET_SECONDS:
                progress.say(f"{latest} ({seconds:.0f} s)")

    log.setLevel(logging.INFO)
    log.addFilter(note)
    with show_progress() as progress:
        ticker = threading.Thread(target=tick, args=(progress,), daemon=True)
        ticker.start()
        try:
            yield
        finally:
            ended.set()
            ticker.join()
            log.removeFilter(note)
