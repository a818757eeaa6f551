"""Lookup of harnesses, readers and environments: ours by name, third parties' by entry point."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from envopt.core.errors import BadInput


def plugin_names(group: str, built_in: Mapping[str, str]) -> dict[str, str]:
    """Each name in the entry point group `envopt.<group>`, with its `module:attribute`."""
    return {point.name: point.value for point in entry_points(group=f"envopt.{group}")} | dict(built_in)


def load_plugin(group: str, name: str, built_in: Mapping[str, str]) -> Any:
    known = built_in if name in built_in else plugin_names(group, built_in)
    if name not in known:
        raise BadInput(f"{name!r} is not among the {group}: {', '.join(sorted(known))}")
    try:
        return resolve_name(known[name])
    except (ImportError, AttributeError, ValueError) as error:
        raise BadInput(f"{name!r} names {known[name]}, which cannot be loaded: {error}") from error
