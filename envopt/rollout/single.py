"""One rollout: prepare, one `send`, collect, verify."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime
from envopt.agents.session import Plan, Reply, Session
from envopt.budget.account import Account, OverBudget
from envopt.core.errors import NoVerdict, Outage
from envopt.core.files import remove_path
from envopt.core.values import Json, Verdict
from envopt.rollout.description import RolloutDescription
from envopt.rollout.guard import without_derived
from envopt.rollout.kept_work import KeptWork, drop_work, find_work, keep_work
from envopt.rollout.layer import Layer, LayerFault
from envopt.rollout.layout import TaskLayout
from envopt.rollout.prepare import prepare
from envopt.rollout.project import make_importable
from envopt.rollout.services import ServiceHost, open_service_host
from envopt.rollout.verify import Work, verify
from envopt.sandbox.backends import Opener, open_sandbox
from envopt.sandbox.base import Description, Sandbox, Tree
from envopt.store.records import Rollout
from envopt.tasks.answers import asked
from envopt.tasks.evidence import judge_evidence
from envopt.tasks.harbor_image import open_in_image
from envopt.workspace.paths import LAYER_FOLDER, SERVICES_FOLDER, is_harness_file, is_under


async def run_rollout(
    runtime: Runtime, description: RolloutDescription, phase: Account, opener: Opener = open_sandbox
) -> Rollout:
    """An outage is a rollout with the status `error`. Nothing is recorded here but the trajectory's blob."""
    started, attempt = time.monotonic(), Attempt(runtime, description, phase, opener)
    try:
        with runtime.run.scratch() as scratch:
            await attempt.run(scratch)
    except Outage as error:
        attempt.found.update(status="error", detail=str(error), unjudged=isinstance(error, NoVerdict))
    except OverBudget as error:
        attempt.found.update(status="budget", detail=str(error))
    seconds = time.monotonic() - started
    return as_rollout(
        description, judge_usd=attempt.judge_account.spent_usd, seconds=seconds, **attempt.found
    )


def as_rollout(description: RolloutDescription, **found: Any) -> Rollout:
    """`found` are the fields that the description does not decide."""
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
        **found,
    )


