"""What `optimize` and `evaluate` are given, as a run records it, and opening a evaluator on that."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from envopt.agents.agent import Agent
from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime, open_runtime
from envopt.core.errors import BadInput
from envopt.core.files import remove_tree
from envopt.core.values import Json, Value
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.synth import catalog_tasks
from envopt.rollout.many import open_rollouts
from envopt.rollout.options import RolloutOptions
from envopt.rollout.patching import require_patches_apply
from envopt.services.declaration import read_servers
from envopt.store.run import Listener, Run
from envopt.tasks.files import hidden_paths, read_tasks
from envopt.tasks.task import Task
from envopt.workspace.git import at_ref, history_folders, resolve_ref
from envopt.workspace.layer import find_layer, store_layer
from envopt.workspace.manifest import read_manifest
from envopt.workspace.paths import DECLARATION, require_folder
from envopt.workspace.selection import require_scopes
from envopt.workspace.snapshot import take_snapshot


class Inputs(Value):
    workspace: str
    task_file: str | None
    """None where the tasks are synthetic."""
    tasks: tuple[Task, ...]
    layer: str | None = None
    """The folder of a layer to measure or to start from."""
    options: Json

    @classmethod
    def read(
        cls,
        workspace: str | Path,
        tasks: str | Path | None,
        layer: str | Path | None,
        options: RolloutOptions,
    ) -> "Inputs":
        folder = require_folder(workspace)
        ref = resolve_ref(folder, options.ref) if options.ref else None
        if tasks:
            found = read_tasks(tasks)
        else:
            with at_ref(folder, ref) as files:
                found = catalog_tasks(files, options.selection(), seed=options.seed)
        if read_servers(folder):
            require_tool_user(options.target, found)
        hidden = [*options.hidden, *(str(path.resolve()) for path in (hidden_paths(tasks) if tasks else ()))]
        # No tool's folder may show the history or, where the snapshot differs from them, the files.
        hidden += map(str, history_folders(folder))
        if ref or any(task.alters_workspace for task in found):
            hidden.append(str(folder))
        return cls(
            workspace=str(folder),
            task_file=str(Path(tasks).resolve()) if tasks else None,
            tasks=tuple(found),
            layer=str(find_layer(layer)) if layer else None,
            options=options.model_dump(mode="json") | {"hidden": hidden, "ref": ref},
        )


def require_tool_user(target: str, tasks: Sequence[Task]) -> None:
    """For a workspace with services. Without verdicts, a layer that broke every tool would look a saving."""
    if harness_of(Agent.parse(target)).model_free and not any(task.evidence for task in tasks):
        raise BadInput(
            f"these tasks are done through the workspace's tool services, and `{target}` only searches "
            "files. Name an agent that calls tools, such as shell:PROVIDER/MODEL with --budget, or external. "
            "`envopt build WORKSPACE --out LAYER` compiles a layer for free, without measuring it"
        )


@contextmanager
def new_run(folder: Path, pipeline: str, inputs: Inputs, options: RolloutOptions) -> Iterator[Run]:
    """A run with its snapshot. If the workspace turns out to be bad input, no run is left behind."""
    existed = folder.exists()
    with Run.create(folder, pipeline, inputs.model_dump(mode="json")) as run:
        try:
            store_inputs(run, inputs, options)
        except BadInput:
            run.close()
            remove_tree(run.path)
            if existed:
                run.path.mkdir()
            raise
        yield run


def store_inputs(run: Run, inputs: Inputs, options: RolloutOptions) -> str:
    """The snapshot. Once it is stored, the run needs nothing outside its folder."""
    if snapshot := run.get("run", "snapshot"):
        return str(snapshot)
    if inputs.layer:
        run.put("run", "layer", store_layer(run.blobs, inputs.layer))
    hidden = [run.path, *inputs.options["hidden"]]
    root = Path(inputs.workspace)
    with at_ref(root, inputs.options.get("ref")) as files:
        require_scopes(files, options.scope)
        hidden += [files / Path(path).relative_to(root) for path in hidden if Path(path).is_relative_to(root)]
        snapshot = take_snapshot(files, run.blobs, options.selection(), hidden)
        if (files / DECLARATION).is_file() and DECLARATION not in read_manifest(run.blobs, snapshot):
            raise BadInput(f"{DECLARATION} is left out by an ignore file, --include or --exclude")
    require_patches_apply(inputs.tasks, run.blobs, snapshot)
    if not read_manifest(run.blobs, snapshot) and not any(task.alters_workspace for task in inputs.tasks):
        raise BadInput(f"the workspace {inputs.workspace} holds no files, or none that are selected")
    run.put("run", "snapshot", snapshot)
    return str(snapshot)


@asynccontextmanager
async def open_evaluator(
    run: Run, options: RolloutOptions, progress: Listener | None
) -> AsyncIterator[Evaluator]:
    inputs = Inputs(**run.config)
    target, judge = options.check_target(inputs.tasks)
    snapshot = store_inputs(run, inputs, options)
    async with (
        open_runtime(run, options, progress) as runtime,
        open_rollouts(runtime, options.cluster) as rollouts,
    ):
        yield Evaluator(rollouts, options, snapshot, target, judge)


def spending(runtime: Runtime) -> Json:
    """The fields that every result has."""
    judge_usd = cut_replies = unclear = 0.0
    for rollout in runtime.run.rollouts():
        judge_usd += rollout.judge_usd
        cut_replies += rollout.cut_replies
        unclear += rollout.unclear
    ledger = runtime.account.ledger
    return {
        "run": str(runtime.run.path),
        "spent_usd": ledger.spent_usd,
        "unsettled_usd": ledger.unsettled_usd,
        "judge_usd": judge_usd,
        "cut_replies": int(cut_replies),
        "unclear_replies": int(unclear),
    }


def change_options(run: Run, changes: Json) -> None:
    """What `resume` was given holds from now on."""
    if changes:
        config = run.config
        run.put("run", "config", config | {"options": config["options"] | changes})
    if "budget" in changes:
        run.put("run", "budget", None)  # Or a cap that was set in `watch` would outrank it.
