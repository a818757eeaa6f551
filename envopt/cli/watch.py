"""`envopt watch`."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from envopt.cli.output import json_option, show
from envopt.core.display import plain

if TYPE_CHECKING:
    from envopt.runs.watch import Glance

REPEAT_SECONDS = 30


@click.command("watch")
@click.argument("run")
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="On 127.0.0.1.  [default: a free one]")
@click.option("--do", multiple=True, metavar="ORDER", help="Give an order, and exit.")
@click.option("--yes", is_flag=True, help="In a terminal, set a budget below the spend without asking.")
@click.option("--once", is_flag=True, help="Say where the run stands, and exit. So does --json.")
@click.option("--snapshot", metavar="FILE", help="Write the page as one static file, and exit.")
@json_option
def command(
    run: str, port: int, do: tuple[str, ...], yes: bool, once: bool, snapshot: str | None, as_json: bool
) -> None:
    """Follow and steer a run, on a live web page and in the terminal, until Ctrl-C.

    \b
    Type an order, or give it with --do:
      pause | continue | budget USD             for any run
      message ID TEXT | stop ID | answer TEXT   for research; the start of an ID is enough
    """
    from envopt import api

    yes = yes or not os.isatty(0)  # A script cannot be asked.
    if do or once or snapshot or as_json:
        glance = _watch_once(run, do, snapshot, yes)
        done = [*(f"Sent: {order}" for order in do), *([f"Wrote {snapshot}"] if snapshot else [])]
        show(glance, as_json, "\n".join(done) or glance.text)
        return
    with suppress(KeyboardInterrupt):
        api.watch(run, port=port, each=Terminal(run, yes).show)


def _watch_once(run: str, do: tuple[str, ...], snapshot: str | None, yes: bool) -> "Glance":
    from envopt import api
    from envopt.core.errors import BadInput
    from envopt.runs.orders import BelowSpend

    try:
        return api.watch(run, do=do, snapshot=snapshot, yes=yes)
    except BelowSpend as question:
        if not click.confirm(str(question), err=True):
            raise BadInput("no order was sent") from None
    return api.watch(run, do=do, snapshot=snapshot)


class Terminal:
    """Prints the run when something has happened, and leaves the line that is being typed alone otherwise."""

    def __init__(self, run: str, yes: bool) -> None:
        self._run, self._yes = run, yes
        self._news: object = None
        self._quiet = 0

    def show(self, glance: "Glance") -> bool:
        from envopt.runs.orders import ORDERS

        if self._news is None:
            # In the background, reading the terminal then fails, where it would stop the process.
            signal.signal(signal.SIGTTIN, signal.SIG_IGN)
            click.echo(f"Page: {glance.url}\nOrders: {ORDERS}. An empty line shows the run again.")
            threading.Thread(target=self._take_orders, daemon=True).start()
        states = [assignment.state for assignment in glance.assignments]
        news: tuple[object, ...] = (
            glance.state,
            glance.stage.rpartition(" of ")[2],
            glance.budget,
            glance.best_score,
            states,
        )
        news += (sorted(set(glance.failing_calls.values())), glance.unread)
        self._quiet += 1
        if news != self._news or (glance.live and self._quiet >= REPEAT_SECONDS):
            self._news, self._quiet = news, 0
            click.echo(f"\n{plain(glance.unread) or glance.text}")
        return True

    def _take_orders(self) -> None:
        # Unbuffered, because Python cannot exit while a thread holds the lock of sys.stdin.
        with suppress(OSError), open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as typed:
            lines = (raw.decode(errors="replace").strip() for raw in typed)
            for line in lines:
                try:
                    click.echo(self._give(line, lines))
                except Exception as error:  # A bad order or a failed read: the next order may work.
                    click.echo(plain(str(error)), err=True)

    def _give(self, order: str, later: Iterator[str]) -> str:
        from envopt import api
        from envopt.runs.orders import BelowSpend

        if not order:
            return api.watch(self._run).text
        try:
            api.watch(self._run, do=[order], yes=self._yes)
        except BelowSpend as question:
            click.echo(f"{question} [y/N]")
            if next(later, "").lower() not in ("y", "yes"):
                return "Not sent."
            api.watch(self._run, do=[order])
        return "Sent."
