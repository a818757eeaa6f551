"""A session: one agent's conversation in one sandbox, with its own gateway token and account."""

import asyncio
import json
import shutil
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from envopt.agents.agent import Agent
from envopt.agents.harness import LimitReached, harness_of
from envopt.agents.runtime import Runtime
from envopt.agents.settings import Limits
from envopt.budget.account import Account
from envopt.core.errors import BadInput, EnvoptError, Outage
from envopt.core.scratch import own_folder
from envopt.core.text import decode
from envopt.core.values import Cost, Json, Status, Value
from envopt.gateway import client
from envopt.gateway.grant import Access, Handler, Route, SessionGrant
from envopt.gateway.output_limit import scaled_limit
from envopt.sandbox.backends import Opener, open_sandbox
from envopt.sandbox.base import Mount, Sandbox, Tree
from envopt.trajectory.atif import to_atif
from envopt.trajectory.model import Trajectory
from envopt.trajectory.reference import reference_cost

CLIENT = "/opt/envopt/client.py"
"""Where a session with routes finds gateway/client.py; also in $ENVOPT_CLIENT."""
LEAST_FREE_BYTES = 2**18


@dataclass(frozen=True)
class Plan:
    name: str
    agent: Agent
    account: Account
    limits: Limits = field(default_factory=Limits)
    trees: tuple[Tree, ...] = ()
    mounts: tuple[Mount, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    guide: str = ""
    tool_list: str = ""
    """The end of the guide that stands in for tool definitions."""
    routes: Mapping[str, Route] = field(default_factory=dict)
    handlers: Mapping[str, Handler] = field(default_factory=dict)
    mcp: Mapping[str, str] = field(default_factory=dict)
    """The MCP servers to give the harness: each one's name, and its path among `handlers`."""
    sandbox: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the sandbox's description, such as `devices` or `workdir`."""
    opener: Opener = open_sandbox
    stop_at_cut: bool = False
    """The session is a measurement, which a reply cut by our limit on output would spoil."""


class Reply(Value):
    status: Status
    text: str = ""
    detail: str = ""
    seconds: float = 0.0
    """How long the agent worked. Waiting for an external turn to be claimed is no part of it."""


class Session:
    def __init__(self, runtime: Runtime, plan: Plan, sandbox: Sandbox, grant: SessionGrant) -> None:
        self.runtime, self.plan, self.sandbox, self.grant = runtime, plan, sandbox, grant
        self.task = self.brief = ""
        self.env = {"ENVOPT_TOKEN": grant.token, "ENVOPT_CLIENT": sandbox.path(CLIENT)}
        """For the agent's commands. A layer's start-up code does not get the token."""
        self.harness = harness_of(plan.agent)(self)

    @property
    def ticket(self) -> SessionGrant:
        """The name of `grant` in version 0.1.0, which other people's harnesses may use."""
        return self.grant

    async def send(self, prompt: str, *, brief: str = "", timeout: float | None = None) -> Reply:
        """Let the agent work until it answers or is stopped. Repeatable, also after being cancelled.

        `timeout` goes by the wall clock. The plan's own limit leaves out waits for money or the provider.
        Raises EnvoptError for a fault that every retry would meet too, such as a wrong key.
        """
        if not self.task:
            self.task, self.brief = prompt, brief
        message = f"{prompt}\n\n{brief}" if brief else prompt
        await self.runtime.unpaused.wait()
        await self.harness.wait_until_ready(message)
        started = time.monotonic()
        reply = await self._work(message, timeout)
        seconds = time.monotonic() - started
        await self.grant.settled()
        failure = self.grant.failure
        if failure and failure.permanent:
            raise (BadInput if failure.bad_input else EnvoptError)(f"{self.plan.agent}: {failure.detail}")
        if failure and (reply.status != "done" or self.grant.stopped.is_set()):
            reply = Reply(status=failure.status, detail=failure.detail)
        for folder in (own_folder(), self.runtime.run.path):
            # Its commands could not write, so what it did says nothing about the agent.
            if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
                reply = Reply(status="error", detail=f"the disk of {folder} is full")
        return reply.model_copy(update={"seconds": seconds})

    def instructions(self) -> str:
        """The workspace's own instructions and then the guide, for a harness that loads no such files."""
        own = next(filter(None, map(self.read, ("AGENTS.md", "CLAUDE.md", "GEMINI.md"))), "")
        return "\n\n".join(filter(None, (own.strip(), self.plan.guide.strip())))

    def read(self, name: str) -> str:
        """A text file of the workspace as the session began, or ""."""
        for tree in reversed(self.plan.trees):
            path = tree.path / name
            if path.is_file() and path.resolve().is_relative_to(tree.path.resolve()):
                return decode(path.read_bytes())
            if name in tree.deleted:
                break
        return ""

    def trajectory(self) -> Trajectory:
        agent = self.plan.agent
        found = self.harness.transcript() or self.grant.trajectory(agent.harness, agent.version or "unknown")
        known: Json = {"task": self.task, "guide": self.plan.guide.strip(), "brief": self.brief}
        if not self.harness.metered:
            known["harness_tokens"] = self.runtime.settings.harness_tokens
            known["tool_list"] = self.plan.tool_list.strip()
        return found.model_copy(update=known)

    def save_trajectory(self) -> str:
        """Store it as ATIF, and return the blob."""
        document: Json = to_atif(self.trajectory())
        return self.runtime.run.blobs.put(json.dumps(document).encode())

    def cost(self) -> Cost:
        if self.harness.metered:
            return Cost(amount=self.grant.spent_usd, unit="usd")
        return Cost(amount=reference_cost(self.trajectory(), self.runtime.counter), unit="reference")

    async def _work(self, message: str, timeout: float | None) -> Reply:
        def clock() -> float:
            return time.monotonic() - (self.grant.waited_seconds if timeout is None else 0)

        seconds = self.plan.limits.seconds if timeout is None else timeout
        deadline = clock() + seconds
        work = asyncio.create_task(self.harness.send(message))
        stopped = asyncio.create_task(self.grant.stopped.wait())
        try:
            while not (work.done() or stopped.done()) and (left := deadline - clock()) > 0:
                await asyncio.wait([work, stopped], timeout=left, return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            stopped.cancel()
            await asyncio.gather(work, stopped, return_exceptions=True)
        if work.cancelled():
            return Reply(status="limit", detail=f"no answer after {seconds:g} seconds")
        try:
            return Reply(status="done", text=work.result())
        except LimitReached as error:
            return Reply(status="limit", detail=str(error))
        except Outage as error:
            return Reply(status="error", detail=str(error))


@asynccontextmanager
async def open_session(runtime: Runtime, plan: Plan) -> AsyncIterator[Session]:
    """Raises Outage if the sandbox does not start."""
    harness = harness_of(plan.agent)
    routed = bool(plan.routes or plan.handlers)
    description = runtime.describe(
        trees=plan.trees,
        mounts=(*plan.mounts, Mount(Path(client.__file__), CLIENT)) if routed else plan.mounts,
        env=plan.env,
        gateway=runtime.gateway.socket if routed or harness.inside else None,
        **plan.sandbox,
    )
    description = harness.equip(description, plan.agent, runtime.settings)
    async with AsyncExitStack() as stack:
        sandbox = await stack.enter_async_context(plan.opener(description))
        grant = runtime.gateway.admit(plan.account, _access(runtime, plan), plan.routes, plan.handlers)
        await stack.enter_async_context(grant)
        session = Session(runtime, plan, sandbox, grant)
        stack.push_async_callback(session.harness.close)
        yield session


def _access(runtime: Runtime, plan: Plan) -> Access | None:
    if not (plan.agent.provider and plan.agent.model):
        return None
    scaled = scaled_limit(runtime.gateway.prices.known_as(plan.agent.model), plan.agent.effort)
    return Access(
        provider=plan.agent.provider,
        models=(plan.agent.model, *runtime.settings.allow_model),
        max_output_tokens=runtime.settings.least_output_tokens,
        scaled_output_tokens=0 if runtime.settings.max_output_tokens else scaled,
        stop_at_cut=plan.stop_at_cut,
        effort=plan.agent.effort,
        max_turns=plan.limits.turns,
        provider_tools=runtime.settings.provider_tools,
    )
