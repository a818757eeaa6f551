"""The figures of a real model through the external agent, worked out again from its kept trajectories.

To measure anew, run `envopt evaluate` with `--split test --layer LAYER --compare --target external` and a
fresh model for each turn; then keep the run with `--keep RUN NAME`.
"""

import json
import lzma
import sys
from pathlib import Path
from statistics import fmean

import click

from envopt.cli.output import table

EVIDENCE = Path(__file__).parent / "evidence"


def keep(folder: Path, name: str) -> None:
    """A line a rollout, with its task and its ATIF trajectory. Python's own paths are shortened."""
    from envopt.store.run import Run

    with Run.open(folder) as run:
        tasks = {task["id"]: task for task in run.config["tasks"]}
        lines = [
            {
                "rollout": rollout.model_dump(),
                "task": {key: tasks[rollout.task][key] for key in ("id", "prompt", "answer", "tolerance")},
                "trajectory": json.loads(run.blobs.get(rollout.trajectory)),
            }
            for rollout in run.rollouts()
        ]
    text = "".join(json.dumps(line) + "\n" for line in lines)
    for prefix in (sys.prefix, sys.base_prefix):
        text = text.replace(prefix, "/python")
    (EVIDENCE / f"{name}.jsonl.xz").write_bytes(lzma.compress(text.encode()))


def figures(file: Path) -> list[str]:
    from envopt.analysis.statistics import compare
    from envopt.report.figures import percent, percent_range
    from envopt.store.records import Rollout
    from envopt.tasks.answers import judge_answer
    from envopt.tasks.task import Task
    from envopt.trajectory.atif import from_atif
    from envopt.trajectory.reference import CACHED, NEW
    from envopt.trajectory.tokens import ENCODING, encoding_folder, token_counter

    lines = [json.loads(line) for line in lzma.decompress(file.read_bytes()).splitlines()]
    arms = [
        [line for line in lines if bool(line["rollout"]["layer"]) == layered] for layered in (False, True)
    ]

    def both(figure):
        return " > ".join(figure(arm) for arm in arms)

    def passes_now(line):
        verdict = judge_answer(Task(**line["task"]), line["rollout"]["answer"]).passed
        return line["rollout"]["passed"] if verdict is None else verdict

    def with_guide_cached(line):
        """Counted as the runs were."""
        guide = token_counter(ENCODING).count(from_atif(line["trajectory"]).guide)
        return line["rollout"]["cost"] - (NEW - CACHED) * guide

    warm = [sum(map(with_guide_cached, arm)) for arm in arms] if encoding_folder() else None
    test = compare(*([Rollout(**line["rollout"]) for line in arm] for arm in arms))
    return [
        file.name.removesuffix(".jsonl.xz"),
        str(test.pairs),
        f"{test.baseline.cost:,.0f} > {test.optimized.cost:,.0f}",
        percent(test.saving),
        percent_range(test.interval),
        percent(1 - warm[1] / warm[0]) if warm else f"needs {ENCODING}",
        both(lambda arm: f"{fmean(len(line['trajectory']['steps']) - 2 for line in arm):.1f}"),
        both(lambda arm: str(sum(line["rollout"]["passed"] for line in arm))),
        both(lambda arm: str(sum(map(passes_now, arm)))),
    ]


@click.command(help=__doc__)
@click.option("--keep", "kept", type=(click.Path(exists=True, path_type=Path), str), metavar="RUN NAME")
def main(kept: tuple[Path, str] | None) -> None:
    if kept:
        keep(*kept)
    header = [
        "workspace",
        "tasks",
        "reference cost",
        "saving",
        "95% interval",
        "guide cached",
        "tool calls",
        "passed",
        "judged now",
    ]
    click.echo(table(header, map(figures, sorted(EVIDENCE.glob("*.jsonl.xz")))))
