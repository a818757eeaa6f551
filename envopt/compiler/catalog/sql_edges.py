"""Which SQL file makes which table from which: by sqlglot, and by dbt's `ref` and `source`."""

import logging
import re
from collections.abc import Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

Edge = tuple[str | None, str | None]
"""A table that is made or changed, and one that it reads. A plain query makes none; a constant reads none."""

DIALECTS = ("duckdb", "postgres", "snowflake", "bigquery", "mysql", "tsql", "spark", "sqlite")
"""A file does not say which it is written in, so each statement gets the first that can read it."""

_NAME = r"""\s*(?:\w+\s*=\s*)?['"]([^'"]+)['"]\s*"""
_REFERENCE = re.compile(rf"\b(ref|source)\s*\({_NAME}(?:,\s*(?!v(?:ersion)?\s*=){_NAME})?")
_SNAPSHOT = re.compile(r"\{%-?\s*snapshot\s+(\w+)")
_DEFINITION = re.compile(r"\{%-?\s*(macro|test|materialization)\s")
_TEMPLATED = "templated__"
_PIECE = re.compile(
    r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|`[^`]*`|(\$\w*\$).*?\1|(;|^\s*GO\s*$)""", re.S | re.M
)
_ROUTINES = ("PROCEDURE", "FUNCTION", "TRIGGER")
"""Their bodies are not followed."""
_WRITING = re.compile(r"\b(insert|merge|update|delete|table)\b", re.IGNORECASE)
_WRITES = (exp.Create, exp.Insert, exp.Merge, exp.Update, exp.Delete)


def edges_of(text: str, model: str | None) -> tuple[list[Edge], bool]:
    """A file's edges, and whether all of it could be read. `model` is the table that dbt makes of it."""
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    text = re.sub(r"\{#.*?#\}", "", text, flags=re.DOTALL)
    if _DEFINITION.search(text):
        return [], True
    if snapshot := _SNAPSHOT.search(text):
        model = snapshot[1]
    referred = _references(text)
    edges: list[Edge] = [(model, name) for name in referred]
    is_whole = True
    for statement in _statements(_without_templates(text)):
        if (tree := _parse(statement)) is None:
            is_whole = is_whole and bool(referred)
            continue
        if isinstance(tree, exp.Create) and tree.kind in _ROUTINES:
            is_whole = is_whole and not _WRITING.search(statement)
            continue
        made, read = _tables(tree)
        edges += [(made or model, name) for name in read] or [(made or model, None)]
    if not any(made for made, _ in edges):
        edges.append((model, None))
    fed = {made for made, read in edges if read}
    return [
        (made, read) for made, read in dict.fromkeys(edges) if read or (made and made not in fed)
    ], is_whole


def _references(text: str) -> list[str]:
    calls = (
        call for code in re.findall(r"\{[{%].*?[}%]\}", text, re.DOTALL) for call in _REFERENCE.findall(code)
    )
    return [f"{first}.{second}" if kind == "source" else second or first for kind, first, second in calls]


def _without_templates(text: str) -> str:
    text = re.sub(r"\{%.*?%\}|\{\{-?\s*config\s*\(.*?\}\}|^\s*[\\.][a-z][^\n]*", "", text, flags=re.S | re.M)
    return re.sub(r"\{\{.*?\}\}|\$\{\w+\}", _TEMPLATED, text, flags=re.DOTALL)


def _statements(text: str) -> Iterator[str]:
    start = 0
    for piece in _PIECE.finditer(f"{text}\n;"):
        if piece[2]:
            statement, start = text[start : piece.start()], piece.end()
            if re.search(r"\b(select|create|insert|merge|update|delete)\b", statement, re.IGNORECASE):
                yield statement


def _parse(statement: str) -> exp.Expr | None:
    for dialect in DIALECTS:
        try:
            trees = [tree for tree in sqlglot.parse(statement, dialect) if tree]
        except (SqlglotError, RecursionError):
            continue
        if not any(isinstance(tree, exp.Command) for tree in trees):
            return trees[0] if trees else exp.Null()
    return None


def _tables(tree: exp.Expr) -> tuple[str | None, list[str]]:
    if isinstance(tree, exp.Create) and tree.kind not in ("TABLE", "VIEW"):
        return None, []
    writing = tree if isinstance(tree, _WRITES) else tree.find(exp.Into)
    target = writing.this.find(exp.Table) if writing and writing.this else None
    own = {table.alias.lower() for table in tree.find_all(exp.CTE)}
    read = [
        _name(table)
        for table in tree.find_all(exp.Table, bfs=False)
        if table is not target
        and table.name
        and (table.db or table.name.lower() not in own or _shadows(table))
        and not table.find_ancestor(exp.Reference)
    ]
    made = _name(target) if target else None
    return made, [name for name in read if _TEMPLATED not in name and name != made]


def _shadows(table: exp.Table) -> bool:
    """In `WITH orders AS (SELECT * FROM orders)`, the second is a real table."""
    definition = table.find_ancestor(exp.CTE)
    if not definition or not definition.parent or definition.parent.args.get("recursive"):
        return False
    return definition.alias.lower() == table.name.lower()


def _name(table: exp.Table) -> str:
    name = ".".join(part.name for part in table.parts).removeprefix(f"{_TEMPLATED}.")
    return name.lower()
