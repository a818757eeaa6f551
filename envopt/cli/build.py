"""envopt build"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from envopt.cli.options import options_of
from envopt.cli.output import json_option, show
from envopt.cli.progress import show_build_progress
from envopt.core.display import counted
from envopt.rollout.flags import RolloutFlags

if TYPE_CHECKING:
    from envopt.compiler.catalog.update import Coverage

LISTED = 20


@click.command("build")
@click.argument("workspace", type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="The folder to write the layer to."
)
@click.option(
    "--recipe",
    metavar="RECIPE",
    help="lean, documents, repository, code, full or advice; or parts, as in advice+catalog+brief=300. "
    "By default it suits the files.",
)
@options_of(RolloutFlags, "include", "exclude", "ref", "scope")
@json_option
def command(workspace: Path, out: Path, as_json: bool, **options: Any) -> None:
    """Compile a workspace into a layer: a guide, a brief, a catalog and a mirror. Needs no model."""
    from envopt import api

    with show_build_progress():
        built = api.build(workspace, out, **options)
    install = shlex.join(["envopt", "apply", str(out), str(workspace)])
    lines = [
        f"Wrote the layer, by the recipe {built.recipe}. To use it: {install}" + " --mcp" * bool(built.tools)
    ]
    lines += built.notes
    if built.tools:
        lines.append(f"Tools of its services: {built.tools:,}.")
    if built.files or not (built.tools or built.recipe == "advice"):
        lines.append(describe_coverage(built))
    show(built, as_json, "\n".join(lines))


def describe_coverage(coverage: "Coverage") -> str:
    lines = [f"Not read: {file.source}: {file.reason}" for file in coverage.unreadable[:LISTED]]
    if len(coverage.unreadable) > LISTED:
        lines.append(f"... and {len(coverage.unreadable) - LISTED:,} more, which --json lists")
    if coverage.secrets:
        more = len(coverage.secrets) - LISTED
        named = ", ".join(coverage.secrets[:LISTED]) + f" and {more:,} more, which --json lists" * (more > 0)
        lines.append(f"Secrets were masked in what is derived from: {named}")
    share = f"{int(coverage.coverage * 1000) / 10:g}%"
    made = f"{counted(coverage.tables, 'table')} and {counted(coverage.documents, 'document')}"
    return "\n".join(
        [
            *lines,
            f"Coverage {share}: read {coverage.read:,} of {counted(coverage.files, 'file')} into {made}.",
        ]
    )