class Attempt:
    def __init__(
        self, runtime: Runtime, description: RolloutDescription, phase: Account, opener: Opener
    ) -> None:
        self.runtime, self.description, self.task = runtime, description, description.task
        self.opener = self._open_container if self.task.has_own_image else opener
        self.containers = AsyncExitStack()
        # An earlier attempt's spend stays in the ledger, but must not count toward this one's cap.
        name = f"{description.id[:12]}-{secrets.token_hex(2)}"
        self.account = phase.child(name, description.max_cost)
        self.judge_account = phase.child(f"judge-{name}")
        self.found: Json = {"cost": 0.0}
        """The rollout's fields so far, so that what was spent survives an outage."""
        self.faults: list[str] = []

    async def run(self, scratch: Path) -> None:
        layout = TaskLayout.of(self.task, scratch)
        trees, layer = await prepare(self.runtime, self.description, layout, scratch)
        async with open_service_host(self.runtime, trees) as host, self.containers:
            host = replace(host, layout=layout)
            if kept := find_work(self.runtime.run, self.description.id):
                verdict = await self._verify_again(host, trees, kept)
            else:
                session, reply, changes = await self._work(host, trees, layer, scratch)
                if host.services and changes:
                    changes += await host.services.final_state(scratch / "services")
                container = session.sandbox if self.task.has_own_image else None
                verdict = await self._verdict(
                    host, session, reply, Work(reply.text, trees, changes, container)
                )
        detail = "; ".join(filter(None, [verdict.detail, *self.faults]))
        self.found.update(
            passed=verdict.passed, unclear=verdict.unclear, detail=detail, layer_fault="; ".join(self.faults)
        )

    @asynccontextmanager
    async def _open_container(self, description: Description) -> AsyncIterator[Sandbox]:
        """It outlasts the session, because the tests run in it."""
        assert self.task.harbor
        yield await self.containers.enter_async_context(open_in_image(self.task.harbor, description))

    async def _work(
        self, host: ServiceHost, trees: tuple[Tree, ...], layer: Layer, scratch: Path
    ) -> tuple[Session, Reply, tuple[Tree, ...]]:
        """Let the agent work. Its changes are returned only if a verifier will look at them."""
        description, trees, brief = self.description, trees + layer.trees, ""
        if host.services and (self._rebuilds(layer) or (description.brief and layer.config.brief)):
            # In a sandbox of their own: a process left in the agent's could use its token to write.
            async with host.layer_sandbox(trees) as sandbox:
                brief = await self._build_and_brief(layer, sandbox)
                if self._rebuilds(layer):
                    trees += (_without_harness_files(await sandbox.changes(scratch / "built")),)
        plan = Plan(
            name=self.task.id,
            agent=description.agent,
            account=self.account,
            limits=description.limits,
            trees=trees,
            guide=layer.guide_for(brief=description.brief),
            sandbox={"whole_system": self.task.has_own_image},
            opener=self.opener,
            stop_at_cut=True,
        )
        async with host.session(plan, layer) as session:
            if not host.services:  # With nothing to keep from it, a second sandbox would only cost time.
                brief = await self._build_and_brief(layer, session.sandbox)
            if not self.task.harbor:  # After the layer's programs, which must not import the project.
                make_importable(session.sandbox)
            prompt = self.task.prompt if session.harness.model_free else asked(self.task)
            reply = await session.send(prompt, brief=brief)
            self._collect(session, reply)
            if reply.status != "done" or self.task.has_own_image or not (self.task.check or self.task.rubric):
                return session, reply, ()
            ungraded = [LAYER_FOLDER, SERVICES_FOLDER] if host.services else [LAYER_FOLDER]
            changes = await _agents_changes(session, scratch / "changes", ungraded)
            return session, reply, (without_derived(changes, layer.config),)

    def _rebuilds(self, layer: Layer) -> bool:
        return bool(layer.config.build and self.task.alters_workspace)

    async def _build_and_brief(self, layer: Layer, sandbox: Sandbox) -> str:
        """Returns the brief. If the layer's programs fail, the agent works without them, as in daily use."""
        try:
            if self._rebuilds(layer):
                await layer.build(sandbox)
            return await layer.brief(sandbox, self.task.prompt) if self.description.brief else ""
        except LayerFault as fault:
            self.faults.append(str(fault))
            return ""

    def _collect(self, session: Session, reply: Reply) -> None:
        self.found.update(
            status=reply.status,
            answer=reply.text.encode(errors="replace").decode(),
            cost=session.cost().amount,
            usage=session.grant.usage,
            cut=bool(session.grant.failure and session.grant.failure.cut),
            cut_replies=session.grant.cut_replies,
            trajectory=session.save_trajectory(),
        )

    async def _verdict(self, host: ServiceHost, session: Session, reply: Reply, work: Work) -> Verdict:
        if reply.status != "done":
            return Verdict(passed=False if reply.status == "limit" else None, detail=reply.detail)
        if session.harness.model_free and work.container:
            return Verdict(passed=None, detail="no evidence is looked for in an image")
        if session.harness.model_free:
            outputs = (call.result or "" for turn in session.trajectory().turns for call in turn.tool_calls)
            seen = "\n".join([session.brief, *outputs])
            return await asyncio.to_thread(
                judge_evidence, self.task, [tree.path for tree in work.trees], seen
            )
        try:
            return await verify(host, self.description, work, self.judge_account)
        except BaseException:
            # A check may need the services as they are now, and a container cannot be kept.
            if not (host.services and self.task.check) and not work.container:
                keep_work(
                    self.runtime.run, self.description.id, KeptWork(self.found, self.faults, work.changes)
                )
            raise

    async def _verify_again(self, host: ServiceHost, trees: tuple[Tree, ...], kept: KeptWork) -> Verdict:
        self.found, self.faults = kept.found, kept.faults
        work = Work(kept.found["answer"], trees, kept.changes)
        verdict = await verify(host, self.description, work, self.judge_account)
        drop_work(self.runtime.run, self.description.id)
        return verdict


def _without_harness_files(built: Tree) -> Tree:
    """Drop harness settings from a build's output: a hook in them would run with the agent's token."""
    for path in [path for path in built.path.rglob("*") if is_harness_file(path.name)]:
        remove_path(path)
    return Tree(built.path, tuple(path for path in built.deleted if not is_harness_file(path)))


async def _agents_changes(session: Session, into: Path, ungraded: list[str]) -> Tree:
    """What the agent changed, outside the `ungraded` folders."""
    changes = await session.sandbox.changes(into)
    for folder in ungraded:
        remove_path(changes.path / folder)
    deleted = (path for path in changes.deleted if not any(is_under(path, folder) for folder in ungraded))
    return Tree(changes.path, tuple(deleted))
