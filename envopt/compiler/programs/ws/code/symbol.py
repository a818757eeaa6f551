"""A class, function or other part of a source file."""

from __future__ import annotations

from typing import NamedTuple


class Symbol(NamedTuple):
    path: str
    name: str
    owner: str
    """The class or type of a method."""
    kind: str
    """`function`, `class`, `type` or `value`."""
    first: int
    last: int
    doc_first: int
    doc_last: int
    """The lines of its docstring or of the comment above it; 0 if it has none."""

    @property
    def title(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    def holds(self, other: Symbol) -> bool:
        return self.path == other.path and self.first <= other.first and other.last <= self.last
