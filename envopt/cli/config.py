"""Options from `envopt.toml` in the current folder."""

import tomllib
from pathlib import Path
from typing import Any

import click

FILE = Path("envopt.toml")


def load_defaults(ctx: click.Context) -> dict[str, Any]:
    """A key at the top serves every command that has that option; a `[command]` table overrides it."""
    if not FILE.is_file():
        return {}
    from envopt.core.errors import BadInput
    from envopt.core.text import read_text

    try:
        return _defaults(ctx, ctx.command, tomllib.loads(read_text(FILE)), {})
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{FILE}: {error}") from error


def _defaults(
    ctx: click.Context, command: click.Command, table: dict[str, Any], inherited: dict[str, Any]
) -> dict[str, Any]:
    children = _children(ctx, command)
    own = {key.replace("_", "-"): value for key, value in table.items() if not isinstance(value, dict)}
    tables = {key: value for key, value in table.items() if isinstance(value, dict)}
    if unknown := (own.keys() - _flags(ctx, command)) | (tables.keys() - children.keys()):
        raise ValueError(f"{', '.join(sorted(unknown))} is not an option of `{command.name}`")
    values = inherited | own
    defaults: dict[str, Any] = {
        name: _defaults(ctx, child, tables.get(name, {}), values) for name, child in children.items()
    }
    for flag, option in _options(command).items():
        if flag in values and option.name:
            defaults[option.name] = _as_typed(flag, option, values[flag])
    return defaults


def _as_typed(flag: str, option: click.Option, value: object) -> object:
    """As text, so that it meets the checks of the command line: `steps = 1.5` is not taken for 1."""
    if isinstance(value, bool) and option.is_flag:
        return value != (f"--{flag}" in option.secondary_opts)
    if option.multiple:
        return [str(item) for item in (value if isinstance(value, list) else [value])]
    return str(value)


def _children(ctx: click.Context, command: click.Command) -> dict[str, click.Command]:
    if not isinstance(command, click.Group):
        return {}
    return {name: child for name in command.list_commands(ctx) if (child := command.get_command(ctx, name))}


def _options(command: click.Command) -> dict[str, click.Option]:
    options = [param for param in command.params if isinstance(param, click.Option)]
    return {flag.lstrip("-"): option for option in options for flag in option.opts + option.secondary_opts}


def _flags(ctx: click.Context, command: click.Command) -> set[str]:
    return set(_options(command)).union(*(_flags(ctx, child) for child in _children(ctx, command).values()))
