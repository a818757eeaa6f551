"""envopt doctor"""

import click

from envopt.cli.output import json_option, show, table


@click.command("doctor")
@click.option("--fetch-tokenizer", is_flag=True, help="Download tiktoken's encoding, for exact token counts.")
@json_option
def command(fetch_tokenizer: bool, as_json: bool) -> None:
    """Say what works on this machine, and how to fix what does not."""
    from envopt import api

    health = api.doctor(fetch_tokenizer=fetch_tokenizer)
    rows = [
        ["ok" if check.ok else "no", check.name, ". ".join(filter(None, [check.detail, check.fix]))]
        for check in health.checks
    ]
    show(health, as_json, table(["", "check", "result"], rows))
