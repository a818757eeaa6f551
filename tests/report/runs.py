"""Made-up runs, written through the real store."""

import json
import math
import random

from envopt.analysis.statistics import compare
from envopt.budget.ledger import Ledger
from envopt.budget.prices import Prices
from envopt.core.values import Usage
from envopt.optimize.results import OptimizeResult, Step
from envopt.store.records import Rollout
from envopt.store.run import Run
from envopt.trajectory.atif import to_atif
from envopt.trajectory.model import ToolCall, Trajectory, Turn
from envopt.trajectory.reference import reference_cost
from envopt.trajectory.tokens import ESTIMATE, token_counter
from envopt.workspace.history import commit_layer
from envopt.workspace.layer import LayerConfig, store_layer, write_config

AGENT = "shell:openai/made-up"
PRICE = "made-up=3,15,0.3,3.75"
RATES = Prices([PRICE]).rates("made-up")


def make_trajectory(prompt, sizes, text, *, metered):
    """A call for each of `sizes`, which reads that many rows, and then the answer."""
    turns, context, new = [Turn(source="user", message=prompt)], 1500, 20
    for step, rows in enumerate([*sizes, 0]):
        result = text + "\n" + "".join(f"{step}-{row},North,{row * 37 % 1000}\n" for row in range(rows))
        call = ToolCall(
            id=str(step), name="Read", arguments={"file_path": f"{text}{step}.csv"}, result=result
        )
        usage = Usage(cache_read=context, cache_write=new, output=40) if metered else None
        turns.append(
            Turn(
                source="agent",
                message="" if rows else f"{text} 42",
                tool_calls=[call] if rows else [],
                model="made-up",
                usage=usage,
                cost_usd=usage and RATES.cost(usage),
            )
        )
        context, new = context + new, 40 + 8 * rows
    return Trajectory(harness="shell", task=prompt, turns=turns)


def add_arms(run, layer, *, tasks, agent=AGENT, phase="test", text="orders"):
    draw, metered, arms = random.Random(0), agent not in ("probe", "external"), ([], [])
    for number in range(tasks):
        rows, prompt = draw.lognormvariate(4, 0.6), f"{text}: what is the total for region {number}?"
        passed = draw.random() < 0.9
        for arm, arm_layer, calls in zip(
            arms, (None, layer), (draw.randint(3, 6), draw.randint(1, 3)), strict=True
        ):
            sizes = [math.ceil(rows * draw.uniform(0.5, 1.5)) for _ in range(calls)]
            trajectory = make_trajectory(prompt, sizes, text, metered=metered)
            dollars = sum(call.cost_usd or 0 for call in trajectory.calls())
            rollout = Rollout(
                id=f"{agent}-{phase}-{number}-{arm_layer}",
                task=f"{text}-{number}",
                group=f"{text}-{number}",
                prompt=prompt,
                agent=agent,
                layer=arm_layer,
                phase=phase,
                status="done",
                detail=text,
                answer=f"{text} 42",
                passed=passed,
                cost=dollars if metered else reference_cost(trajectory, token_counter(ESTIMATE)),
                cost_unit="usd" if metered else "reference",
                trajectory=run.blobs.put(json.dumps(to_atif(trajectory)).encode()),
            )
            run.add_rollout(rollout)
            arm.append(rollout)
    if metered:
        ledger = Ledger(run)
        ledger.settle(ledger.reserve(phase, "made-up", 1), sum(r.cost for arm in arms for r in arm), Usage())
    return arms


def add_steps(run, text, scale):
    """Bare, kept, discarded and rolled back."""
    steps = [Step(step=0, decision="baseline", cost=scale, pass_rate=0.9)]
    for decision, cost, pass_rate in (
        ("kept", 0.6, 0.9),
        ("discarded", None, None),
        ("rolled_back", 0.5, 0.6),
    ):
        with run.scratch() as folder:
            write_config(folder, LayerConfig())
            (folder / ".envopt" / "guide.md").write_text(f"{text}\nThe guide that was {decision}.\n")
            layer = store_layer(run.blobs, folder)
        steps.append(
            Step(
                step=len(steps),
                decision=decision,
                cost=cost and cost * scale,
                pass_rate=pass_rate,
                layer=layer,
                commit=commit_layer(run, layer, "step", steps[1].commit if steps[1:] else None),
                reason=f"{text} was {decision}",
                notes=f"{text}: an index saves a search",
                findings=(text,),
            )
        )
    for step in steps:
        run.put("step", str(step.step), step.model_dump(mode="json"))
    return steps


def new_run(path, pipeline, agent=AGENT):
    return Run.create(path, pipeline, {"options": {"target": agent, "price": [PRICE]}})


def make_run(path, *, tasks=24, agent=AGENT, text="orders", finished=True):
    """An optimize run. `text` stands wherever a user's or an agent's words can."""
    with new_run(path, "optimize", agent) as run:
        steps = add_steps(run, text, 0.02 if agent == AGENT else 5000)
        test = compare(*add_arms(run, steps[1].layer, tasks=tasks, agent=agent, text=text))
        spent, saved = Ledger(run).spent_usd, test.baseline.cost - test.optimized.cost
        result = OptimizeResult(
            run=str(path),
            spent_usd=spent,
            layer=str(path / "layer"),
            layer_hash=steps[1].layer,
            target=agent,
            researcher="compiler",
            estimated=agent != AGENT,
            cost_unit=test.cost_unit,
            kept_step=1,
            stop_reason="rolled_back",
            steps=steps[1:],
            baseline=steps[0],
            test=test,
            test_uses=1,
            payback_tasks=math.ceil(spent / saved) if test.proven and spent else None,
            workspace=f"/home/{text}",
            tasks=None,
        )
        if finished:
            run.put("run", "result", result.model_dump(mode="json"))
    return path
