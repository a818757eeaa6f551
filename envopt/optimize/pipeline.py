"""What `optimize`, `evaluate` and `transfer` share: their inputs, their snapshot and their evaluator."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from envopt.agents.agent import Agent
from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime, open_runtime
from envopt.core.concurrency import run_to_completion
from envopt.core.display import counted
from envopt.core.errors import BadInput
from envopt.core.values import Json, Value
from envopt.lifecycle import Pipeline, Result
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.synth import catalog_tasks
from envopt.rollout.confirm import Fault, confirm_checks
from envopt.rollout.many import open_rollouts
from envopt.rollout.options import RolloutOptions
from envopt.rollout.patching import at_base_commits, require_patches_apply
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
            found = at_base_commits(
                read_tasks(tasks, options.sandbox_settings()), folder, ref, options.selection()
            )
        else:
            with at_ref(folder, ref) as files:
                found = catalog_tasks(files, options.selection(), seed=options.seed)
        if read_servers(folder):
            require_tool_user(options.target, found)
            if own := next((task for task in found if task.has_own_image), None):
                raise BadInput(
                    f"the task {own.id} runs in its own image, where {DECLARATION}'s services cannot"
                )
        hidden = [*options.hidden, *(str(path.resolve()) for path in (hidden_paths(tasks) if tasks else ()))]
        # No tool's folder may show the history or, where the snapshot differs from them, the files.
        hidden += map(str, history_folders(folder))
        if ref or any(task.alters_workspace for task in found):
            hidden.append(str(folder))
        return cls(
            workspace=str(folder),
            task_file=str(Path(tasks).resolve()) if tasks else None,
            tasks=tuple(found),
            layer=str(find_layer(layer, or_plain=True)) if layer else None,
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


class RolloutPipeline(Pipeline[Result]):
    """Its configuration is `Inputs`."""

    options: RolloutOptions
    former_defaults: ClassVar[Json] = Pipeline.former_defaults | {"control": False}

    def __init__(self, config: Json) -> None:
        """A subclass sets `options` first."""
        super().__init__(config)
        self.inputs = Inputs(**config)
        self.workspace = Path(self.inputs.workspace)
        self.target, self.judge = self.options.check_target(self.inputs.tasks)

    @abstractmethod
    async def measure(self, evaluator: Evaluator) -> Result: ...

    def store(self, run: Run) -> None:
        if run.get("run", "snapshot"):
            return
        if self.inputs.layer:
            run.put("run", "layer", store_layer(run.blobs, self.inputs.layer))
        snapshot, tasks = take_workspace(run, self.workspace, self.options), self.inputs.tasks
        require_patches_apply(tasks, run.blobs, snapshot)
        if not read_manifest(run.blobs, snapshot) and not any(t.alters_workspace or t.harbor for t in tasks):
            raise BadInput(f"the workspace {self.workspace} holds no files, or none that are selected")
        run.put("run", "snapshot", snapshot)

    async def run(self, runtime: Runtime) -> Result:
        snapshot = runtime.run.get("run", "snapshot")
        async with open_rollouts(runtime, self.options.cluster) as rollouts:
            return await self.measure(Evaluator(rollouts, self.options, snapshot, self.target, self.judge))

    def try_inputs(self, run: Run, progress: Listener | None) -> None:
        """A Harbor task or one known to be solvable stops the run. Another may be meant to pass as is."""
        tasks = self.checked_tasks()
        faults = find_faults(run, self.options, tasks, progress)
        solvable = {task.id for task in tasks if task.solution or task.harbor}
        if fatal := [fault for fault in faults if fault.task in solvable]:
            needs = "--tool"
            if any(task.harbor for task in tasks):
                needs = (
                    "--verifier-host, --allow-host for a solution, or --sandbox docker for the tasks' images"
                )
            raise BadInput(
                f"{_listed(fatal)}\nGive the checks what they need with {needs}, or mend these tasks. "
                "`envopt tasks check FILE WORKSPACE --run --keep NEW.jsonl` keeps only the others"
            )
        if faults:
            run.emit("note", text=_listed(faults))

    def checked_tasks(self) -> Sequence[Task]:
        """Those whose checks this run will rely on."""
        return () if harness_of(self.target).model_free else self.inputs.tasks


def take_workspace(run: Run, root: Path, options: RolloutOptions) -> str:
    """The workspace's snapshot."""
    hidden = [run.path, *map(Path, options.hidden)]
    with at_ref(root, options.ref) as files:
        require_scopes(files, options.scope)
        hidden += [files / path.relative_to(root) for path in hidden if path.is_relative_to(root)]
        snapshot = take_snapshot(files, run.blobs, options.selection(), hidden)
        if (files / DECLARATION).is_file() and DECLARATION not in read_manifest(run.blobs, snapshot):
            raise BadInput(f"{DECLARATION} is left out by an ignore file, --include or --exclude")
    return snapshot


def find_faults(
    run: Run, options: RolloutOptions, tasks: Sequence[Task], progress: Listener | None
) -> list[Fault]:
    async def confirm() -> list[Fault]:
        async with open_runtime(run, options, progress) as runtime:
            return await confirm_checks(runtime, run.get("run", "snapshot"), tasks)

    return run_to_completion(confirm()) if any(task.check for task in tasks) else []


def _listed(faults: Sequence[Fault]) -> str:
    by_problem = defaultdict(list)
    for fault in faults:
        by_problem[fault.problem].append(fault.task)
    lines = (f"  {', '.join(names)}: {problem}" for problem, names in by_problem.items())
    return "\n".join([f"The check cannot tell work from none in {counted(len(faults), 'task')}:", *lines])


def common_fields(evaluator: Evaluator) -> Json:
    """The fields of `results.Result`."""
    run, ledger = evaluator.runtime.run, evaluator.runtime.account.ledger
    guesses = evaluator.runtime.gateway.prices.guesses_cache_rates
    judge_usd, cut_replies, unclear = 0.0, 0, 0
    for rollout in run.rollouts():
        judge_usd += rollout.judge_usd
        cut_replies += rollout.cut_replies
        unclear += rollout.unclear
    return {
        "run": str(run.path),
        "spent_usd": ledger.spent_usd,
        "unsettled_usd": ledger.unsettled_usd,
        "judge_usd": judge_usd,
        "cut_replies": cut_replies,
        "guessed_cache_rates": tuple(
            model for model, usage in ledger.by_model().items() if guesses(model, usage)
        ),
        "unclear_replies": unclear,
        "brief": evaluator.options.brief,
    }


def target_fields(evaluator: Evaluator) -> Json:
    """The further fields of a result with one target."""
    unit = "reference" if evaluator.estimated else "usd"
    return {"target": str(evaluator.target), "estimated": evaluator.estimated, "cost_unit": unit}
