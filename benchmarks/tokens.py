"""The built-in token estimate against tiktoken, on real transcripts."""

import time
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.data import data_option


def transcripts(data: Path) -> Iterator[tuple[str, list[str]]]:
    """The name of each transcript's set, and the pieces of text that a breakdown counts."""
    from envopt.trajectory.logs.read import Logs
    from envopt.trajectory.reference import call_text

    for name in ("trials", "tau-airline-gpt-4o.json.gz"):
        for logged in Logs([data / "transcripts" / name]):
            turns = logged.trajectory.turns
            calls = [call for turn in turns for call in turn.tool_calls]
            yield (
                name,
                [*(t.message for t in turns), *map(call_text, calls), *(c.result or "" for c in calls)],
            )


@click.command()
@data_option
def main(data: Path) -> None:
    """How far the token estimate is from o200k_base, whose file must be on disk."""
    from envopt.trajectory.tokens import ENCODING, ESTIMATE, token_counter

    counters = [token_counter(ESTIMATE), token_counter(ENCODING)]
    seconds, counts = [0.0, 0.0], {}
    for name, texts in transcripts(data):
        pair = []
        for index, counter in enumerate(counters):
            started = time.process_time()
            pair.append(sum(map(counter.count, texts)))
            seconds[index] += time.process_time() - started
        counts.setdefault(name, []).append(pair)
    for name, pairs in counts.items():
        errors = [estimate / exact - 1 for estimate, exact in pairs]
        estimate, exact = map(sum, zip(*pairs, strict=True))
        click.echo(
            f"{name}: {estimate / exact - 1:+.1%} in all; {min(errors):+.1%} to {max(errors):+.1%} "
            f"over {len(pairs)} transcripts"
        )
    click.echo(f"The estimate is {seconds[1] / seconds[0]:.1f} times as fast as tiktoken.")
