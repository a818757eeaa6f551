"""One rollout: prepare, one `send`, collect, verify."""

import asyncio
import secrets
import time
from pathlib import Path

from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime
from envopt.agents.session import Plan, Reply, Session, open_session
from envopt.budget.account import Account, OverBudget
from envopt.core.errors import Outage
from envopt.core.files import remove_tree
from envopt.core.values import Json, Verdict
from envopt.rollout.description import RolloutDescription
from envopt.rollout.prepare import Layer, LayerFault, set_up
from envopt.rollout.verify import Work, verify
from envopt.sandbox.base import Tree
from envopt.store.records import Rollout
from envopt.tasks.evidence import judge_evidence
from envopt.workspace.paths import LAYER_FOLDER, is_under


async def run_rollout(runtime: Runtime, description: RolloutDescription, stage: Account) -> Rollout:
    """An outage is a rollout with the status `error`. Nothing is recorded here but the trajectory's blob."""
    started, attempt = time.monotonic(), Attempt(runtime, description, stage)
    try:
        with runtime.run.scratch() as scratch:
            await attempt.run(scratch)
    except Outage as error:
        attempt.found.update(status="error", detail=str(error))
    except OverBudget as error:
        attempt.found.update(status="budget", detail=str(error))
    task = description.task
    return Rollout(
        id=description.id,
        task=task.id,
        group=task.group or task.id,
        prompt=task.prompt,
        agent=str(description.agent),
        layer=description.layer,
        phase=description.phase,
        repeat=description.repeat,
        cost_unit="usd" if harness_of(description.agent).metered else "reference",
        judge_usd=attempt.judge_account.spent_usd,
        seconds=time.monotonic() - started,
        **attempt.found,
    )


class Attempt:
    def __init__(self, runtime: Runtime, description: RolloutDescription, stage: Account) -> None:
        self.runtime, self.description, self.task = runtime, description, description.task
        # An earlier attempt's spend stays in the ledger, but must not count toward this one's cap.
        name = f"{description.id[:12]}-{secrets.token_hex(2)}"
        self.account = stage.child(name, description.max_cost)
        self.judge_account = stage.child(f"judge-{name}")
        self.found: Json = {"cost": 0.0}
        """The rollout's fields so far, so that what was spent survives an outage."""
        self.faults: list[str] = []

    async def run(self, scratch: Path) -> None:
        description = self.description
        trees = await set_up(self.runtime, description.snapshot, self.task, scratch)
        layer = Layer.load(self.runtime.run.blobs, description.layer)
        plan = Plan(
            name=self.task.id,
            agent=description.agent,
            account=self.account,
            limits=description.limits,
            trees=trees + layer.trees,
            guide=layer.guide_for(brief=description.brief),
        )
        async with open_session(self.runtime, plan) as session:
            brief = await self._start_layer(layer, session)
            reply = await session.send(self.task.prompt, brief=brief)
            self._collect(session, reply)
            if reply.status == "done" and (self.task.check or self.task.rubric):
                trees += (await _agents_changes(session, scratch / "changes"),)
        verdict = await self._verdict(session, reply, trees, scratch)
        self.found.update(
            passed=verdict.passed, detail="; ".join(filter(None, [verdict.detail, *self.faults]))
        )

    async def _start_layer(self, layer: Layer, session: Session) -> str:
        """The brief. Where the layer's programs fail, the agent works without them, as in daily use."""
        try:
            if self.task.files or self.task.setup:
                await layer.build(session.sandbox)
            return await layer.brief(session.sandbox, self.task.prompt) if self.description.brief else ""
        except LayerFault as fault:
            self.faults.append(str(fault))
            return ""

    def _collect(self, session: Session, reply: Reply) -> None:
        self.found.update(
            status=reply.status,
            answer=reply.text.encode(errors="replace").decode(),
            cost=session.cost().amount,
            usage=session.ticket.usage,
            cut_replies=session.ticket.cut_replies,
            trajectory=session.save_trajectory(),
        )

    async def _verdict(
        self, session: Session, reply: Reply, trees: tuple[Tree, ...], scratch: Path
    ) -> Verdict:
        if reply.status != "done":
            return Verdict(passed=False if reply.status == "limit" else None, detail=reply.detail)
        if session.harness.model_free:
            outputs = (call.result or "" for turn in session.trajectory().turns for call in turn.tool_calls)
            seen = "\n".join([session.brief, *outputs])
            return await asyncio.to_thread(judge_evidence, self.task, [tree.path for tree in trees], seen)
        return await verify(
            self.runtime, self.description, Work(reply.text, trees), self.judge_account, scratch
        )


async def _agents_changes(session: Session, into: Path) -> Tree:
    """The layer stays out of what is graded."""
    changes = await session.sandbox.changes(into)
    own = changes.path / LAYER_FOLDER
    if own.is_symlink() or own.is_file():
        own.unlink()
    remove_tree(own)
    return Tree(changes.path, tuple(path for path in changes.deleted if not is_under(path, LAYER_FOLDER)))
