"""Keeping a library from importing large ones that it can do without."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

is_own_process = False
"""Set by the command line. A program that calls `envopt.api` may use the same library, and gets all of it."""


@contextmanager
def as_if_absent(*names: str) -> Iterator[None]:
    """Importing these fails inside, unless they are imported already."""
    hidden = [name for name in names if is_own_process and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
