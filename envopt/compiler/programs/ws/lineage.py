"""Lineage as an agent is told it: which file makes a table from which, and what that table feeds."""

from __future__ import annotations

import re
from typing import Iterable, NamedTuple

from .call import Call, Reply, page
from .catalog import Catalog, Refusal
from .words import tokens

NOTE_TOKENS = 350


class Step(NamedTuple):
    """What one file does to make one table. A plain query makes none."""

    file: str
    table: str | None
    reads: list[str]
    complete: bool


class Lineage:
    def __init__(self, catalog: Catalog) -> None:
        steps: dict[tuple[str, str | None], Step] = {}
        for file, made, read, complete in catalog.all("SELECT * FROM _lineage ORDER BY file, rowid"):
            step = steps.setdefault((file, made), Step(file, made, [], bool(complete)))
            step.reads.extend([read] if read else [])
        self.steps = list(steps.values())
        self._makers: dict[str, list[Step]] = {}
        self._readers: dict[str, list[tuple[str, Step]]] = {}
        for step in self.steps:
            self._makers.setdefault(_last(step.table or ""), []).append(step)
            for name in step.reads:
                self._readers.setdefault(_last(name), []).append((name, step))

    def makers(self, table: str) -> list[Step]:
        """`orders` and `shop.orders` may be one table, unless a file makes the very name."""
        alike = [
            step for step in self._makers.get(_last(table), []) if step.table and _same(step.table, table)
        ]
        return [step for step in alike if str(step.table).lower() == table.lower()] or alike

    def readers(self, table: str) -> list[Step]:
        made = self.makers(table)
        return [
            step
            for name, step in self._readers.get(_last(table), [])
            if _same(name, table) and step not in made and self.makers(name) == made
        ]

    def upstream(self, steps: Iterable[Step]) -> list[Step]:
        """These, and all that they are made from, nearest first."""
        found = list(steps)
        for step in found:
            found += [one for name in step.reads for one in self.makers(name) if one not in found]
        return found

    def downstream(self, table: str) -> list[Step]:
        found = self.readers(table)
        for step in found:
            found += [one for one in self.readers(step.table or "") if one not in found]
        return found

    def line(self, step: Step) -> str:
        made = f"{step.file} makes {step.table}" if step.table else f"{step.file} queries"
        reads = f"{' from' * bool(step.table)} {', '.join(step.reads)}" if step.reads else ""
        return made + reads + ("" if step.complete else " (part of it could not be parsed)")


def lineage(call: Call) -> Reply:
    graph = Lineage(call.catalog)
    if not graph.steps:
        raise Refusal("no SQL file here makes or reads a table")
    steps, lines = ([], []) if call.arguments else (graph.steps, list(map(graph.line, graph.steps)))
    for name in call.arguments:
        own = graph.makers(name) or [step for step in graph.steps if f"/{step.file}".endswith(f"/{name}")]
        above = graph.upstream(own)
        below = [
            one for table in [step.table for step in own] or [name] for one in graph.downstream(table or "")
        ]
        if not above and not below:
            raise Refusal(f"no SQL file makes or reads {name}: `ws lineage` lists them all")
        lines += list(map(graph.line, above)) or [f"No file here makes {name}."]
        lines += (
            [f"{name} feeds:", *dict.fromkeys(map(graph.line, below))]
            if below
            else [f"{name} feeds nothing."]
        )
        steps += above + below
    items = [number for step in steps for number in call.catalog.items_of(step.file)]
    return Reply(page(lines, call), {"lineage": [step._asdict() for step in steps]}, items)


def notes(catalog: Catalog, prompt: str, sources: list[str], room: int) -> list[str]:
    """For the tables that a prompt names, or else for the files that were found."""
    graph = Lineage(catalog)
    named = list(dict.fromkeys(re.findall(r"\w+[_.][\w.]*\w|(?<=`)\w+(?=`)", prompt)))
    found = [step for source in sources for step in graph.steps if step.file == source]
    starts = [step for name in named for step in graph.makers(name) or graph.readers(name)]
    lines: dict[str, None] = {}
    for step in graph.upstream((starts or found)[:3]) + found:
        fed = dict.fromkeys(one.table or one.file for one in graph.readers(step.table or ""))
        lines[graph.line(step) + (f"; feeds {', '.join(fed)}" if fed else "")] = None
    kept = list(lines)
    while kept and tokens("\n".join(kept)) > min(room, NOTE_TOKENS) - 20:
        kept.pop()
    rest = ["(more: `ws lineage TABLE`)"] * (len(kept) < len(lines))
    said = ["Lineage:", *kept, *rest] if kept else []
    # What is wrong in a table, or what its columns mean, often stands in a file that it is made from.
    files = dict.fromkeys(step.file for step in graph.upstream(starts[:1]) if step.file.endswith(".sql"))
    for file in (one for one in files if one not in sources[:1]):
        text = "\n".join(piece.text for number in catalog.items_of(file) for piece in catalog.pieces(number))
        if text and tokens("\n".join([*said, file, text])) + 5 < room:
            said.append(f"{file} (whole text):\n{text}")
    return said


def _last(name: str) -> str:
    return name.lower().rpartition(".")[2]


def _same(one: str, other: str) -> bool:
    return f".{one}".lower().endswith(f".{other}".lower()) or f".{other}".lower().endswith(f".{one}".lower())
