"""envopt external"""

import sys

import click

from envopt.agents.flags import WAIT_SECONDS
from envopt.cli.output import json_option, show

_VERBATIM = {"ignore_unknown_options": True, "allow_interspersed_args": True}


@click.group("external")
def command() -> None:
    """Be the agent of a run that was started with `external`."""


@command.command("next")
@click.argument("run")
@click.option("--wait", default=WAIT_SECONDS, show_default=True, help="Seconds to wait for a turn.")
@json_option
def next_turn(run: str, wait: float, as_json: bool) -> None:
    """Claim a waiting turn, and print its id and prompt."""
    from envopt import api

    claim = api.external_next(run, wait)
    texts = {
        "claimed": f"id: {claim.id}\n\n{claim.prompt}",
        "none_waiting": "No turn is waiting yet. The run goes on: ask again.",
        "ended": "The run has ended.",
    }
    show(claim, as_json, texts[claim.status])


@command.command("exec", context_settings=_VERBATIM)
@click.argument("id")
@click.argument("words", metavar="COMMAND", nargs=-1)
@json_option
def execute(id: str, words: tuple[str, ...], as_json: bool) -> None:
    """Run a bash command in the turn's sandbox. Quote it, or give it on standard input."""
    from envopt import api

    result = api.external_exec(id, _text(words))
    show(result, as_json, result.output)


@command.command(context_settings=_VERBATIM)
@click.argument("id")
@click.argument("words", metavar="TEXT", nargs=-1)
@json_option
def answer(id: str, words: tuple[str, ...], as_json: bool) -> None:
    """Give the turn's answer, which ends it."""
    from envopt import api

    show(api.external_answer(id, _text(words)), as_json, "Answer recorded.")


def _text(words: tuple[str, ...]) -> str:
    return sys.stdin.read() if words in ((), ("-",)) else " ".join(words)
