"""Whether a workspace is a repository, and so gets an index of its code."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from envopt.compiler.catalog.sources import LISTED, Sources
from envopt.compiler.programs.ws.code.index import FILE as INDEX
from envopt.compiler.programs.ws.code.index import Index, is_data
from envopt.compiler.programs.ws.freshness import CODE_SUFFIXES
from envopt.workspace.paths import EARLIER_CODE_INDEX

PROJECT_FILES = frozenset({
    "pyproject.toml", "setup.py", "setup.cfg", "go.mod", "go.work", "package.json", "Cargo.toml", "pom.xml",
    "build.gradle", "build.gradle.kts", "CMakeLists.txt", "meson.build", "Gemfile", "composer.json",
    "Package.swift",
})  # fmt: skip
FEW_FILES = 200
"""A repository with no more is read whole in a moment."""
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


def update_code(sources: Sources, layer: Path) -> list[str]:
    """Returns the source files that hold secrets."""
    if not is_repository(sources):
        (layer / INDEX).unlink(missing_ok=True)
        return []
    from envopt.compiler.code.index import update_index

    earlier = layer / EARLIER_CODE_INDEX
    update_index(sources, layer / INDEX, earlier if earlier.is_file() else layer / INDEX)
    with closing((index := Index(str(layer))).db):
        return [path for (path,) in index.all("SELECT DISTINCT path FROM masked JOIN files ON file = id")]
