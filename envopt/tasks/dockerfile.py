"""What a simple Dockerfile does, so that a Harbor task can be set up without a container engine."""

import glob
import json
import posixpath
import re
import shlex
import shutil
from pathlib import Path

from pydantic import Field

from envopt.core.errors import BadInput, is_full_disk
from envopt.core.text import read_text
from envopt.core.values import Value

DEFAULT_WORKDIR = "/app"

_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?['\"]?(\w+)['\"]?")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::-([^}]*))?\})")
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


class Copy(Value):
    source: str
    """Relative to the build context."""
    target: str
    """The absolute path that the file or folder gets."""


class Recipe(Value):
    workdir: str = DEFAULT_WORKDIR
    env: dict[str, str] = Field(default_factory=dict)
    copies: tuple[Copy, ...] = ()
    commands: tuple[str, ...] = ()
    """Lines of bash, each with its `cd`."""
    needs_engine: str = ""
    """The first instruction that only a real build can follow, if there is one."""


def read_dockerfile(context: Path, workdir: str | None = None) -> Recipe:
    """FROM is not followed: the recipe runs on whatever system the sandbox has."""
    folder = workdir or DEFAULT_WORKDIR
    if not (context / "Dockerfile").is_file():
        return Recipe(workdir=folder, copies=(Copy(source=".", target=folder),) if context.is_dir() else ())
    env: dict[str, str] = {}
    arguments = {"PATH": _SYSTEM_PATH}
    copies: list[Copy] = []
    commands: list[str] = []
    hard = []
    try:
        for word, rest in _instructions(read_text(context / "Dockerfile")):
            text = rest if word == "RUN" else _expand(rest, arguments | env)
            if _needs_engine(word, text, later=bool(copies or commands)):
                hard.append(f"{word} {rest.splitlines()[0]}")
            elif word == "WORKDIR":
                folder = posixpath.normpath(posixpath.join(folder, text.strip("\"'")))
            elif word in ("ENV", "ARG"):
                (env if word == "ENV" else arguments).update(_assignments(text))
            elif word in ("COPY", "ADD"):
                copies += _copies(context, _words(text), folder)
            elif word == "RUN":
                commands.append(_command(text, folder, arguments | env))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{context / 'Dockerfile'}: {error}") from error
    return Recipe(
        workdir=DEFAULT_WORKDIR if folder == "/" else folder,
        env=env,
        copies=tuple(copies),
        commands=tuple(commands),
        needs_engine=hard[0] if hard else "",
    )


def stage(recipe: Recipe, context: Path, root: Path) -> None:
    """Make the recipe's copies under `root`, which stands for `/`."""
    for copy in recipe.copies:
        try:
            _copy(copy, context, root)
        except (OSError, ValueError) as error:
            if is_full_disk(error):
                raise
            raise BadInput(f"{context / 'Dockerfile'} cannot copy to {copy.target}: {error}") from error


def _copy(copy: Copy, context: Path, root: Path) -> None:
    source, target = context / copy.source, root / copy.target.lstrip("/")
    if source.is_file() and target.is_dir():
        target /= source.name
    if not target.resolve().is_relative_to(root.resolve()):
        raise BadInput(f"{context / 'Dockerfile'} copies through a link, to {copy.target}")
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        _merge(source, target)
    else:
        shutil.copy(source, target)


def _merge(source: Path, target: Path) -> None:
    """Links are copied as links, and never written through."""
    if target.is_symlink() or (target.is_file() and source.is_symlink()):
        target.unlink()
    if source.is_dir() and not source.is_symlink():
        target.mkdir(exist_ok=True)
        for child in source.iterdir():
            _merge(child, target / child.name)
    else:
        shutil.copy(source, target, follow_symlinks=False)


def _instructions(text: str) -> list[tuple[str, str]]:
    lines = iter(text.splitlines())
    instructions, pending = [], ""
    for line in lines:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        pending += line.rstrip().removesuffix("\\")
        if line.rstrip().endswith("\\"):
            continue
        for marker in _HERE_DOCUMENT.findall(pending):
            for body in lines:
                pending += "\n" + body
                if body.strip() == marker:
                    break
        word, *rest = pending.split(None, 1)
        instructions.append((word.upper(), "".join(rest)))
        pending = ""
    return instructions


def _needs_engine(word: str, text: str, later: bool) -> bool:
    if word == "FROM":
        return later
    if word == "RUN":
        return text.startswith(("--", "<<"))
    fetches = word == "ADD" and re.search(r"://|\.(tar|tgz)\b", text)
    return word in ("COPY", "ADD") and bool(fetches or "--from" in text or "<<" in text)


def _expand(text: str, variables: dict[str, str]) -> str:
    return _VARIABLE.sub(lambda match: variables.get(match[1] or match[2]) or match[3] or "", text)


def _words(text: str) -> list[str]:
    text = re.sub(r"^(--\S+\s+)+", "", text)
    return [str(word) for word in json.loads(text)] if re.match(r'\[\s*"', text) else shlex.split(text)


def _assignments(text: str) -> dict[str, str]:
    name, _, value = text.partition(" ")
    if "=" not in name:
        return {name: value.strip().strip('"')}
    return {key: value for key, _, value in (word.partition("=") for word in shlex.split(text))}


def _copies(context: Path, words: list[str], folder: str) -> list[Copy]:
    *patterns, destination = words
    target = posixpath.normpath(posixpath.join(folder, destination))
    into_folder = destination.endswith(("/", ".")) or target == folder
    copies = []
    for pattern in patterns:
        sources = sorted(glob.glob(pattern.lstrip("/") or ".", root_dir=context, include_hidden=True))
        if not sources or not all((context / s).resolve().is_relative_to(context.resolve()) for s in sources):
            raise ValueError(f"{pattern} is not in the folder {context}")
        for source in sources:
            name = Path(source).name if into_folder and (context / source).is_file() else ""
            copies.append(Copy(source=source, target=posixpath.join(target, name).rstrip("/") or "/"))
    return copies


def _command(text: str, folder: str, variables: dict[str, str]) -> str:
    command = shlex.join(_words(text)) if re.match(r'\[\s*"', text) else text
    own = {name: value for name, value in variables.items() if value != _SYSTEM_PATH}
    exports = "".join(f"export {shlex.quote(f'{name}={value}')}\n" for name, value in own.items())
    return f"{exports}mkdir -p {shlex.quote(folder)} && cd {shlex.quote(folder)} || exit\n{command}"
