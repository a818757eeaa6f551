"""One episode: start the environment, let the controller run the agent, grade, and keep the record."""

import math
import time
import uuid
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime
from envopt.agents.session import Plan, Session, open_session
from envopt.agents.settings import Limits
from envopt.core.errors import BadInput, EnvoptError, Outage
from envopt.core.files import digest_file, digest_json, write_atomically
from envopt.rollout.layer import Layer, LayerFault
from envopt.sandbox.base import Tree
from envopt.traverse import client, variants
from envopt.traverse.config import Config, PlannedEpisode, TraverseOptions
from envopt.traverse.contract import Environment, Setting
from envopt.traverse.controller import Controller, Outcome
from envopt.traverse.game import final_score, open_game, own_faults
from envopt.traverse.journal import Journal
from envopt.traverse.referee import Referee, Rules
from envopt.traverse.results import Episode
from envopt.traverse.scorekeeper import Scorekeeper
from envopt.traverse.server import Routes
from envopt.workspace.paths import inner_path


class _Unplayable(Outage):
    """This game cannot be set up. The others may well be."""


async def play_episode(runtime: Runtime, config: Config, planned: PlannedEpisode) -> Episode:
    """An outage gives an episode with the status `error`."""
    started = time.monotonic()
    fields: dict[str, Any] = {}
    try:
        async with AsyncExitStack() as stack:
            fields = await _play(runtime, config, planned, stack)
    except Outage as error:
        ending = "unplayable" if isinstance(error, _Unplayable) else "fault"
        fields |= dict(Outcome(status="error", ending=ending, detail=str(error)))
    return Episode(
        id=planned.id,
        environment=planned.choice.label,
        game=planned.game,
        variant=planned.arm.name,
        repeat=planned.repeat,
        against=planned.arm.against,
        reference=bool(planned.arm.reference_in),
        metric=planned.choice.kind.metric,
        best_score=planned.choice.kind.best_score,
        cost_unit="usd" if harness_of(config.agent).metered else "reference",
        seconds=time.monotonic() - started,
        **fields,
    )


async def _play(
    runtime: Runtime, config: Config, planned: PlannedEpisode, stack: AsyncExitStack
) -> dict[str, Any]:
    scratch = stack.enter_context(runtime.run.scratch())
    referee = await _start_game(runtime, config.options, planned, scratch, stack)
    environment, variant = referee.environment, planned.arm.variant
    layer = Layer.load(runtime.run.blobs, planned.arm.layer)
    # The explorer, which is free, cannot take over a game that has begun.
    resumable = environment.deterministic and not harness_of(config.agent).model_free
    journal = Journal(runtime.run, planned.id) if resumable else None
    replayed = await journal.replay(referee, scratch / "workspace") if journal else []
    # Of an earlier attempt's spend, only what bought the replayed actions counts toward this one's cap.
    cap = config.options.max_episode_cost
    if cap and replayed and harness_of(config.agent).metered:
        cap = max(0.0, cap - replayed[-1].cost)
    account = runtime.account.child(f"{planned.id}/{uuid.uuid4().hex[:8]}", cap)
    plan = Plan(
        name=planned.id,
        agent=config.agent,
        account=account,
        limits=Limits(turns=None),
        trees=(*layer.trees, Tree(scratch / "workspace")),
        guide=layer.guide,
        handlers=dict.fromkeys(Routes.PREFIXES, Routes(referee).handle),
    )
    agent_files = digest_json([digest_file(scratch / "workspace/client"), variants.MAIN, variant.instruction])
    async with open_session(runtime, plan) as session:
        environment.agent_sandbox = session.sandbox
        keeper = Scorekeeper(session, referee, journal, replayed)
        referee.listeners.append(keeper.on_action)
        seconds = min(config.options.timeout, environment.seconds or math.inf)
        controller = Controller(session, referee, variant, seconds, config.options.reminders)
        outcome = await controller.play(await _brief(layer, session, referee.description))
        referee.end("closed")
    return {
        **await _grade(environment, keeper, outcome),
        **keeper.record(),
        "actions": referee.step,
        "resets": referee.resets,
        "replayed": len(replayed),
        "transitions": controller.transitions,
        "agent_files": agent_files,
    }


async def _start_game(
    runtime: Runtime, options: TraverseOptions, planned: PlannedEpisode, scratch: Path, stack: AsyncExitStack
) -> Referee:
    """Also writes the agent's workspace, in `scratch`."""
    (scratch / "environment").mkdir()
    setting = Setting(
        options=planned.choice.parsed_options(),
        game=planned.game,
        seed=options.seed + planned.repeat,
        scratch=scratch / "environment",
        sandbox=options.sandbox_settings(),
        hidden=runtime.describe().hidden,
        shared=planned.shared,
    )
    rules = Rules(options.max_actions, planned.arm.variant.controlled_reset)
    try:
        referee, files = await open_game(planned.choice.kind, setting, rules, stack)
        with own_faults():
            for path, content in files.items():
                write_atomically(scratch / "workspace" / inner_path(path), content)
    except BadInput as error:
        raise _Unplayable(str(error)) from error
    write_atomically(scratch / "workspace/client", Path(client.__file__).read_bytes(), mode=0o755)
    return referee


async def _brief(layer: Layer, session: Session, description: str) -> str:
    """The description stands for a task's prompt. If the layer's program fails, play goes on."""
    try:
        return await layer.brief(session.sandbox, description)
    except LayerFault as fault:
        session.runtime.emit("note", text=f"No brief: {fault}")
        return ""


async def _grade(environment: Environment, keeper: Scorekeeper, outcome: Outcome) -> dict[str, Any]:
    if outcome.ending == "fault":
        return dict(outcome)
    try:
        score = await final_score(environment)
    except EnvoptError as error:
        return dict(Outcome(status="error", ending="fault", detail=str(error)))
    keeper.note(score.value)
    scored = {"solved": score.solved, "score": score.value, "details": score.details, "curve": keeper.curve}
    return dict(outcome) | scored
