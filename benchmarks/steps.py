"""What a real researcher's steps gave, in `optimize` runs through the external agent.

With RUN and NAME, it first keeps that run's figures in benchmarks/evidence/runs.
"""

import json
import math
from pathlib import Path
from statistics import fmean

import click

from benchmarks import real_model
from benchmarks.real_model import ADVICE_ARM, BARE_ARM, Figures
from benchmarks.trial import figures_of, last_commit
from envopt.cli.output import table

RUNS = Path(__file__).parent / "evidence" / "runs"
COMPILED = "compiled"


def keep(folder: Path, name: str, compiled: Path | None) -> None:
    from envopt.store.run import Run
    from envopt.trajectory.atif import from_atif
    from envopt.trajectory.reference import reference_cost
    from envopt.trajectory.tokens import ESTIMATE, token_counter

    facts = {"suite": name, "recipe": None, "commit": last_commit()}
    with Run.open(folder) as run:
        steps = run.get("run", "result")["steps"]
        arms = {step["layer"]: f"step {step['step']}" for step in reversed(steps)}
        arms |= {run.get("run", "control"): ADVICE_ARM, None: BARE_ARM}
        rows = [
            figures_of(run, one, **facts, split=one.phase, arm=arms.get(one.layer, "a try"))[0]
            for one in run.rollouts()
            if one.counts and one.agent == "external"
        ]
        sessions = (event.data for event in run.events() if event.kind == "researcher")
        researchers = {
            data["step"]: reference_cost(
                from_atif(json.loads(run.blobs.get(data["trajectory"]))), token_counter(ESTIMATE)
            )
            for data in sessions
        }
    if compiled:
        with Run.open(compiled) as run:
            rows += [figures_of(run, one, **facts, split="test", arm=COMPILED)[0] for one in run.rollouts()]
    kept = [
        {key: step[key] for key in ("step", "decision", "reason", "cost", "pass_rate")}
        | {"researcher_cost": round(researchers.get(step["step"], 0))}
        for step in steps
    ]
    real_model.keep(name, rows, RUNS)
    (RUNS / f"{name}.json").write_text(json.dumps(kept, indent=1) + "\n")


def describe(rows: list[Figures], steps: list[dict]) -> str:
    """Payback counts every rollout and researcher of the run, in reference cost."""
    test = [row for row in rows if row.split == "test"]
    final = f"step {max(step['step'] for step in steps if step['decision'] == 'kept')}"
    arms = {name: [row for row in test if row.arm == name] for name in (ADVICE_ARM, COMPILED, final)}
    bare = [row for row in rows if (row.split, row.arm) == ("validation", BARE_ARM)]
    figures = [(0, "bare", fmean(row.cost for row in bare), fmean(bool(row.passed) for row in bare), 0)]
    figures += [(s["step"], s["decision"], s["cost"], s["pass_rate"], s["researcher_cost"]) for s in steps]
    by_step = [
        [str(step), decision, f"{cost:,.0f}" if cost else "", f"{passed:.0%}" if cost else "", f"{own:,}"]
        for step, decision, cost, passed, own in figures
    ]
    lines = [table(["step", "decision", "validation cost", "passed", "researcher's cost"], by_step)]
    lines.append(real_model.summary(test, pooled=False))
    if arms[COMPILED]:
        lines.append(f"{final} over {COMPILED}: {real_model.saving(arms[COMPILED], arms[final], 'cost')}")
    spent = sum(row.cost for row in rows) + sum(step["researcher_cost"] for step in steps)
    spent -= sum(row.cost for row in arms[COMPILED])
    gain = fmean(row.cost for row in arms[ADVICE_ARM]) - fmean(row.cost for row in arms[final])
    payback = f"after {math.ceil(spent / gain):,} tasks" if gain > 0 else "never"
    return "\n".join([*lines, f"The run cost {spent:,}. Against the advice, it pays back {payback}."])


@click.command(help=__doc__)
@click.argument("run", required=False, type=click.Path(exists=True, path_type=Path))
@click.argument("name", default="run")
@click.option(
    "--compiled",
    type=click.Path(exists=True, path_type=Path),
    help="An `evaluate` run of the layer that `build` picks, on the same test tasks.",
)
def main(run: Path | None, name: str, compiled: Path | None) -> None:
    if run:
        keep(run, name, compiled)
    for path in sorted(RUNS.glob("*.csv")):
        steps = json.loads(path.with_suffix(".json").read_text())
        click.echo(f"{path.stem}\n{describe(real_model.load(path), steps)}\n")
