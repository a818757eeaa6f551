"""Write WorkBench as a workspace and a task file, and compare our verifier with the authors' verdicts."""

import json
import shlex
import shutil
from pathlib import Path

import click

from benchmarks.data import data_option
from benchmarks.workbench_service.office import DIRECTORY, FILES
from benchmarks.workbench_service.verifier import differing, replay
from envopt.core.files import cache_folder, remove_tree, write_atomically

DECLARATION = {"mcpServers": {"workbench": {"command": "python3", "args": ["-m", "workbench.server"]}}}


def read_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def disagreements(source: Path) -> list[str]:
    """The recorded runs on which our verdict is not the authors'."""
    actions = {task["id"]: task["actions"] for task in read_lines(source / "tasks.jsonl")}
    found = []
    for run in read_lines(source / "recorded.jsonl"):
        agrees = not differing(replay(source, run["calls"]), replay(source, actions[run["id"]]))
        if (agrees and not run["error"]) != run["correct"]:
            found.append(run["id"])
    return found


def write_workspace(source: Path, workspace: Path) -> None:
    services = workspace / ".services"
    remove_tree(services)
    write_atomically(services / "mcp.json", json.dumps(DECLARATION, indent=2) + "\n")
    for module in Path(__file__).with_name("workbench_service").glob("*.py"):
        write_atomically(services / "workbench" / module.name, module.read_bytes())
    (services / "data").mkdir()
    for name in (*FILES.values(), DIRECTORY, "LICENSE"):
        shutil.copyfile(source / name, services / "data" / name)


def make_tasks(source: Path, per_group: int | None = None) -> list[dict]:
    """Every template stays in one split, which is the same whatever `per_group` is."""
    from envopt.tasks.splits import split_tasks
    from envopt.tasks.task import Task

    tasks = [
        Task(
            id=task["id"],
            prompt=task["prompt"],
            group=task["group"],
            check=f"cd .services && python3 -m workbench.verifier {shlex.quote(json.dumps(task['actions']))}",
        )
        for task in read_lines(source / "tasks.jsonl")
    ]
    groups: dict[str | None, list[dict]] = {}
    for split, members in split_tasks(tasks):
        for task in members:
            groups.setdefault(task.group, []).append(
                task.model_dump(exclude_defaults=True) | {"split": split}
            )
    return [task for members in groups.values() for task in members[:per_group]]


@click.command(help=__doc__)
@data_option
@click.option("--out", type=click.Path(path_type=Path), help="By default, a folder in envopt's cache.")
@click.option("--per-group", type=click.IntRange(1), help="Take only the first tasks of each template.")
@click.option("--verify/--no-verify", default=True, help="Replay the 690 recorded runs.")
def main(data: Path, out: Path | None, per_group: int | None, verify: bool) -> None:
    source, out = data / "workbench", out or cache_folder() / "benchmarks/workbench"
    write_workspace(source, out / "workspace")
    tasks = make_tasks(source, per_group)
    write_atomically(out / "tasks.jsonl", "".join(json.dumps(task) + "\n" for task in tasks))
    splits = [task["split"] for task in tasks]
    click.echo(f"Workspace: {out / 'workspace'}")
    click.echo(
        f"Tasks: {out / 'tasks.jsonl'} ({', '.join(f'{splits.count(s)} {s}' for s in dict.fromkeys(splits))})"
    )
    if verify:
        runs, different = len(read_lines(source / "recorded.jsonl")), disagreements(source)
        click.echo(
            f"Verdicts that agree with the authors': {runs - len(different)} of {runs} {' '.join(different)}"
        )
