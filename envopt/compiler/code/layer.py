"""Whether a workspace is a repository, and so gets an index of its code."""

from pathlib import Path

from envopt.compiler.catalog.sources import Sources
from envopt.compiler.programs.ws.code.index import FILE as INDEX
from envopt.compiler.programs.ws.freshness import CODE_SUFFIXES

PROJECT_FILES = frozenset({
    "pyproject.toml", "setup.py", "setup.cfg", "go.mod", "go.work", "package.json", "Cargo.toml", "pom.xml",
    "build.gradle", "build.gradle.kts",
})  # fmt: skip
CODE_SHARE = 0.3
"""With less, and no project file, the code is a few scripts among data."""


def is_repository(sources: Sources) -> bool:
    code = sum(path.endswith(CODE_SUFFIXES) for path in sources.files)
    is_project = not PROJECT_FILES.isdisjoint(sources.files)
    return bool(code) and (is_project or code >= CODE_SHARE * len(sources.files))


def update_code(sources: Sources, layer: Path) -> None:
    if is_repository(sources):
        from envopt.compiler.code.index import update_index

        update_index(sources, layer / INDEX)
    else:
        (layer / INDEX).unlink(missing_ok=True)
