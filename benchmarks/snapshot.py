"""How long snapshots of a large workspace take, beside Git on the same files."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click

IGNORED = "".join(f"*.ext{n}\nbuild{n}/\n/top{n}\n" for n in range(20))


def timed(label: str, action: Callable[[], object]) -> float:
    started, before = time.perf_counter(), sum(os.times()[:4])
    action()
    seconds = time.perf_counter() - started
    click.echo(f"{label:<48}{seconds:9.3f} s  {sum(os.times()[:4]) - before:7.2f} s CPU")
    return seconds


@click.command(help=__doc__)
@click.option("--files", default=100_000, show_default=True)
def main(files: int) -> None:
    from envopt.store.blobs import Blobs
    from envopt.workspace.manifest import materialize
    from envopt.workspace.snapshot import take_snapshot

    with tempfile.TemporaryDirectory() as name:
        scratch, workspace = Path(name), Path(name, "workspace")
        os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
        for n in range(files):
            folder = workspace / f"team-{n // 2000}" / f"folder-{n // 100}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"note-{n}.txt").write_text(f"Note {n}\n" * 20)
        (workspace / ".gitignore").write_text(IGNORED)
        time.sleep(2)  # Neither tool trusts the times of a file that was written a moment ago.

        def git(*arguments: str) -> None:
            places = [f"--git-dir={scratch / 'git'}", f"--work-tree={workspace}"]
            subprocess.run(["git", *places, *arguments], check=True)

        git("init", "--quiet")
        one, other = Blobs(scratch / "one"), Blobs(scratch / "other")
        click.echo(f"{files:,} distinct files, {len(IGNORED.split())} ignore patterns")
        git_first = timed("git add, first", lambda: git("add", "--all"))
        git_again = timed("git add, unchanged", lambda: git("add", "--all"))
        first = timed("snapshot, first", lambda: take_snapshot(workspace, one))
        again = timed("snapshot, unchanged, same run folder", lambda: take_snapshot(workspace, one))
        timed("snapshot, unchanged, new run folder", lambda: take_snapshot(workspace, other))
        snapshot = take_snapshot(workspace, other)
        timed("materialize, once a run", lambda: materialize(other, snapshot))
        timed("materialize, for each later rollout", lambda: materialize(other, snapshot))
        click.echo(f"Against git add: first {first / git_first:.2f}x, unchanged {again / git_again:.1f}x")
