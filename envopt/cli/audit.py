"""envopt audit"""

import sys
from typing import Any

import click

from envopt.cli.output import json_option, show


@click.command("audit")
@click.argument("layer")
@click.option("--workspace", metavar="DIR", help="The workspace that the layer is for.  [default: the run's]")
@click.option(
    "--tasks", metavar="FILE", help="The tasks that it must not have memorized.  [default: the run's]"
)
@click.option("--allow-unisolated", is_flag=True, help="Run the layer's programs even with no isolation.")
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Check LAYER, or a run's layer, for stored answers, lost information, secrets and broken tools.

    Exit 1 if it is rejected.
    """
    from envopt import api

    result = api.audit(**options)
    lines = [*map(str, result.findings), *(f"not checked: {gap}" for gap in result.unchecked)]
    show(
        result,
        as_json,
        "\n".join([*lines, "The layer passes." if result.passed else "The layer is rejected."]),
    )
    if not result.passed:
        sys.exit(1)
