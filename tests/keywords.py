"""Writes envopt/core/keywords.py from the options' declarations. `make docs` runs it."""

from pathlib import Path
from types import UnionType
from typing import Literal, Union, get_args, get_origin

from envopt import api
from envopt.core.flags import Flags, absolute, declared

FILE = Path(__file__).parent.parent / "envopt/core/keywords.py"
OPENING = '''\
"""The `**options` of `envopt.api`, for type checkers. `make docs` writes this file from each `flags.py`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypedDict
'''


def spelled(kind, flag):
    """As a caller may give it: any sequence for a tuple, and the text or path that the flag can read."""
    parts = get_args(kind)
    if get_origin(kind) is tuple:
        return f"Sequence[{spelled(parts[0], flag)}]"
    if get_origin(kind) in (Union, UnionType):
        return f"{spelled(parts[0], flag)} | None"
    if get_origin(kind) is Literal:
        return "Literal[" + ", ".join(f'"{part}"' for part in parts) + "]"
    return kind.__name__ + ("" if not flag.read else " | Path" if flag.read is absolute else " | str")


def source():
    exported = [found for name in api.__all__ if isinstance(found := getattr(api, name), type)]
    classes = [
        base for found in exported for base in reversed(found.__mro__) if base.__module__.endswith(".flags")
    ]
    lines = [OPENING]
    for flags in dict.fromkeys(base for base in classes if base is not Flags):
        bases = [base for base in flags.__bases__ if base is not Flags]
        inherited = {name for base in bases for name in declared(base)}
        head = f"{flags.__name__}({', '.join(base.__name__ for base in bases) or 'TypedDict'}, total=False)"
        lines += ["", f"class {head.replace('Flags', 'Keywords')}:"]
        lines += [
            f"    {name}: {spelled(kind, flag)}"
            for name, (kind, flag, _) in declared(flags).items()
            if name not in inherited and name in vars(flags)  # One with no default is a named parameter.
        ]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    FILE.write_text(source())
