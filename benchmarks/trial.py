"""An arm-by-arm trial of a real model, through the external agent.

\b
1. `start FOLDER ARM` for each arm. It prints a brief, and waits until the arm's tasks are done.
2. Give that brief, unchanged, to one fresh model after another. Each does one task in each workspace.
3. `score FOLDER`. Where replies need a judge, it writes them to a sheet for another fresh model.
4. `score FOLDER --keep NAME` keeps the figures of each task, which `real-model` prints.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from benchmarks import real_model, tenacity, workbench
from benchmarks.data import data_option, release, unpack
from benchmarks.real_model import ADVICE_ARM, BARE_ARM, SMALL_HARNESS, Figures
from envopt.core.files import digest, write_atomically

if TYPE_CHECKING:
    from envopt.store.records import Rollout
    from envopt.store.run import Run
    from envopt.trajectory.model import Trajectory

QUESTIONS = ("newsroom", "office", "lake", "filings")
SUITES = (*QUESTIONS, "workbench", "tenacity", "office-files", "filings-files")
OWN_TASKS = Path(__file__).parent / "tasks"
ENVOPT = (sys.executable, "-m", "envopt")

BRIEF = """\
Do one task from each of these runs, one after another:
{runs}
Work only through these commands, and read no file of this machine in any other way:
  envopt external next RUN --wait 5    claims a task, and prints its id and text. If there is none, go on.
  envopt external exec ID <<'END'      runs the bash command on standard input in the task's folder
  envopt external answer ID <<'END'    gives your final reply, and ends the task
The text that `next` prints is all that the task's user has said to you. Claim only once from each run."""

SHEET = """\
Each case is a question, a standard, and a reply. Decide whether the reply meets the standard.
Write {verdicts} as one JSON object that maps each case's id to true or false.
"""


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("folder", type=click.Path(path_type=Path, resolve_path=True))
@click.argument("arm")
@data_option
@click.option("--recipe", help="Of the arm's layer. By default, the one that `build` picks.")
@click.option("--suite", "suites", multiple=True, type=click.Choice(SUITES), default=QUESTIONS)
@click.option("--split", default="train", type=click.Choice(["train", "validation", "test"]))
@click.option("--tasks", "most", type=click.IntRange(1), help="A seeded sample of each suite's split.")
def start(
    folder: Path,
    arm: str,
    data: Path,
    recipe: str | None,
    suites: tuple[str, ...],
    split: str,
    most: int | None,
) -> None:
    """Offer one arm's tasks. ARM is `bare`, `advice`, or your name for a compiled layer.

    Started again, it goes on with what is left.
    """
    home = folder / digest(arm.encode())[:4]  # The model sees this path, which must not name its arm.
    shutil.copytree(
        OWN_TASKS, home, dirs_exist_ok=True
    )  # Tasks name their checks and inputs by relative paths.
    commands = []
    for suite in suites:
        if (home / suite).exists():
            commands.append(["resume", home / suite])
            continue
        workspace, tasks = _suite(data, suite, folder)
        chosen = tenacity.sample([task for task in tasks if task["split"] == split], most)
        facts = {"arm": arm, "recipe": recipe, "split": split, "commit": last_commit(), "tasks": chosen}
        write_atomically(home / f"{suite}.json", json.dumps(facts))
        # A judge's turns would wait among the tasks, where a solver could claim one and read its rubric.
        lines = (json.dumps({key: task[key] for key in task if key != "rubric"}) + "\n" for task in chosen)
        write_atomically(home / f"{suite}.jsonl", "".join(lines))
        command = ["evaluate", workspace, "--tasks", home / f"{suite}.jsonl", "--out", home / suite]
        command += ["--target", "external", "--jobs", "8"]
        if suite == "tenacity":
            command += ["--tool", tenacity.tools()]
        if arm != BARE_ARM:
            command += ["--layer", _layer(arm, recipe, workspace, home / f"{suite}.layer")]
        commands.append(command)
    runs = [subprocess.Popen([*ENVOPT, *command], stdout=subprocess.DEVNULL) for command in commands]
    click.echo(BRIEF.format(runs="\n".join(f"  {home / suite}" for suite in suites)))
    codes = [run.wait() for run in runs]
    if any(codes):
        raise click.ClickException("a run did not finish")


def _suite(data: Path, suite: str, folder: Path) -> tuple[Path, list[dict]]:
    """Its workspace and tasks."""
    if suite == "workbench":
        if not (folder / suite).exists():
            workbench.write_workspace(data / suite, folder / suite)
        return folder / suite, workbench.make_tasks(data / suite, per_group=1)
    if suite == "tenacity":
        return release(tenacity.RELEASE), tenacity.read_rows(data)
    source = data if suite in QUESTIONS else OWN_TASKS
    return unpack(data, suite.removesuffix("-files")), workbench.read_lines(source / f"{suite}.tasks.jsonl")


