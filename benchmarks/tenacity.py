"""Seeded bugs in tenacity's source release: how often the locator has the faulty file in its top 3.

The release is fetched with pip. With --out, the workspace and the tasks stay there, for `envopt optimize`.
"""

import difflib
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

import click

from benchmarks.find import with_layer, ws

RELEASE = "tenacity-9.1.2"
SHA256 = "1169d376c297e7de388d18b4481760d478b0e99a777cad3a9c86e556f4b697cb"
BUGS = Path(__file__).with_name("tenacity_bugs.yaml")
PROMPT = "Fix this bug in the library.\n\n{report}"
CHECK = (
    "timeout 300 python3 -B -m pytest -q -x --tb=line -p no:cacheprovider tests"
    " -k 'not type_annotations and not statistically'"
)
"""One test that is left out needs typeguard, and the other is slow and fails by chance."""
EXTRA_TEST = "import pytest\n\nimport tenacity\n\n\ndef test_reported():\n    {body}\n"


def fetch(to: Path) -> Path:
    from envopt.core.files import cache_folder

    archive = cache_folder() / "benchmarks" / f"{RELEASE}.tar.gz"
    if not archive.exists():
        download = ["download", "-q", "--no-deps", "--no-binary=tenacity", RELEASE.replace("-", "==")]
        subprocess.run([sys.executable, "-m", "pip", *download, "-d", archive.parent], check=True)
    if hashlib.sha256(archive.read_bytes()).hexdigest() != SHA256:
        raise click.ClickException(f"{archive} is not the release that the bugs were written for")
    with tarfile.open(archive) as files:
        files.extractall(to, filter="data")
    return (to / RELEASE).rename(to / "workspace")


def make_task(workspace: Path, bug: dict) -> dict:
    path = f"tenacity/{bug['file']}"
    good = (workspace / path).read_text()
    assert good.count(bug["old"]) == 1, bug["id"]
    versions = (text.splitlines(keepends=True) for text in (good, good.replace(bug["old"], bug["new"])))
    task = {
        "id": bug["id"],
        "split": bug["split"],
        "prompt": PROMPT.format(report=bug["report"]),
        "patch": "".join(difflib.unified_diff(*versions, f"a/{path}", f"b/{path}")),
        "check": CHECK,
        "evidence": [path],
    }
    if extra := bug.get("extra_test"):
        task["check_files"] = {
            "tests/test_reported.py": EXTRA_TEST.format(body=extra.replace("\n", "\n    "))
        }
    return task


def passes(workspace: Path, task: dict, patched: bool) -> bool:
    from envopt.tasks.task import write_files
    from envopt.workspace.git import apply_patch

    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(workspace, Path(scratch, "workspace"))
        write_files(task.get("check_files", {}), copy)
        if patched:
            apply_patch(copy, task["patch"].encode())
        command = CHECK.replace("python3", sys.executable).replace("timeout 300", "timeout 40")
        return not subprocess.run(command, shell=True, cwd=copy, capture_output=True).returncode


def confirm(workspace: Path, tasks: list[dict]) -> None:
    for task in tasks:
        if passes(workspace, task, patched=True):
            click.echo(f"NOT CONFIRMED: the tests pass with the bug {task['id']}")
        elif (task is tasks[0] or "check_files" in task) and not passes(workspace, task, patched=False):
            click.echo(f"NOT CONFIRMED: the tests of {task['id']} fail without the bug")
    click.echo(f"Ran the tests against {len(tasks)} bugs.")


def baselines(workspace: Path, report: str) -> dict[str, list[str]]:
    texts = {
        f"{path.relative_to(workspace)}": path.read_text().lower()
        for path in workspace.glob("tenacity/**/*.py")
    }
    wanted = set(re.findall(r"\w{4,}", report.lower()))
    return {
        "most of the report's words": sorted(
            texts, key=lambda path: (-sum(word in texts[path] for word in wanted), path)
        ),
        "largest files": sorted(texts, key=lambda path: -len(texts[path])),
    }


def measure(workspace: Path, task: dict, bug: dict) -> Counter:
    from envopt.compiler.programs.ws.words import tokens
    from envopt.workspace.git import apply_patch

    with tempfile.TemporaryDirectory() as scratch:
        patched = shutil.copytree(workspace, Path(scratch, "patched"))
        apply_patch(patched, task["patch"].encode())
        copy = with_layer(patched, Path(scratch))
        located = [
            found["source"] for found in json.loads(ws(copy, "locate", task["prompt"], "--json"))["results"]
        ]
        brief = ws(copy, "brief", task["prompt"])
        rankings = {"locator": located, **baselines(patched, bug["report"])}
    path = task["evidence"][0]
    own = "\n".join(part for part in brief.split("\n## ") if part.startswith(f"{path}:"))
    counts = Counter(tasks=1, tokens=tokens(brief), shown=bug["new"].split("\n")[0] in own)
    for name, files in rankings.items():
        counts.update({(name, 1): path in files[:1], (name, 3): path in files[:3]})
    return counts


def summary(counts: Counter) -> list[str]:
    total, lines = counts["tasks"], []
    for name in (key[0] for key in counts if isinstance(key, tuple) and key[1] == 3):
        top = counts[name, 3]
        lines.append(f"  {name}: top 3 {top}/{total} ({top / total:.0%}), first {counts[name, 1]}/{total}")
    size = f"{counts['tokens'] / total:.0f} tokens on average (estimated)"
    return [*lines, f"  the brief holds the faulty line for {counts['shown']}/{total}, in {size}"]


@click.command(help=__doc__)
@click.option("--split", type=click.Choice(["train", "all", "none"]), default="all", show_default=True)
@click.option("--confirm", "confirming", is_flag=True, help="First check that the tests catch each bug.")
@click.option("--out", type=click.Path(path_type=Path), help="A new folder for workspace/ and tasks.jsonl.")
def main(split: str, confirming: bool, out: Path | None) -> None:
    import yaml

    if out and out.exists():
        raise click.UsageError(f"{out} exists")
    bugs = yaml.safe_load(BUGS.read_text())
    with tempfile.TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        workspace = fetch(folder)
        tasks = [make_task(workspace, bug) for bug in bugs]
        (folder / "tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in tasks))
        if confirming:
            confirm(workspace, tasks)
        groups: dict[str, Counter] = {}
        for task, bug in zip(tasks, bugs, strict=True):
            if split in ("all", bug["split"]):
                counts = measure(workspace, task, bug)
                for group in ("all", "train" if bug["split"] == "train" else "held out"):
                    groups.setdefault(group, Counter()).update(counts)
    for group, counts in groups.items():
        click.echo("\n".join([f"{group}:", *summary(counts)]))
