"""Lookup of harnesses and environments: ours by name, third parties' by entry point."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from envopt.core.errors import BadInput


def load_plugin(group: str, name: str, built_in: Mapping[str, str]) -> Any:
    """`built_in` has the `module:attribute` of each of ours. Others are entry points in `envopt.<group>`."""
    known = dict(built_in)
    if name not in known:
        known = {point.name: point.value for point in entry_points(group=f"envopt.{group}")} | known
    if name not in known:
        raise BadInput(f"{name!r} is not among the {group}: {', '.join(sorted(known))}")
    try:
        return resolve_name(known[name])
    except (ImportError, AttributeError, ValueError) as error:
        raise BadInput(f"{name!r} names {known[name]}, which cannot be loaded: {error}") from error
