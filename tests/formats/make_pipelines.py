"""How `version-1-pipelines.tar.xz` was made by the first release. It is never made again.

Run it as `make_fixtures` is run, with envopt and its Python mounted under /srv as well.
"""

import os
import shutil
import sys
import tarfile
from pathlib import Path

from envopt import api
from tests import depot
from tests.formats.make_fixtures import without_owner
from tests.model_server import PRICE, ModelServer, in_turn
from tests.repositories import SHOP, commit
from tests.research.scripted import Team, submit, write_problem
from tests.traverse.scripts import move

SCRIPTS = {
    "optimize": depot.target,
    "evaluate": depot.target,
    "transfer": depot.target,
    "research": Team({"low": [submit(10)], "high": [submit(20)]}, {"higher": [submit(30), submit(25)]}),
    "traverse": in_turn(move("INC", "INC", "INC"), "Done."),
}
USER_FILES = {
    "AGENTS.md": "Count in dozens.\n",
    ".claude/settings.json": '{"theme": "dark"}\n',
    "stock.csv": "part,code\nbolt,7\nnut,9\n",
    "notes.md": "# Depot\n\nThe spare key hangs behind the boiler.\n",
}


def keeping_a_stopped_copy(pipeline, kind, count):
    """Options that copy the run at an event, which leaves what a kill would."""
    seen = []

    def listen(event):
        seen.append(event.kind)
        if event.kind == kind and seen.count(kind) == count:
            shutil.copytree(pipeline, f"{pipeline}-stopped", ignore=shutil.ignore_patterns("scratch"))

    return {"out": pipeline, "jobs": 1, "progress": listen}


def make_runs(server):
    paid = {"price": [PRICE], "budget": 50}
    workspace, tasks = depot.make_depot(Path(), ["train"] * 2 + ["validation"] * 3 + ["test"] * 3)
    server.script = depot.target
    api.optimize(workspace, tasks, steps=2, **keeping_a_stopped_copy("optimize", "rollout", 5))
    stopping = keeping_a_stopped_copy("evaluate", "rollout", 5)
    api.evaluate(workspace, tasks, layer="optimize", target=depot.AGENT, **paid, **stopping)
    api.transfer("optimize", [depot.AGENT], **paid, **keeping_a_stopped_copy("transfer", "rollout", 3))
    server.script = SCRIPTS["research"]
    stopping = keeping_a_stopped_copy("research", "graded", 3)
    problem = write_problem(Path("problem"))
    api.research(problem, agent=depot.AGENT, rounds=2, prepare=False, gpus="none", **paid, **stopping)
    server.script = SCRIPTS["traverse"]
    stopping = keeping_a_stopped_copy("traverse", "episode", 2)
    api.traverse("counter", agent=depot.AGENT, repeats=3, **paid, **stopping)


def make_applied():
    for name, options in {"applied": {"hook": True}, "applied-shared": {"shared": True}}.items():
        commit(Path(name), "Open the shop", SHOP | USER_FILES)
        shutil.rmtree(f"{name}/.git/hooks")
        api.build(name, f"../{name}-layer")
        api.apply(f"../{name}-layer", name, **options)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    os.chdir(folder)
    with ModelServer() as server:
        os.environ.update(server.env, XDG_CACHE_HOME=str(folder.parent / "cache"))
        make_runs(server)
    make_applied()
    with tarfile.open(Path(__file__).with_name("version-1-pipelines.tar.xz"), "x:xz", preset=9) as archive:
        for part in sorted(folder.iterdir()):
            archive.add(part, part.name, filter=without_owner)
