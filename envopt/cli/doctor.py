"""envopt doctor"""

from typing import Any

import click
from click.core import ParameterSource

from envopt.agents.flags import SettingsFlags
from envopt.cli.options import options_of
from envopt.cli.output import json_option, show, table


@click.command("doctor")
@click.option("--fetch-tokenizer", is_flag=True, help="Download tiktoken's encoding, for exact token counts.")
@click.option(
    "--target", metavar="AGENT", help="Try this agent on one tiny real task. Not taken from envopt.toml."
)
@options_of(SettingsFlags)
@json_option
@click.pass_context
def command(ctx: click.Context, /, target: str | None, as_json: bool, **options: Any) -> None:
    """Say what works on this machine, and how to fix what does not."""
    import json

    from envopt import api

    # A target in envopt.toml is there for runs, and must not make a plain `doctor` spend money.
    typed = ctx.get_parameter_source("target") is ParameterSource.COMMANDLINE
    health = api.doctor(target=target if typed else None, **options)
    rows = [
        ["ok" if check.ok else "no", check.name, ". ".join(filter(None, [check.detail, check.fix]))]
        for check in health.checks
    ]
    lines = [table(["", "check", "result"], rows)]
    if health.target and health.target.billed:
        lines += ["", "The provider's usage for each call:", *map(json.dumps, health.target.billed)]
    show(health, as_json, "\n".join(lines))
    if health.target and not health.target.passed:
        ctx.exit(1)
