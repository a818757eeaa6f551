"""The `traverse` pipeline."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime, check_agent
from envopt.core.errors import BadInput, EnvoptError
from envopt.core.flags import absolute, takes
from envopt.core.keywords import TraverseKeywords
from envopt.core.values import Json
from envopt.lifecycle import Pipeline
from envopt.store.run import Listener, Run
from envopt.traverse.choices import Choice, choose_environment
from envopt.traverse.config import Arm, Config, TraverseOptions
from envopt.traverse.grid import play_grid
from envopt.traverse.player import PLAYS
from envopt.traverse.results import TraverseResult, read_traverse
from envopt.traverse.variants import read_variant
from envopt.workspace.layer import find_layer, store_layer

Names = str | Path | Sequence[str | Path]


@takes(TraverseOptions)
def traverse(
    environments: Names,
    *,
    agent: str | None = None,
    variants: Names = (),
    references: Names = (),
    layer: str | Path | None = None,
    out: str | Path | None = None,
    progress: Listener | None = None,
    **options: Unpack[TraverseKeywords],
) -> TraverseResult:
    """Play variants x environments x repeats with one agent, and compare each variant with the first.

    With a `layer`, each variant plays with it and without.
    """
    choices = [choose_environment(spec) for spec in _listed(environments)]
    if not choices:
        raise BadInput("name at least one environment")
    _require_distinct("environment", [choice.label for choice in choices])
    secrets = [path for choice in choices for path in choice.kind.secrets(choice.parsed_options())]
    settings = TraverseOptions.parse(**options)
    settings = settings.model_copy(update={"hidden": (*settings.hidden, *absolute(secrets))})
    for choice in choices:
        choice.kind.require(choice.parsed_options(), settings.sandbox_settings())
    player = check_agent(agent or "explorer", settings, "agent", "resume")
    _require_playable(player.harness, choices)
    arms = _arms(_listed(variants), _listed(references), choices)
    layer_folder = find_layer(layer) if layer else None
    unit = "usd" if harness_of(player).metered else "reference"
    config = Config(agent=player, environments=tuple(choices), arms=tuple(arms), options=settings)
    _require_single_use(config.with_layer(str(layer)) if layer else config)
    saved = {"agent": str(player), "cost_unit": unit, "layer": layer_folder and str(layer_folder.resolve())}
    return Traverse(saved | {"grid": config.model_dump()}).start(out, progress)


class Traverse(Pipeline[TraverseResult]):
    """A resumed run plays the episodes that are missing, or that an outage or the budget ended."""

    name = "traverse"

    def __init__(self, config: Json) -> None:
        self.options = TraverseOptions.parse(**config["grid"]["options"])
        self.grid = Config(**config["grid"] | {"options": self.options})
        super().__init__(config | {"grid": self.grid.model_dump()})
        used, found = self.grid.agent, check_agent(config["agent"], self.options, "agent", "resume")
        if found != used:
            raise BadInput(f"this run used {used.harness} {used.version}, and yours is {found.version}")

    @classmethod
    def changed(cls, config: Json, changes: Json) -> Json:
        return config | {"grid": super().changed(config["grid"], changes)}

    @classmethod
    def final_result(cls, run: Run, changes: Json) -> TraverseResult | None:
        result = read_traverse(run)
        return result if result.stop_reason == "done" and run.get("run", "result") and not changes else None

    def store(self, run: Run) -> None:
        if self.config["layer"] and not run.get("run", "layer"):
            run.put("run", "layer", store_layer(run.blobs, self.config["layer"]))

    async def run(self, runtime: Runtime) -> TraverseResult:
        runtime.emit("note", text=f"Run: {runtime.run.path}")
        layer = runtime.run.get("run", "layer")
        await play_grid(runtime, self.grid.with_layer(layer) if layer else self.grid)
        return read_traverse(runtime.run)

    def finish(self, run: Run, result: TraverseResult) -> None:
        if all(episode.status == "error" for episode in result.episodes):
            kind = BadInput if result.episodes[0].ending == "unplayable" else EnvoptError
            raise kind(f"no episode could be played: {result.episodes[0].detail}")


def _arms(variants: list[str], references: list[str], choices: list[Choice]) -> list[Arm]:
    first, *others = [read_variant(spec) for spec in variants or ["baseline"]]
    arms = [Arm(name=first.name, variant=first)]
    arms += [Arm(name=variant.name, variant=variant, against=first.name) for variant in others]
    _require_distinct("variant", [arm.name for arm in arms])
    for spec in references:
        match = None if Path(spec).is_file() else re.fullmatch(r"([\w.-]+)=(.+)", spec)
        name, variant = (match[1], read_variant(match[2])) if match else (None, read_variant(spec))
        labels = tuple(choice.label for choice in choices if name in (None, choice.name))
        if not labels:
            raise BadInput(f"--reference {spec}: {name} is not among this run's environments")
        arms.append(
            Arm(name=f"reference:{variant.name}", variant=variant, against=first.name, reference_in=labels)
        )
    _require_distinct("reference for", [label for arm in arms for label in arm.reference_in])
    return arms


def _require_playable(harness: str, choices: list[Choice]) -> None:
    unknown = [choice.name for choice in choices if choice.name not in PLAYS]
    if harness == "explorer" and unknown:
        raise BadInput(
            f"the free explorer plays only {' and '.join(PLAYS)}: for {unknown[0]}, name an agent with "
            "--agent, such as shell:PROVIDER/MODEL or external"
        )


def _require_single_use(config: Config) -> None:
    plays = Counter((one.choice.label, one.game) for one in config.plan() if one.choice.kind.single_use)
    for (label, _), times in plays.items():
        if times > 1:
            raise BadInput(
                f"{label} can be played once, and this run would play it {times} times: "
                "drop --repeats, --layer, --reference and all but one --variant"
            )


def _require_distinct(what: str, names: list[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise BadInput(f"the {what} {name} is given twice")


def _listed(names: Names) -> list[str]:
    return [str(names)] if isinstance(names, str | Path) else [str(name) for name in names]
