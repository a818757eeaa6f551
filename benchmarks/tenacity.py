"""Write SWE-smith's bugs in tenacity as a workspace and tasks, for `envopt optimize` or `trial`.

The release and the libraries of its tests are fetched with pip.
"""

import json
import lzma
import random
import subprocess
import sys
from pathlib import Path

import click

from benchmarks.data import data_option, release
from envopt.core.files import cache_folder

RELEASE = "tenacity==9.0.0"
TEST_LIBRARIES = ("pytest==8.3.5", "tornado==6.4.2", "typeguard==4.4.2")
TIMED_TEST = "tests/test_asyncio.py::TestContextManager::test_sleeps"
"""It fails on a busy machine, whatever the agent did."""


def tools() -> Path:
    """A virtualenv for `--tool`, without tenacity."""
    folder = cache_folder() / "benchmarks" / "tenacity-tools"
    if not (folder / "bin/pytest").exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
        subprocess.run([*pip, "install", "--quiet", *TEST_LIBRARIES], check=True)
    return folder


def read_rows(data: Path) -> list[dict]:
    rows = [*map(json.loads, lzma.decompress((data / "tenacity-smith.jsonl.xz").read_bytes()).splitlines())]
    for row in rows:
        for key in ("FAIL_TO_PASS", "PASS_TO_PASS"):
            row[key] = [test for test in row[key] if test != TIMED_TEST] or row[key]
    return [{"id": row.pop("instance_id"), "prompt": row.pop("problem_statement"), **row} for row in rows]


def sample(tasks: list[dict], most: int | None) -> list[dict]:
    """A larger sample holds every smaller one."""
    return random.Random(0).sample(tasks, len(tasks))[:most]


@click.command(help=__doc__)
@data_option
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The task file to write.")
@click.option("--train", default=12, show_default=True)
@click.option("--validation", default=12, show_default=True)
@click.option("--test", default=16, show_default=True)
@click.option(
    "--draw", default=1, type=click.IntRange(1), help="A later draw has none of the earlier ones' tasks."
)
def main(data: Path, out: Path, draw: int, **sizes: int) -> None:
    rows = read_rows(data)
    splits = (
        sample([row for row in rows if row["split"] == split], size * draw)[size * (draw - 1) :]
        for split, size in sizes.items()
    )
    out.write_text("".join(json.dumps(row) + "\n" for split in splits for row in split))
    click.echo(f"{release(RELEASE)} --tasks {out} --tool {tools()}")
