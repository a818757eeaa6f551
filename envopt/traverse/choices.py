"""Environments as the command line names them: `NAME[:VALUE][,OPTION=VALUE...]`."""

import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from envopt.core.errors import BadInput, explain
from envopt.core.plugins import load_plugin
from envopt.core.values import Json, Value
from envopt.traverse.contract import Environment

BUILT_IN = {
    "counter": "envopt.traverse.environments.counter:Counter",
    "maze": "envopt.traverse.maze.environment:MazeEnvironment",
    "terminal": "envopt.traverse.terminal.environment:TerminalEnvironment",
    "arc": "envopt.traverse.environments.arc:Arc",
    "remote": "envopt.traverse.environments.remote:Remote",
}


class Choice(Value):
    """An environment with its options, as plain JSON that holds from any folder."""

    label: str
    """As the user wrote it."""
    name: str
    options: Json
    games: tuple[str, ...]

    @property
    def kind(self) -> type[Environment]:
        return _kind(self.name)

    def parsed_options(self) -> Any:
        return self.kind.Options(**self.options)


def choose_environment(spec: str) -> Choice:
    """Raises BadInput now for whatever would keep an episode from starting."""
    name, _, rest = spec.partition(":")
    if name in ("http", "https"):
        name, rest = "remote", f"url={spec}"
    elif name not in BUILT_IN and os.path.isdir(spec):
        name, rest = "terminal", spec
    kind = _kind(name)
    fields = list(kind.Options.model_fields)
    given = _read_options(rest, fields)
    if unknown := given.keys() - fields:
        known = f"its options are {', '.join(fields)}" if fields else "it has none"
        raise BadInput(f"{name} has no option {', '.join(sorted(unknown))}: {known}")
    try:
        options = kind.Options(**given)
    except ValidationError as error:
        raise BadInput(f"{spec}: {explain(error)}") from error
    # Links stay as they are: a virtualenv's python is one.
    paths = {key: os.path.abspath(value.expanduser()) for key, value in options if isinstance(value, Path)}
    saved = options.model_dump(mode="json") | paths
    if not (games := tuple(kind.games(kind.Options(**saved)))):
        raise BadInput(f"{spec} has no game to play")
    return Choice(label=spec, name=name, options=saved, games=games)


def _kind(name: str) -> type[Environment]:
    kind = load_plugin("environments", name, BUILT_IN)
    if not (isinstance(kind, type) and issubclass(kind, Environment)):
        raise BadInput(f"the environment {name} is not a subclass of envopt.traverse.contract.Environment")
    return kind


def _read_options(text: str, fields: list[str]) -> Json:
    """An option's name alone means true. Another lone word at the start is the first option's value."""
    if fields and text not in fields and os.path.exists(text) and not text.isdigit():
        return {fields[0]: text}
    given: Json = {}
    for position, part in enumerate(filter(None, map(str.strip, text.split(",")))):
        key, equals, value = part.partition("=")
        key = key.strip().replace("-", "_")
        if not equals and key not in fields and position == 0 and fields:
            given[fields[0]] = part
        else:
            given[key] = value.strip() if equals else True
    return given
