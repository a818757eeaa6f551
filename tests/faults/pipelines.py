"""A small paid run of each pipeline. The scripts keep no state, so a resumed run meets the same model."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from tests import depot
from tests.model_server import Reply, in_turn
from tests.research.scripted import Team, submit, write_problem
from tests.traverse.scripts import move

SEEDS = int(os.environ.get("ENVOPT_TEST_FAULT_SEEDS") or 0)
"""How many the long form has. 0 is the short form."""


@dataclass(frozen=True)
class Pipeline:
    name: str
    arguments: Callable
    """Writes the user's files in a folder, and gives the command line."""
    script: Callable
    phases: tuple[str, ...]
    """Functions of envopt's, in the order in which they first run."""
    outcome: Callable
    """What no fault may change in the result."""
    finished: Callable
    """The finished work in a run, by id."""


def optimize_arguments(folder):
    workspace, tasks = depot.make_depot(folder, ["train"] * 2 + ["validation"] * 3 + ["test"] * 3)
    agents = ["--target", depot.AGENT, "--researcher", depot.AGENT]
    return ["optimize", workspace, "--tasks", tasks, *agents, "--steps", 2, "--gate", "paper"]


def optimize_script(conversation):
    if depot.is_researcher(conversation):
        return "Done." if conversation.outputs else Reply(command=depot.HELPFUL)
    return depot.target(conversation)


def optimize_outcome(result):
    steps = [(step["decision"], step["layer"], step["pass_rate"]) for step in result["steps"]]
    test = result["test"]
    figures = (round(test["saving"], 2), test["optimized"]["pass_rate"], test["dropped"])
    return result["stop_reason"], result["kept_step"], steps, figures


def research_outcome(result):
    return result["stop_reason"], result["rounds"], result["best"]["approach"], result["best"]["score"]


def traverse_outcome(result):
    episodes = [(e["id"], e["status"], e["solved"], e["score"], e["actions"]) for e in result["episodes"]]
    return result["stop_reason"], sorted(episodes)


OPTIMIZE = Pipeline(
    "optimize",
    optimize_arguments,
    optimize_script,
    ("take_snapshot", "run_rollout", "compile_layer", "audit_candidate", "take_changes", "export"),
    optimize_outcome,
    lambda run: {rollout.id: rollout for rollout in run.rollouts() if rollout.counts},
)
RESEARCH = Pipeline(
    "research",
    lambda folder: [
        *("research", write_problem(folder / "problem"), "--agent", depot.AGENT),
        *("--rounds", 2, "--no-prepare", "--gpus", "none"),
    ],
    Team({"low": [submit(10)], "high": [submit(20)]}, {"higher": [submit(30), submit(25)]}),
    ("carry_out", "commit_layer", "choose_winner", "export"),
    research_outcome,
    lambda run: {id: record for id, record in run.all("submission").items() if record["grade"]},
)
TRAVERSE = Pipeline(
    "traverse",
    lambda folder: ["traverse", "counter", "--repeats", 6, "--agent", depot.AGENT],
    in_turn(move("INC", "INC", "INC"), "Done."),
    ("play_episode", "save_trajectory"),
    traverse_outcome,
    lambda run: {id: record for id, record in run.all("episode").items() if record["status"] == "done"},
)


def pipelines(*in_short_form):
    """Runs a test on these, and in the long form on all three."""
    chosen = (OPTIMIZE, RESEARCH, TRAVERSE) if SEEDS else in_short_form
    return pytest.mark.parametrize("pipeline", chosen, ids=lambda pipeline: pipeline.name)
