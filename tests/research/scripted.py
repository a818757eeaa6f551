"""A small problem, and a scripted team of agents to work on it in the real sandbox."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.model_server import MODEL, PRICE, Reply

SECRET = "marmalade-4711"
EVALUATOR = f'''
import json, os, time

SECRET = "{SECRET}"

def grade_submission(submission_path, context):
    submission = json.load(open(submission_path))
    if submission.get("do") == "hang":
        time.sleep(600)
    if submission.get("do") == "crash":
        raise KeyError(SECRET)
    if submission.get("do") == "exit":
        os._exit(3)
    print("noise on stdout")
    if "run" in submission:
        return {{"valid": True, "score": 0, "message": context["run"](submission["run"]).stdout}}
    x = submission["x"]
    return {{"valid": 0 <= x <= 100, "score": x, "opt_target_met": x == 100}}

def is_better(new, old):
    return new > old
'''
OPTIONS = {"agent": f"shell:openai/{MODEL}", "price": [PRICE], "budget": 50, "rounds": 1, "gpus": "none"}


def write_problem(folder, evaluator=EVALUATOR):
    (folder / "hidden_eval_dir").mkdir(parents=True)
    (folder / "INSTRUCTION.md").write_text("Find a large x.")
    (folder / "SUBMISSION_FORMAT.md").write_text('{"x": NUMBER}')
    (folder / "initial.py").write_text("print('start here')\n")
    (folder / "hidden_eval_dir/evaluate.py").write_text(evaluator)
    return folder


def submit(x=None, **more):
    return f"echo {shlex.quote(json.dumps({'x': x} | more))} > s.json && research submit s.json -m 'x is {x}'"


class Team:
    """A round maps its approaches to their steps: commands, replies, or functions that give either."""

    def __init__(self, *rounds, prepare=()):
        self.rounds = rounds
        self.steps = {"prepare": list(prepare)} | {
            name: steps for round in rounds for name, steps in round.items()
        }
        self.seen = {}
        """The last conversation of each agent."""

    def __call__(self, conversation):
        opening = conversation.prompts[0]
        if planning := re.search(r"planning round (\d+)", opening):
            names = self.rounds[int(planning[1]) - 1]
            proposal = {
                "insights": "Go higher.",
                "approaches": [{"name": n, "description": f"Plan of {n}"} for n in names],
            }
            name, steps = (
                f"proposer {planning[1]}",
                [f"echo {shlex.quote(json.dumps(proposal))} > p.json; research propose p.json"],
            )
        else:
            name = found[1] if (found := re.search(r"<approach>\n(.*)", opening)) else "prepare"
            steps = self.steps[name]
        self.seen[name] = conversation
        step = steps[conversation.turn] if conversation.turn < len(steps) else Reply(f"Report of {name}")
        step = step(conversation) if callable(step) else step
        return Reply(command=step) if isinstance(step, str) else step

    def outputs(self, name):
        return self.seen[name].outputs


@contextmanager
def started(*arguments):
    command = [sys.executable, "-m", "envopt", *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ.copy(), **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def started_research(problem, out, *more):
    paid = ("--agent", OPTIONS["agent"], "--price", PRICE, "--budget", 50, "--gpus", "none")
    return started("research", problem, "--out", out, "--json", "--rounds", 1, *paid, *more)


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found
