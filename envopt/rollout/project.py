"""A code project as its developers have it, in every arm: importable, and under Git."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from envopt.sandbox.base import Sandbox, Tree
from envopt.sandbox.trees import merge
from envopt.workspace.git import commit_files
from envopt.workspace.paths import LAYER_FOLDER, SERVICES_FOLDER, is_under

PYTHON_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
PROJECT_FILES = (*PYTHON_FILES, "requirements.txt", "package.json", "go.mod", "Cargo.toml", "pom.xml",
                 "build.gradle", "build.gradle.kts", "CMakeLists.txt", "Makefile", "meson.build", "Gemfile",
                 "composer.json", "Package.swift", "*.sln", "*.csproj", "dbt_project.yml")  # fmt: skip
UNTRACKED = (f"/{LAYER_FOLDER}/", "__pycache__/", ".pytest_cache/")


def is_project(trees: Sequence[Tree]) -> bool:
    return any(any(tree.path.glob(name)) for tree in trees for name in PROJECT_FILES)


def history(trees: Sequence[Tree], folder: Path) -> tuple[Tree, ...]:
    """A repository whose only commit is the files as the agent finds them, so it holds no earlier state."""
    if any(os.path.lexists(tree.path / ".git") for tree in trees):
        return ()
    files = {
        path: root / path
        for path, (root, status) in merge(trees).items()
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        if not (is_under(path, LAYER_FOLDER) or is_under(path, SERVICES_FOLDER) or ".git" in path.split("/"))
    }
    folder.mkdir()
    commit_files(folder, files, UNTRACKED)
    return (Tree(folder),)


def make_importable(sandbox: Sandbox) -> None:
    """Put the workspace's packages first on Python's path. An editable install points to the host's copy."""
    description = sandbox.description

    def has(name: str | Path) -> bool:
        return any((tree.path / name).exists() for tree in description.trees)

    roots = [Path("src")] if has("src") and any(map(has, PYTHON_FILES)) else []
    for installed in _editable_folders(description.settings.tools):
        # The longest end of that path which the workspace has, and else its root.
        ends = (Path(*installed.parts[start:]) for start in range(1, len(installed.parts) + 1))
        roots += [end for end in ends if has(end) and not has(end / "__init__.py")][:1]
    if roots:
        paths = [sandbox.path(str(description.workdir / root)) for root in dict.fromkeys(roots)]
        sandbox.env["PYTHONPATH"] = ":".join(filter(None, [*paths, sandbox.env.get("PYTHONPATH")]))


def _editable_folders(tools: Sequence[str]) -> Iterator[Path]:
    """What the virtualenvs among the tools add to Python's path from outside themselves."""
    for tool in map(Path, tools):
        for file in sorted(tool.glob("lib/python*/site-packages/*.pth")):
            with suppress(OSError):
                lines = os.fsdecode(file.read_bytes()).splitlines()
                yield from (
                    Path(line) for line in lines if line[:1] == "/" and not line.startswith(f"{tool}/")
                )
            if file.name.startswith("__editable__") and any(file.parent.glob("__editable__*finder.py")):
                yield Path("/")  # setuptools' import hook, for packages at the project's root.
