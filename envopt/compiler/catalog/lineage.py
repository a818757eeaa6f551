"""The catalog's record of which file makes which table from which."""

import sqlite3
from pathlib import PurePosixPath

from envopt.compiler.catalog.sources import Changes, Sources
from envopt.core.text import decode

DBT_PROJECT = "dbt_project.yml"
LARGEST_BYTES = 1 << 20
"""A longer file is a dump of rows."""
NO_MODELS = frozenset({"tests", "analyses", "analysis", "macros"})
BUILT = frozenset({"target", "dbt_packages"})


def update_lineage(db: sqlite3.Connection, sources: Sources, changes: Changes) -> None:
    changed = {*changes.new, *changes.edited, *changes.deleted}
    if any(PurePosixPath(path).name == DBT_PROJECT for path in changed):
        changed.update(sources.files)
    db.executemany("DELETE FROM _lineage WHERE file = ?", zip(changed))
    projects = [PurePosixPath(path).parent for path in sources.files if path.endswith(DBT_PROJECT)]
    for path in sorted(changed.intersection(sources.files)):
        if path.lower().endswith((".sql", ".csv") if projects else ".sql"):
            db.executemany("INSERT INTO _lineage VALUES (?, ?, ?, ?)", _rows(sources, path, projects))


def _rows(sources: Sources, path: str, projects: list[PurePosixPath]) -> list[tuple[object, ...]]:
    file, source = PurePosixPath(path), sources.files[path]
    inside = [file.relative_to(project).parts[0] for project in projects if file.is_relative_to(project)]
    if file.suffix.lower() == ".csv":
        return [(path, file.stem, None, True)] if {"seeds", "data"}.intersection(inside) else []
    if BUILT.intersection(inside):
        return []
    if source.problem or source.size > LARGEST_BYTES:
        return [(path, None, None, False)]
    from envopt.compiler.catalog.sql_edges import edges_of

    text = decode((sources.root / path).read_bytes())
    is_model = NO_MODELS.isdisjoint(inside) if inside else "models" in file.parts and "{{" in text
    edges, is_whole = edges_of(text, file.stem if is_model else None)
    return [(path, made, read, is_whole) for made, read in edges or [(None, None)] * (not is_whole)]
