"""`tasks synth`: tasks made from a workspace, by the compiler or by an agent."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Unpack

from envopt.agents.agent import Agent
from envopt.agents.runtime import check_agent, open_runtime, run_folder
from envopt.agents.session import Plan
from envopt.agents.settings import Limits, Settings
from envopt.compiler.build import build
from envopt.compiler.questions import make_questions
from envopt.core.concurrency import run_to_completion
from envopt.core.display import shorten
from envopt.core.errors import BadInput, EnvoptError
from envopt.core.files import digest_json
from envopt.core.flags import takes
from envopt.core.keywords import SynthKeywords
from envopt.core.scratch import temporary_folder
from envopt.optimize.flags import SynthFlags
from envopt.rollout.layer import Layer
from envopt.rollout.services import open_service_host
from envopt.sandbox.base import Tree
from envopt.store.run import Listener, Run
from envopt.tasks.files import hidden_paths, read_tasks
from envopt.tasks.splits import split_tasks
from envopt.tasks.task import Task
from envopt.tasks.write import Written, require_new, write_tasks
from envopt.workspace.manifest import materialize
from envopt.workspace.paths import require_folder
from envopt.workspace.selection import Selection
from envopt.workspace.snapshot import take_snapshot

EXAMPLES = 5
NEAR_DUPLICATE = 0.8
"""The share of their words, in order, that two prompts have in common."""

PROMPT = """\
Write {count} tasks that the people who use this folder might give an assistant. Look through the files \
first, and spread the tasks over them. Word each as a person would, without naming files. Where a task has \
one short answer, work it out from the files with a command.
{examples}
Write them to $HOME/tasks.jsonl, one JSON object a line, with the keys `prompt`, `answer` (if there is one) \
and `evidence` (the paths that the task needs). Then reply "done"."""


class SynthOptions(SynthFlags, Settings):
    """The options of `synth_tasks`."""


@takes(SynthOptions)
def synth_tasks(
    workspace: str | Path,
    out: str | Path,
    *,
    examples: str | Path | None = None,
    progress: Listener | None = None,
    **options: Unpack[SynthKeywords],
) -> Written:
    """Write synthetic tasks about a workspace.

    With `examples`, the new tasks are for training beside them, and none is close to a held-out one.
    """
    chosen, root, file = SynthOptions.parse(**options), require_folder(workspace), require_new(out)
    shown, held_out = _sort_examples(read_tasks(examples), chosen.seed) if examples else ([], [])
    selection, spent = Selection(include=chosen.include, exclude=chosen.exclude), 0.0
    hidden = [path.resolve() for path in hidden_paths(examples)] if examples else []
    if chosen.agent:
        agent = check_agent(chosen.agent, chosen, "task writer", "files")
        chosen = chosen.model_copy(update={"hidden": tuple(map(str, hidden))})
        with Run.create(run_folder(None, "synth", root), "synth", {"options": chosen.model_dump()}) as run:
            tree = Tree(materialize(run.blobs, take_snapshot(root, run.blobs, selection, hidden)))
            tasks, spent = run_to_completion(_ask_agent(run, chosen, agent, tree, shown, progress))
    else:
        own = [f"/{path.relative_to(root)}" for path in hidden if path.is_relative_to(root)]
        selection = Selection(include=selection.include, exclude=(*selection.exclude, *own))
        tasks = catalog_tasks(root, selection, chosen.count, chosen.seed)
    kept = [task for task in tasks if not any(_is_near(task, other) for other in held_out)]
    left_out = [
        f"{shorten(task.prompt, 60)} is close to a held-out task" for task in tasks if task not in kept
    ]
    kept = [task.model_copy(update={"split": "train"}) for task in kept] if examples else kept
    return write_tasks(file, kept, left_out, spent)


def catalog_tasks(
    workspace: Path, selection: Selection, count: int = SynthFlags.count, seed: int = 0
) -> list[Task]:
    with temporary_folder() as layer:
        build(workspace, layer, include=selection.include, exclude=selection.exclude)
        tasks = make_questions(layer, count, seed)
    if not tasks:
        raise BadInput(
            f"{workspace} has no tables that are sure enough to ask about, and documents need a model: "
            "write a task file, or have an agent write one with `envopt tasks synth --agent`"
        )
    return tasks


def _sort_examples(tasks: Sequence[Task], seed: int) -> tuple[list[Task], list[Task]]:
    """Those that the agent may see, and those that are or may come to be held out."""
    held_out = [task for task in tasks if task.split != "train"]
    if len(tasks) > EXAMPLES and not all(task.split for task in tasks):
        return list(split_tasks(tasks, seed).train[:EXAMPLES]), held_out
    return [task for task in tasks if task.split in ("train", None)][:EXAMPLES], held_out


async def _ask_agent(
    run: Run,
    options: SynthOptions,
    agent: Agent,
    tree: Tree,
    shown: Sequence[Task],
    progress: Listener | None,
) -> tuple[list[Task], float]:
    listed = "".join(f"- {task.prompt}\n" for task in shown)
    examples = f"\nMake them like these in kind and tone, but about other things:\n{listed}" if shown else ""
    async with open_runtime(run, options, progress) as runtime:
        runtime.emit("stage", title="Writing tasks")
        plan = Plan("task writer", agent, runtime.account.child("synth"), Limits(turns=None), (tree,))
        bare = Layer.load(run.blobs, None)
        async with open_service_host(runtime, [tree]) as host, host.session(plan, bare) as session:
            reply = await session.send(PROMPT.format(count=options.count, examples=examples))
            written = await session.sandbox.exec('cat "$HOME/tasks.jsonl"', timeout=60)
    (run.path / "tasks.jsonl").write_text(written.stdout)
    try:
        found = read_tasks(run.path / "tasks.jsonl")
    except BadInput as error:
        raise EnvoptError(
            f"the agent wrote no usable tasks ({reply.detail or reply.status}): {error}"
        ) from error
    # Only these fields: a command of the agent's must not become a verifier.
    fields = {
        task.prompt: task.model_dump(include={"prompt", "answer", "tolerance", "evidence"}) for task in found
    }
    tasks = [Task(id=f"synth-{digest_json(prompt)[:8]}", **own) for prompt, own in fields.items()]
    return tasks[: options.count], runtime.account.spent_usd


def _is_near(task: Task, other: Task) -> bool:
    first, second = (prompt.lower().split() for prompt in (task.prompt, other.prompt))
    return SequenceMatcher(None, first, second, autojunk=False).ratio() >= NEAR_DUPLICATE
