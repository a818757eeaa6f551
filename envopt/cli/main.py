"""The `envopt` command. Modules here import only click at the top, so that `--help` is quick."""

import atexit
import gc
import importlib
import signal
import sqlite3
import sys
from typing import Any, NoReturn

import click

from envopt.cli.config import load_defaults
from envopt.core import imports
from envopt.core.display import plain

COMMANDS = (
    "optimize", "evaluate", "resume", "report", "watch", "transfer", "profile",
    "init", "status", "build", "apply", "refresh", "audit", "tasks", "external",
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
        if ctx.resilient_parsing:
            _complete_paths(command)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, click.Abort) as interruption:
            _leave("\nInterrupted.", interruption, 128 + signal.SIGINT)


def _complete_paths(command: click.Command) -> None:
    """Most free text here is a path, and click offers files only for a parameter of that type."""
    for parameter in command.params:
        if parameter.type is click.STRING:
            parameter.type = click.Path()
    for child in getattr(command, "commands", {}).values():
        _complete_paths(child)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="envopt-agents")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """Cut what LLM agents cost by improving their workspace, and prove the saving."""
    ctx.default_map = load_defaults(ctx)


def main() -> None:
    # The cycle collector would go over every imported object, often at the start and again at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    imports.is_own_process = True
    if sys.platform == "win32":  # Its pipes would get a code page that lacks most characters.
        sys.stdout.reconfigure(encoding="utf-8")
    for ending in {signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)}:
        if signal.getsignal(ending) == signal.SIG_DFL:  # `nohup` keeps its meaning.
            signal.signal(ending, _interrupt)
    try:
        cli(prog_name="envopt")
    except Exception as error:
        from envopt.core.errors import BadInput, EnvoptError

        if not isinstance(error, EnvoptError | OSError | sqlite3.OperationalError):
            raise
        _leave(f"Error: {error}", error, 2 if isinstance(error, BadInput) else 1)


def _interrupt(*_: object) -> None:
    """End as tidily as on Ctrl-C, which a shell tells its background jobs to ignore."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        raise KeyboardInterrupt
    signal.raise_signal(signal.SIGINT)


def _leave(message: str, cause: BaseException, code: int) -> NoReturn:
    click.echo(plain("\n".join([message, *getattr(cause, "__notes__", ())])), err=True)
    sys.exit(code)
