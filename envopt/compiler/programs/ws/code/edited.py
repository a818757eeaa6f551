"""The symbols of a file that was edited after the map was built. `ws` has a parser only for Python."""

from __future__ import annotations

import ast
import warnings
from difflib import SequenceMatcher
from typing import Iterator

from .symbol import Symbol


def parsed(path: str, lines: list[str]) -> list[Symbol] | None:
    """None for another language, or for a syntax error."""
    if not path.endswith(".py"):
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return list(_definitions(path, ast.parse("\n".join(lines)), ""))
    except (SyntaxError, ValueError, RecursionError):
        return None


def followed(symbols: list[Symbol], old: list[str], new: list[str]) -> list[Symbol]:
    """Those whose first and last lines can be found again, inside an owner that can."""
    moved: dict[int, int] = {}
    for tag, start, stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal" or stop - start == new_stop - new_start:
            moved.update(zip(range(start + 1, stop + 1), range(new_start + 1, new_stop + 1)))
    found: dict[Symbol, Symbol] = {}
    for symbol in symbols:
        naming = next((at for at in _code_lines(symbol) if symbol.name in old[at - 1]), symbol.first)
        owners = [one for one in symbols if one.name == symbol.owner and one != symbol and one.holds(symbol)]
        if (
            naming not in moved
            or symbol.name not in new[moved[naming] - 1]
            or not all(map(found.get, owners))
        ):
            continue
        shift = moved[naming] - naming
        # A diff may pair a closing bracket with another symbol's.
        is_intact = old[naming - 1 : symbol.last] == new[naming - 1 + shift : symbol.last + shift]
        if last := symbol.last + shift if is_intact else moved.get(symbol.last):
            doc = (moved.get(symbol.doc_first, 0), moved.get(symbol.doc_last, 0))
            first = moved.get(symbol.first, moved[naming])
            found[symbol] = Symbol(*symbol[:4], first, last, *(doc if all(doc) else (0, 0)))
    return list(found.values())


def _code_lines(symbol: Symbol) -> Iterator[int]:
    return (
        at for at in range(symbol.first, symbol.last + 1) if not symbol.doc_first <= at <= symbol.doc_last
    )


def _definitions(path: str, parent: ast.AST, owner: str) -> Iterator[Symbol]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            kind = "class" if isinstance(node, ast.ClassDef) else "function"
            first = min([node.lineno, *(one.lineno for one in node.decorator_list)])
            has_doc = ast.get_docstring(node) is not None and node.body[0].lineno > node.lineno
            doc = (node.body[0].lineno, node.body[0].end_lineno or 0) if has_doc else (0, 0)
            yield Symbol(path, node.name, owner, kind, first, node.end_lineno or first, *doc)
            if kind == "class":
                yield from _definitions(path, node, node.name)
        elif isinstance(node, (ast.Assign, ast.AnnAssign)) and isinstance(parent, ast.Module):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            yield Symbol(
                path, getattr(target, "id", ""), "", "value", node.lineno, node.end_lineno or 0, 0, 0
            )
        elif not isinstance(node, ast.expr):
            yield from _definitions(path, node, owner)
