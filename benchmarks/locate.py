"""Real bug reports: how often the locator has the fixed file first, and in its top 3, beside plain BM25.

Each project's source release, with its tests and manual, is fetched with pip. Only Django was tuned on.
"""

import json
import lzma
import re
import sqlite3
import tempfile
from collections.abc import Callable
from itertools import groupby
from pathlib import Path

import click

from benchmarks.data import data_option, release
from envopt.compiler.programs.ws.code.index import FILE, Index, is_test
from envopt.compiler.programs.ws.code.locate import locate

Ranker = Callable[[str], list[str]]


def locator(workspace: Path, scratch: Path) -> Ranker:
    from envopt.compiler.catalog.sources import scan
    from envopt.compiler.code.index import update_index
    from envopt.workspace.selection import Selection

    for path in workspace.iterdir():
        (scratch / path.name).symlink_to(path)
    (scratch / FILE).parent.mkdir()
    update_index(scan(workspace, Selection()), scratch / FILE, scratch / FILE)
    index = Index(str(scratch))
    return lambda report: list(locate(index, report).files)


def plain_bm25(workspace: Path) -> Ranker:
    """SQLite's BM25 with Porter's stems, over the path and text of each Python file that is no test."""
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE files USING fts5(path, text, tokenize = porter)")
    for file in workspace.rglob("*.py"):
        if not is_test(path := str(file.relative_to(workspace))):
            db.execute("INSERT INTO files VALUES (?, ?)", (path, file.read_text(errors="replace")))

    def rank(report: str) -> list[str]:
        query = " OR ".join(f'"{word}"' for word in dict.fromkeys(re.findall(r"[^\W_]+", report.lower())))
        return [path for (path,) in db.execute("SELECT path FROM files(?) ORDER BY rank LIMIT 3", (query,))]

    return rank


@click.command(help=__doc__)
@data_option
@click.option("--only", help="One project, such as Django.")
def main(data: Path, only: str | None) -> None:
    issues = list(map(json.loads, lzma.decompress((data / "issues.jsonl.xz").read_bytes()).splitlines()))
    issues = [issue for issue in issues if issue["package"].startswith(only or "")]
    found: dict[tuple[str, str], list[tuple[bool, bool]]] = {}
    for package, group in groupby(sorted(issues, key=lambda one: one["package"]), lambda one: one["package"]):
        workspace, own = release(package), list(group)
        with tempfile.TemporaryDirectory() as scratch:
            rankers = {"locator": locator(workspace, Path(scratch)), "plain BM25": plain_bm25(workspace)}
            for name, rank in rankers.items():
                for issue in own:
                    ranked = rank(issue["prompt"])[:3]  # The evidence has the paths of an installed copy.
                    hits = [path.removeprefix("src/") in issue["evidence"] for path in ranked]
                    for row in (package, "all"):
                        found.setdefault((row, name), []).append((any(hits[:1]), any(hits)))
    for (row, name), outcomes in sorted(found.items(), key=lambda item: (item[0][0] == "all", item[0])):
        (first, top), count = map(sum, zip(*outcomes, strict=True)), len(outcomes)
        click.echo(f"{row:14} {name:11} top 3 {top} of {count} ({top / count:.0%}), first {first}")
