"""The `envopt` command. Modules here import only click at the top, so that `--help` is quick."""

import importlib
import sqlite3
import sys

import click

from envopt.cli.config import load_defaults

COMMANDS = (
    "optimize", "evaluate", "resume", "report", "watch", "transfer", "profile",
    "build", "apply", "refresh", "audit", "tasks", "external",
    "research", "grade", "traverse", "demo", "doctor",
)  # fmt: skip


class Commands(click.Group):
    """Each command is the attribute `command` of the module of its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"envopt.cli.{cmd_name}").command
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="envopt-agents")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """Cut what LLM agents cost by improving their workspace, and prove the saving."""
    ctx.default_map = load_defaults(ctx)


def main() -> None:
    try:
        cli(prog_name="envopt")
    except Exception as error:
        from envopt.core.display import plain
        from envopt.core.errors import BadInput, EnvoptError

        if not isinstance(error, EnvoptError | OSError | sqlite3.OperationalError):
            raise
        click.echo(f"Error: {plain(str(error))}", err=True)
        sys.exit(2 if isinstance(error, BadInput) else 1)
