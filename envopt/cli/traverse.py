"""`envopt traverse`."""

import math
import shlex
from typing import TYPE_CHECKING, Any

import click

from envopt.cli.options import options_of, out_option
from envopt.cli.output import json_option, show, table
from envopt.cli.progress import show_progress
from envopt.traverse.flags import TraverseFlags

if TYPE_CHECKING:
    from envopt.traverse.results import TraverseResult
    from envopt.traverse.serve import Served


@click.command("traverse")
@click.argument("environments", metavar="ENVIRONMENT...", nargs=-1, required=True)
@click.option("--agent", metavar="AGENT", help="Who plays.  [default: explorer, which is free]")
@click.option(
    "--variant",
    "variants",
    multiple=True,
    metavar="NAME|FILE",
    help="baseline, stop-and-report, controlled-reset or a prompt file. Each is compared with the first.",
)
@click.option(
    "--reference",
    "references",
    multiple=True,
    metavar="[ENVIRONMENT=]FILE",
    help="An environment's own variant. The others are measured by how much of the gap to it they close.",
)
@click.option("--layer", metavar="LAYER", help="Play each variant with this layer as well as without.")
@click.option(
    "--serve", type=int, metavar="PORT", help="Only host one game on loopback, for your own client."
)
@options_of(TraverseFlags)
@out_option
@json_option
def command(environments: tuple[str, ...], serve: int | None, as_json: bool, **options: Any) -> None:
    """Run one unchanged agent across interactive environments, and compare variants of its scaffolding.

    \b
    ENVIRONMENT is a name, with options after a colon:
      counter[:TARGET]
      maze[:SIZE][,river=BOOL][,pits=N][,exit_key][,boat][,grenades][,flashlight][,curriculum]
      terminal[:FOLDER or bundled task][,images][,keep_running]
      arc[:GAME][,folder=DIR][,python=PATH][,download]
      http://HOST:PORT[,game=ALIAS][,solved=TEXT]   (an EnvTraverse server)
    """
    from envopt import api

    if serve is not None:
        _serve(environments, serve, as_json, options)
        return
    with show_progress() as progress:
        result = api.traverse(environments, progress=progress, **options)
    show(result, as_json, summary(result))


def summary(result: "TraverseResult") -> str:
    from envopt.traverse.text import caveats, comparison_table, summary_table, verdicts

    tables = [table(t.header, t.rows) for t in (summary_table(result), comparison_table(result)) if t.rows]
    lines = [*verdicts(result), *caveats(result), f"Report: envopt report {shlex.quote(result.run)}"]
    return "\n\n".join([*tables, "\n".join(lines)])


def _serve(environments: tuple[str, ...], port: int, as_json: bool, options: dict[str, Any]) -> None:
    from envopt import api

    of_a_run = {name: options.pop(name) for name in ("agent", "variants", "references", "layer", "out")}
    if any(of_a_run.values()):
        raise click.UsageError(
            "--serve runs no agent: drop --agent, --variant, --reference, --layer and --out"
        )
    if len(environments) > 1:
        raise click.UsageError("--serve hosts one environment")

    def ready(url: str) -> None:
        click.echo(f"Serving at {url}, until Ctrl-C.", err=True)

    def ended(result: "Served") -> None:
        ending = "Solved" if result.solved else "Not solved"
        show(result, as_json, f"{ending} after {result.actions} actions: {result.metric} {result.score:.2f}")

    api.serve(environments[0], port, ready=ready, ended=ended, linger=math.inf, **options)
