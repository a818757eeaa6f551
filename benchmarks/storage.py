"""What each step of `optimize` adds to the run's folder, beside its layer's size. Agents are scripted."""

import json
import os
import random
from pathlib import Path

import click

from benchmarks.network import call_offline

SETTING = """python3 - <<'END'
import json
layer = json.load(open(".envopt/layer.json"))
layer["settings"]["tried"] = True
json.dump(layer, open(".envopt/layer.json", "w"))
END"""
EDITS = {
    "the guide": "echo 'Start with the brief.' >> .envopt/guide.md",
    "a setting": SETTING,
    "a new note": "echo 'Amounts are in euros.' > notes.md",
    "one source": "tail -n 1 aa.csv >> aa.csv",
}


def make_workspace(tables: int) -> Path:
    workspace, chance = Path("workspace"), random.Random(0)
    workspace.mkdir()
    words = ["".join(chance.choices("bcdfglmnprstaeiou", k=7)) for _ in range(5000)]
    for number in range(tables):
        name = chr(97 + number // 26) + chr(97 + number % 26)
        rows = (f"{n},{chance.randrange(10**6)},{' '.join(chance.sample(words, 6))}\n" for n in range(10_000))
        (workspace / f"{name}.csv").write_text(f"id,amount,remark_{name}\n{''.join(rows)}")
    return workspace


def megabytes(folder: Path) -> float:
    """Hard links count once. The database's log is left out: it is used again, and goes at the end."""
    files = (path.lstat() for path in folder.rglob("*") if path.is_file() and path.name != "run.db-wal")
    return sum({status.st_ino: status.st_size for status in files}.values()) / 1e6


def measure(tables: int) -> None:
    from envopt import api
    from tests.depot import PAID, is_researcher
    from tests.model_server import ModelServer, Reply

    edits, sizes, run = iter(EDITS.values()), [], Path("run")

    def script(conversation):
        if conversation.outputs:
            return "Done."
        if is_researcher(conversation):
            return Reply(command=next(edits))
        return "Done." if ".envopt/ws" in conversation.system else Reply(command="cat aa.csv")

    def note_size(event) -> None:
        title = event.data.get("title", "")
        starts_test = title == "Test" and len(sizes) == 1 + len(EDITS)
        if title.endswith((": building the layer", ": the batch")) or starts_test:
            sizes.append(megabytes(run))

    splits = ["train"] * len(EDITS) + ["validation", "test"] * 3
    tasks = [{"prompt": f"Look at row {n}.", "check": "true", "split": s} for n, s in enumerate(splits)]
    Path("tasks.json").write_text(json.dumps(tasks))
    with ModelServer(script) as server:
        os.environ.update(server.env)
        options = PAID | {"compile": True, "steps": 1 + len(EDITS), "patience": len(EDITS)}
        result = api.optimize(make_workspace(tables), "tasks.json", out=run, progress=note_size, **options)
    assert len({step.layer for step in result.steps}) == len(sizes) - 1, "a step made no layer of its own"
    click.echo(f"snapshot {sizes[0]:.1f} MB; layer {megabytes(run / 'layer'):.1f} MB")
    for name, before, after in zip(["compiled", *EDITS], sizes, sizes[1:], strict=False):
        click.echo(f"step: {name:12} adds {after - before:7.2f} MB")


@click.command(help=__doc__)
@click.option("--tables", type=click.IntRange(1, 600), default=40, show_default=True, help="Of 0.6 MB each.")
def main(tables: int) -> None:
    call_offline(measure, tables)
