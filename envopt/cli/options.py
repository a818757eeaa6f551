"""Click options, made from the declarations in each package's `flags.py`."""

from collections.abc import Callable
from inspect import Parameter
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import click

from envopt.core.flags import Declared, Flags, declared

Command = TypeVar("Command", bound=Callable[..., Any])

out_option = click.option(
    "--out", metavar="RUN", help="A new folder for the run.  [default: under ./envopt-runs]"
)


def options_of(flags: type[Flags], *names: str, defaults: bool = True) -> Callable[[Command], Command]:
    """The named options, or all. One that the user leaves out is None, so its default is applied later."""

    def decorate(command: Command) -> Command:
        found = declared(flags)
        for name in reversed(names or found):
            command = _option(name, found[name], defaults)(command)
        return command

    return decorate


def _option(name: str, option: Declared, show_default: bool) -> Callable[[Command], Command]:
    kind, flag, default = option
    word = name.replace("_", "-")
    if kind is bool:
        switch = flag.name or (f"--{word}/--no-{word}" if default else f"--{word}")
        return click.option(switch, name, is_flag=True, default=default, help=flag.help)
    multiple, required = get_origin(kind) is tuple, default is Parameter.empty
    if get_origin(kind) in (tuple, Union, UnionType):
        kind = get_args(kind)[0]
    if get_origin(kind) is Literal:
        kind = click.Choice(get_args(kind))
    shown = show_default and not required and default not in (None, ())
    return click.option(
        flag.name or f"--{word}",
        name,
        type=str if flag.read else kind,
        multiple=multiple,
        required=required,
        metavar=flag.metavar,
        help=f"{flag.help}  [default: {flag.show(default)}]" if shown else flag.help,
    )
