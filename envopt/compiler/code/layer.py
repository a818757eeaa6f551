"""Whether a workspace is a repository, and what its layer then gains."""

from pathlib import Path, PurePosixPath

from envopt.compiler.catalog.sources import Sources
from envopt.compiler.guide import GUIDE
from envopt.compiler.programs.ws.code.index import FILE as INDEX
from envopt.compiler.programs.ws.code.index import is_data
from envopt.compiler.programs.ws.freshness import CODE_SUFFIXES

PROJECT_FILES = frozenset({
    "pyproject.toml", "setup.py", "setup.cfg", "go.mod", "go.work", "package.json", "Cargo.toml", "pom.xml",
    "build.gradle", "build.gradle.kts",
})  # fmt: skip
CODE_SHARE = 0.3
"""With less, and no project file, the code is a few scripts among data."""

CODE_GUIDE = """\
## Code
- `.envopt/ws symbols NAME|FILE...` the code of definitions, or a file's outline
- `.envopt/ws locate WORDS` the code most likely behind a symptom
- `.envopt/ws test` runs the tests that your edits touch, and prints only failures
The user pays for every token. Code that `ws` quotes is exact: when it shows the fault, make the edit and \
run `ws test` in one short call.
"""
DATA_PROJECT_GUIDE = (
    "- `.envopt/ws lineage TABLE` which SQL file makes it from which tables, and what it feeds\n"
)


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


def guide_for(sources: Sources) -> str:
    """Only the lines that this workspace has a use for."""
    has_sql = any(PurePosixPath(path).suffix.lower() == ".sql" for path in sources.files)
    catalog = GUIDE.replace("- `", f"{DATA_PROJECT_GUIDE}- `", 1) if has_sql else GUIDE
    if not is_repository(sources):
        return catalog
    return CODE_GUIDE + catalog * any(map(is_data, sources.files))
