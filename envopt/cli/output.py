"""Results go to stdout, as text or as one JSON object."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from envopt.core.display import plain

if TYPE_CHECKING:
    from pydantic import BaseModel

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout.")


def show(result: "BaseModel", as_json: bool, text: str) -> None:
    click.echo(result.model_dump_json() if as_json else plain(text))


def what_next(commands: Iterable[tuple[str, str]]) -> str:
    """Each command to type, with what it does."""
    return "\n".join(["Next:", *(f"  {command}  # {why}" for command, why in commands)])


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
