"""The `settings` of layer.json, read at each call."""

from __future__ import annotations

import json
from typing import Any

DEFAULTS = {"brief_tokens": 1500, "find_tokens": 900, "hits": 3, "runners_up": 5, "rows": 50}


def stored(root: str) -> dict[str, Any]:
    """Empty where the file is missing or broken."""
    try:
        with open(f"{root}/.envopt/layer.json", encoding="utf-8-sig") as file:
            return dict(json.load(file)["settings"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def sizes(root: str) -> dict[str, int]:
    given = stored(root)
    try:
        return {key: int(given.get(key, default)) for key, default in DEFAULTS.items()}
    except (ValueError, TypeError):
        return DEFAULTS


def short_parts(root: str) -> list[str] | None:
    """The recipe's parts if its brief has the short form, and otherwise None."""
    given = stored(root)
    return None if given.get("detailed", True) else list(given.get("parts", ()))
