"""`envopt research` and `envopt research init`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from envopt.cli.grade import grading_options
from envopt.cli.options import options_of, out_option
from envopt.cli.output import json_option, show, table
from envopt.cli.progress import show_progress
from envopt.research.flags import ResearchFlags

if TYPE_CHECKING:
    from envopt.research.records import ResearchResult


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
    show(result, as_json, "\n".join([*lines, *result.notes]))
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
@options_of(ResearchFlags)
@out_option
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
