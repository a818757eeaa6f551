"""How an option is declared, once, for the command line, for validation and for `help()`.

Each package's `flags.py` imports nothing heavier than this module, so that `--help` is quick. Its classes
become pydantic models when they are mixed into a subclass of `agents.settings.Settings`.
"""

import inspect
import os
import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar, dataclass_transform, get_args

Function = TypeVar("Function", bound=Callable[..., Any])

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)\s*(?:(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:rs?|ours?)?|(d)(?:ays?)?)\s*"


@dataclass_transform(kw_only_default=True)
class Flags:
    """A class of options, each written `name: Annotated[type, Flag(...)] = default`."""


class Flag:
    def __init__(
        self,
        help: str = "",
        metavar: str | None = None,
        *,
        name: str | None = None,
        read: Callable[[Any], Any] | None = None,
        **limits: Any,
    ) -> None:
        """`name` is the flag, where that is not the field's name. `read` converts what the user wrote.

        `limits` are arguments of pydantic's `Field`, such as `ge`.
        """
        self.help, self.metavar, self.name, self.read, self.limits = help, metavar, name, read, limits

    def show(self, default: Any) -> str:
        return str(default)

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic import BeforeValidator, Field

        checks = [Field(**self.limits), *([BeforeValidator(self.read)] if self.read else [])]
        return handler.generate_schema(Annotated[source, *checks])


class Duration(Flag):
    """Seconds, which may be written as `90s`, `20 min` or `1h30m`."""

    def __init__(self, help: str) -> None:
        super().__init__(help, "TIME", read=read_duration, gt=0)

    def show(self, default: Any) -> str:
        return next(f"{default // size}{unit}" for unit, size in _UNITS.items() if default % size == 0)


def read_duration(value: object) -> object:
    if not isinstance(value, str) or re.fullmatch(r"-?[\d.]+", value.strip()):
        return value
    if not re.fullmatch(f"(?:{_PART})+", text := value.strip().lower()):
        raise ValueError("write a time as 90s, 20m or 1h30m")
    return sum(float(number) * _UNITS["".join(unit)] for number, *unit in re.findall(_PART, text))


def absolute(path: Any) -> Any:
    """A path, or each of several, so that a run can be resumed from any folder."""
    if isinstance(path, list | tuple):
        return [absolute(one) for one in path]
    return os.path.abspath(os.path.expanduser(path)) if isinstance(path, str | os.PathLike) else path


class Declared(NamedTuple):
    type: Any
    flag: Flag
    default: Any
    """`inspect.Parameter.empty` where the option is required."""


def declared(flags: type[Flags]) -> dict[str, Declared]:
    """The options of a class by name, its own before those that it inherits."""
    found: dict[str, Declared] = {}
    for base in flags.__mro__:
        for name, hint in inspect.get_annotations(base).items():
            if isinstance(flag := getattr(hint, "__metadata__", [None])[-1], Flag):
                default = vars(base).get(name, inspect.Parameter.empty)
                found.setdefault(name, Declared(get_args(hint)[0], flag, default))
    return found


def takes(flags: type[Flags]) -> Callable[[Function], Function]:
    """Spell out a function's `**options` in its signature and its docstring."""

    def describe(function: Function) -> Function:
        signature = inspect.signature(function)
        *named, rest = signature.parameters.values()
        lines = [inspect.getdoc(function) or "", "", f"Options, as in {flags.__name__}:"]
        for name, (kind, flag, default) in declared(flags).items():
            if name not in signature.parameters:
                named.append(inspect.Parameter(name, rest.KEYWORD_ONLY, default=default, annotation=kind))
                lines.append(f"    {name}: {flag.help}")
        vars(function)["__signature__"] = signature.replace(parameters=[*named, rest])
        function.__doc__ = "\n".join(lines)
        return function

    return describe
