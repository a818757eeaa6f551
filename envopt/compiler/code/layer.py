"""Whether a workspace is a repository, and so gets an index of its code."""

from dataclasses import replace
from pathlib import Path

from envopt.compiler.catalog.sources import LISTED, Sources
from envopt.compiler.programs.ws.code.index import FILE as INDEX
from envopt.compiler.programs.ws.code.index import is_data
from envopt.compiler.programs.ws.freshness import CODE_SUFFIXES
from envopt.workspace.paths import EARLIER_CODE_INDEX

PROJECT_FILES = frozenset({
    "pyproject.toml", "setup.py", "setup.cfg", "go.mod", "go.work", "package.json", "Cargo.toml", "pom.xml",
    "build.gradle", "build.gradle.kts", "CMakeLists.txt", "meson.build", "Gemfile", "composer.json",
    "Package.swift",
})  # fmt: skip
CODE_SHARE = 0.3
"""With less, and no project file, the code is a few scripts among data."""


def is_repository(sources: Sources) -> bool:
    code = sum(path.endswith(CODE_SUFFIXES) for path in sources.files)
    is_project = not PROJECT_FILES.isdisjoint(sources.files)
    return bool(code) and (is_project or code >= CODE_SHARE * len(sources.files))


def with_only_data_read(sources: Sources) -> Sources:
    """The map serves the code, and `grep` the rest, so the catalog need only notice their changes."""
    files = {
        path: source if is_data(path) or path.endswith(".sql") else source._replace(reader=LISTED, problem="")
        for path, source in sources.files.items()
    }
    return replace(sources, files=files)


def update_code(sources: Sources, layer: Path) -> None:
    if is_repository(sources):
        from envopt.compiler.code.index import update_index

        earlier = layer / EARLIER_CODE_INDEX
        update_index(sources, layer / INDEX, earlier if earlier.is_file() else layer / INDEX)
    else:
        (layer / INDEX).unlink(missing_ok=True)
