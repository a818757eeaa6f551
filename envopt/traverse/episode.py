"""One episode: start the environment, let the controller run the agent, grade, and keep the record."""

import json
import math
import time
import uuid
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime
from envopt.agents.session import Plan, Session, open_session
from envopt.agents.settings import Limits
from envopt.core.errors import BadInput, EnvoptError, Outage
from envopt.core.files import digest_file, digest_json, write_atomically
from envopt.core.values import Json
from envopt.rollout.layer import Layer, LayerFault
from envopt.sandbox.base import Tree
from envopt.trajectory.reference import reference_usage
from envopt.traverse import client, variants
from envopt.traverse.config import Config, PlannedEpisode, TraverseOptions
from envopt.traverse.contract import Environment, Setting
from envopt.traverse.controller import Controller, Outcome
from envopt.traverse.game import final_score, open_game, own_faults
from envopt.traverse.metrics import cost_tokens
from envopt.traverse.referee import Referee, Rules
from envopt.traverse.results import Episode
from envopt.traverse.server import Routes
from envopt.workspace.paths import inner_path


class _Unplayable(Outage):
    """This game cannot be set up. The others may well be."""


@dataclass
class _Scorekeeper:
    """Follows the game, to log its actions and to know what each score had cost."""

    session: Session
    referee: Referee
    log: TextIO
    curve: list[tuple[float, float]] = field(default_factory=list)
    cost_at_ending: float | None = None

    def on_action(self, action: Json) -> None:
        self.log.write(json.dumps(action) + "\n")
        if self.referee.ending:
            self.cost_at_ending = self.session.cost().amount
        self.note(self.referee.environment.score().value)

    def note(self, score: float) -> None:
        if score != (self.curve[-1][1] if self.curve else 0):
            cost = self.session.cost().amount if self.cost_at_ending is None else self.cost_at_ending
            self.curve.append((cost, score))
            name = self.session.plan.name
            self.session.runtime.emit("score", episode=name, score=score, cost=cost, step=self.referee.step)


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
    # An attempt that was killed counts toward the run's budget, but not toward this attempt's cap.
    account = runtime.account.child(f"{planned.id}/{uuid.uuid4().hex[:8]}", config.options.max_episode_cost)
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
    with (scratch / "actions.jsonl").open("w") as log:
        async with open_session(runtime, plan) as session:
            environment.agent_sandbox = session.sandbox
            keeper = _Scorekeeper(session, referee, log)
            referee.listeners.append(keeper.on_action)
            seconds = min(config.options.timeout, environment.seconds or math.inf)
            controller = Controller(session, referee, variant, seconds)
            outcome = await controller.play(await _brief(layer, session, referee.description))
            referee.end("closed")
    return {
        **await _grade(environment, keeper, outcome),
        **_spending(session),
        "actions": referee.step,
        "resets": referee.resets,
        "transitions": controller.transitions,
        "agent_files": agent_files,
        "action_log": runtime.run.blobs.put_file(scratch / "actions.jsonl"),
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


async def _grade(environment: Environment, keeper: _Scorekeeper, outcome: Outcome) -> dict[str, Any]:
    if outcome.ending == "fault":
        return dict(outcome)
    try:
        score = await final_score(environment)
    except EnvoptError as error:
        return dict(Outcome(status="error", ending="fault", detail=str(error)))
    keeper.note(score.value)
    scored = {"solved": score.solved, "score": score.value, "details": score.details, "curve": keeper.curve}
    return dict(outcome) | scored


def _spending(session: Session) -> dict[str, Any]:
    metered = session.harness.metered
    usage = session.grant.usage if metered else reference_usage(session.trajectory(), session.runtime.counter)
    return {
        "cost": session.cost().amount,
        "cost_tokens": cost_tokens(usage),
        "trajectory": session.save_trajectory() if session.trajectory().turns else None,
    }