def last_commit() -> str:
    """The subject, which stays the same where history is rebased."""
    command = ["git", "log", "-1", "--format=%s"]
    return subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True).stdout.strip()


def _layer(arm: str, recipe: str | None, workspace: Path, layer: Path) -> Path:
    from envopt.optimize.measure.control import CONTROL_FILES

    if arm == ADVICE_ARM:
        for name, content in CONTROL_FILES.items():
            write_atomically(layer / name, content)
    else:
        command = [*ENVOPT, "build", workspace, "--out", layer, *(["--recipe", recipe] if recipe else [])]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return layer


def _rollouts(folder: Path) -> Iterator[tuple[Figures, dict, "Rollout", "Trajectory"]]:
    """Each finished rollout's figures, with its task, its record and its trajectory."""
    from envopt.store.run import Run

    for file in sorted(folder.glob("*/*.json")):
        facts = json.loads(file.read_text())
        tasks = {task["id"]: task for task in facts.pop("tasks")}
        with Run.open(file.with_suffix("")) as run:
            for rollout in (rollout for rollout in run.rollouts() if rollout.counts):
                figures, trajectory = figures_of(run, rollout, **facts, suite=file.stem)
                passed = None if rollout.unclear else rollout.passed
                yield figures._replace(passed=passed), tasks[rollout.task], rollout, trajectory


def figures_of(run: "Run", rollout: "Rollout", **facts: Any) -> tuple[Figures, "Trajectory"]:
    """`facts` are the fields that the rollout does not tell."""
    from envopt.trajectory.atif import from_atif
    from envopt.trajectory.reference import reference_cost
    from envopt.trajectory.tokens import ESTIMATE, token_counter

    counter = token_counter(ESTIMATE)
    trajectory = from_atif(json.loads(run.blobs.get(rollout.trajectory)))
    small = trajectory.model_copy(update={"harness_tokens": SMALL_HARNESS})
    figures = Figures(
        **facts,
        task=rollout.task,
        cost=round(reference_cost(trajectory, counter)),
        small_cost=round(reference_cost(small, counter)),
        tool_calls=sum(len(turn.tool_calls) for turn in trajectory.turns),
        guide_tokens=counter.count(trajectory.guide),
        brief_tokens=counter.count(trajectory.brief),
        passed=rollout.passed,
    )
    return figures, trajectory


@main.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path, resolve_path=True))
@click.option("--keep", metavar="NAME", help="Write each task's figures to benchmarks/evidence/trials.")
def score(folder: Path, keep: str | None) -> None:
    """Compare the arms. A judge sees replies in no order, and is not told their arms."""
    verdicts = {}
    for file in folder.glob("verdicts-*.json"):
        verdicts |= json.loads(file.read_text())
    rows, cases = [], {}
    for figures, task, rollout, _ in _rollouts(folder):
        if figures.passed is None:
            standard = task.get("rubric") or f"Gives this answer: {task['answer']}"
            case = f"Question: {task['prompt']}\nStandard: {standard}\nReply: {rollout.answer}"
            name = digest(case.encode())[:6]
            figures = figures._replace(passed=verdicts.get(name), judged=True)
            if name not in verdicts:
                cases[name] = case
        rows.append(figures)
    click.echo(real_model.summary(rows))
    if cases:
        head = SHEET.format(verdicts=folder / f"verdicts-{min(cases)}.json")
        body = "".join(f"\n## {name}\n{case}\n" for name, case in sorted(cases.items()))
        write_atomically(folder / "sheet.md", head + body)
        raise click.ClickException(f"{len(cases)} replies wait for a judge: give it {folder / 'sheet.md'}")
    if keep:
        real_model.keep(keep, rows, real_model.TRIALS)


@main.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("arm")
@click.option("--suite", type=click.Choice(SUITES))
@click.option("--width", default=600, help="The most characters of each command's output.")
def show(folder: Path, arm: str, suite: str | None, width: int) -> None:
    """Print one arm's trajectories, to see what the model wastes."""
    from envopt.trajectory.reference import call_text

    for figures, task, rollout, trajectory in _rollouts(folder):
        if figures.arm == arm and suite in (None, figures.suite):
            click.echo(f"\n## {figures.suite} {figures.task}: cost {figures.cost}, passed {figures.passed}")
            click.echo(f"{task['prompt']}\n{trajectory.brief}")
            for call in (call for turn in trajectory.turns for call in turn.tool_calls):
                click.echo(f"$ {call_text(call).strip()}\n{(call.result or '')[:width]}")
            click.echo(f"Reply: {rollout.answer.strip()}")
