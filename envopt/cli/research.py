"""`envopt research` and `envopt research init`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from envopt.cli.grade import grade_time_option, grading_options
from envopt.cli.options import out_option, settings_options, together
from envopt.cli.output import json_option, show, table
from envopt.cli.progress import show_progress

if TYPE_CHECKING:
    from envopt.research.records import ResearchResult

limit_options = together(
    click.option("--rounds", type=int, help="The most rounds of research.  [default: 5]"),
    click.option("--approaches", type=int, help="The most approaches in a round.  [default: 3]"),
    click.option("--prepare-time", metavar="TIME", help="Such as 90s, 20m or 1h30m.  [default: 30m]"),
    click.option("--propose-time", metavar="TIME", help="For each round's proposal.  [default: 20m]"),
    click.option("--implement-time", metavar="TIME", help="For each approach.  [default: 2h]"),
    click.option("--total-time", metavar="TIME", help="For the whole run."),
    click.option("--approach-budget", type=float, metavar="USD", help="[default: an even share of --budget]"),
    click.option("--max-submissions", type=int, help="For each approach."),
    click.option("--target-score", type=float, help="Stop once a score is this good."),
    click.option(
        "--plateau", type=int, help="Stop after this many rounds without a gain; 0 never.  [default: 3]"
    ),
    grade_time_option,
)
"""What `resume` can change."""


@click.command("init")
@click.argument("folder", metavar="DIR")
@grading_options
@json_option
def init(folder: str, as_json: bool, **options: Any) -> None:
    """Add the files that a problem folder lacks, and check its evaluator. Exit 1 if a check fails."""
    from envopt import api

    result = api.init_problem(folder, **options)
    rows = [("ok" if check.passed else "FAILED", check.name, check.detail) for check in result.checks]
    written = [f"Wrote {name}" for name in result.written]
    lines = [*written, f"A {result.better} score is better.", table(("", "check", "result"), rows)]
    show(result, as_json, "\n".join(lines))
    if not result.ok:
        sys.exit(1)


class Research(click.Command):
    """A command whose first word may instead be `init`."""

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        if args[:1] != ["init"]:
            return super().make_context(info_name, args, parent, **extra)
        defaults = (parent.default_map or {}).get("research") if parent else None
        return init.make_context("research init", args[1:], parent, default_map=defaults, **extra)


@click.command("research", cls=Research)
@click.argument("problem")
@click.option("--agent", metavar="AGENT", help="Who prepares, proposes and implements.")
@click.option("--proposer", metavar="AGENT", help="Another agent for the proposals.")
@limit_options
@click.option("--min-gain", type=float, help="A smaller improvement is no gain.  [default: 1e-9]")
@click.option("--prepare/--no-prepare", default=True, help="Whether there is a prepare stage.")
@click.option(
    "--command-time", metavar="TIME", help="For each command of shell and external.  [default: 30m]"
)
@click.option("--answer-time", metavar="TIME", help="How long a question waits for you.  [default: 30m]")
@click.option("--gpus", metavar="auto|none|CARD,...", help="The GPUs to lease to agents.  [default: auto]")
@out_option
@settings_options
@json_option
def command(problem: str, as_json: bool, **options: Any) -> None:
    """Have agents improve a score, in rounds of proposals and parallel implementations.

    \b
    PROBLEM is a folder, or one of these:
      circle-packing, erdos-overlap, autocorrelation, trimul, pump-failure
    `envopt research init DIR` starts a problem of your own, and checks its evaluator.
    """
    from envopt import api

    with show_progress() as progress:
        result = api.research(problem, progress=progress, **options)
    show(result, as_json, summary(result))


def summary(result: "ResearchResult") -> str:
    from envopt.research.text import conclusions

    exported = [f"Solution: {result.best.folder}"] if result.best else []
    return "\n".join([*conclusions(result), *exported, f"Page: {result.run}/report.html"])
