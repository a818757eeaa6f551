"""The public functions, with the classes of their options and results. Each command calls one function.

Options go by name, as on the command line. Bad input raises `BadInput`. A name is imported on first use.
"""

import ast
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

# api.pyi lists every name once, for type checkers and for this module.
_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
_HOMES = {
    alias.name: line.module for line in _STUB.body if isinstance(line, ast.ImportFrom) for alias in line.names
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
