"""Finding a program on the host, and the least that a sandbox must see to run it."""

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from envopt.sandbox.tools import Tools, users_tools


@dataclass(frozen=True)
class Program:
    words: tuple[str, ...]
    """What starts it. Nothing goes on PATH, so an agent's own `python3` and `node` stay what they were."""
    needs: Tools = field(default_factory=Tools)


def search_path(tools: Iterable[str]) -> str:
    """The folders of `--tool`, then PATH."""
    return users_tools(tools).search_path(os.environ.get("PATH", os.defpath))


def find_program(name: str, folders: str) -> Program | None:
    """It is only looked at, never run."""
    found = shutil.which(name, path=folders)
    if found is None:
        return None
    if virtualenv := _virtualenv(Path(found).absolute()):
        return Program((os.path.abspath(found),), virtualenv + _with_interpreter(Path(found).resolve()).needs)
    return _with_interpreter(Path(found).resolve(), f"{Path(found).parent}:{folders}")


def _with_interpreter(program: Path, folders: str = "") -> Program:
    needs = Tools((_package(program), *_libraries(program))) + (_virtualenv(program) or Tools())
    match _first_line(program).split():
        case [env, *rest] if env.endswith("/env") and rest:
            name, *options = rest[1:] if rest[0] == "-S" else rest
            if (interpreter := shutil.which(name, path=folders)) and Path(interpreter).resolve() != program:
                real = Path(interpreter).resolve()
                # A version manager's shim is a script, and of no use without the manager.
                if name == "node" and not _first_line(real):
                    return Program(
                        (str(real), *options, str(program)), needs + Tools((real, *_libraries(real)))
                    )
        case [interpreter, *_]:
            needs += _virtualenv(Path(interpreter)) or Tools()
    return Program((str(program),), needs)


def _first_line(program: Path) -> str:
    """What follows `#!`."""
    with program.open("rb") as file:
        match = re.match(rb"#!(.*)", file.read(1024))
    return os.fsdecode(match[1]) if match else ""


def _package(program: Path) -> Path:
    """A global npm package holds its own dependencies. Another's may lie anywhere in node_modules."""
    modules = [folder for folder in program.parents if folder.name == "node_modules"]
    if not modules or modules[-1].parent.name != "lib":
        return modules[-1] if modules else program
    names = program.relative_to(modules[-1]).parts
    return modules[-1].joinpath(*names[: 2 if names[0].startswith("@") else 1])


def _libraries(program: Path) -> list[Path]:
    """Conda's node is linked to the libraries of its environment."""
    libraries = program.parent.parent / "lib"
    return [libraries] if program.name == "node" and any(libraries.glob("libnode.*")) else []


def _virtualenv(program: Path) -> Tools | None:
    """The virtualenv, or the whole Python installation, whose bin/ holds a program."""
    root = program.parent.parent
    if (root / "pyvenv.cfg").is_file():
        return Tools(users_tools([str(root)]).paths)
    runs_python = program.name.startswith("python") or (
        program.is_file() and "python" in _first_line(program)
    )
    installed = runs_python and root != Path("/") and any(root.glob("lib/python3*/os.py"))
    return Tools((root,)) if installed else None
