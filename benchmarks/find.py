"""How often `ws find`, given a task's prompt as it stands, has the evidence among its first results."""

import json
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import click

from benchmarks.data import data_option, unpack
from envopt.cli.output import table

WORKSPACES = ("newsroom", "office", "lake", "filings")
SPLITS = {name: (name,) for name in ("train", "validation", "test")} | {
    "held-out": ("validation", "test"),
    "all": ("train", "validation", "test"),
}

Place = tuple[str, int | None]
"""A file, and its page."""


def with_layer(workspace: Path, folder: Path) -> Path:
    """A copy of the workspace with its compiled layer laid over it."""
    import shutil

    from envopt import api

    copy = shutil.copytree(workspace, folder / "workspace")
    api.build(copy, folder / "layer")
    (folder / "layer/.envopt").rename(copy / ".envopt")
    return copy


def ws(workspace: Path, *arguments: str) -> str:
    command = [sys.executable, str(workspace / ".envopt/ws"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def plain_bm25(original: Path) -> Callable[[str], list[Place]]:
    """SQLite's BM25 with Porter's stems, over the path and text of each file, or of each page."""
    from envopt.tasks.originals import PAGED_SUFFIXES, read_originals

    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE units USING fts5(path, page UNINDEXED, text, tokenize = porter)")
    files = sorted(path for path in original.rglob("*") if path.is_file())
    for file, pages in zip(files, read_originals(files), strict=True):
        for number, text in enumerate(pages, 1):
            page = number if file.suffix.lower() in PAGED_SUFFIXES else None
            db.execute("INSERT INTO units VALUES (?, ?, ?)", (str(file.relative_to(original)), page, text))

    def search(prompt: str) -> list[Place]:
        match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", prompt))
        return db.execute("SELECT path, page FROM units(?) ORDER BY rank LIMIT 10", (match,)).fetchall()

    return search


def score(search: Callable[[str], list[Place]], tasks: list[dict]) -> list[str]:
    """The first results as they stand, so that several pages of one wrong file count against it."""
    counts = [0, 0, 0]
    for task in tasks:
        places = search(task["prompt"])
        files = [source in task["evidence"] for source, _ in places]
        pages = [
            is_right and page in task.get("pages", ())
            for is_right, (_, page) in zip(files, places, strict=True)
        ]
        for at, found in enumerate((files[:1], files[:3], pages[:5])):
            counts[at] += any(found)
    cells = [f"{count}/{len(tasks)} ({count / len(tasks):.0%})" for count in counts]
    return cells if "pages" in tasks[0] else [*cells[:2], ""]


def measure(original: Path, workspace: Path, tasks: list[dict]) -> list[list[str]]:
    from envopt.compiler.programs.ws.words import tokens

    def find(prompt: str) -> list[Place]:
        results = json.loads(ws(workspace, "find", prompt, "--json"))["results"]
        return [(result["source"], result["page"]) for result in results]

    brief = statistics.mean(tokens(ws(workspace, "brief", task["prompt"])) for task in tasks)
    return [
        [original.name, "ws find", *score(find, tasks), f"{brief:.0f}"],
        [original.name, "plain BM25", *score(plain_bm25(original), tasks), ""],
    ]


@click.command(help=__doc__)
@data_option
@click.option("--split", type=click.Choice(list(SPLITS)), default="train", show_default=True)
@click.argument("workspaces", nargs=-1, type=click.Choice(WORKSPACES))
def main(data: Path, split: str, workspaces: tuple[str, ...]) -> None:
    rows = []
    for name in workspaces or WORKSPACES:
        tasks = map(json.loads, (data / f"{name}.tasks.jsonl").read_text().splitlines())
        chosen = [task for task in tasks if task["split"] in SPLITS[split]]
        with tempfile.TemporaryDirectory() as folder:
            original = unpack(data, name)
            rows += measure(original, with_layer(original, Path(folder)), chosen)
    header = ["workspace", "search", "file first", "file in top 3", "page in top 5", "brief's tokens"]
    click.echo(table(header, rows))
