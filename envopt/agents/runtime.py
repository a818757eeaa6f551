"""What the sessions of one run share: its folder, gateway, account and sandbox settings."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from envopt.agents.agent import Agent
from envopt.agents.desk import Desk
from envopt.agents.harness import Feature, harness_of
from envopt.agents.settings import Settings
from envopt.budget.account import Account
from envopt.budget.ledger import Ledger
from envopt.budget.prices import Prices
from envopt.core.errors import BadInput
from envopt.gateway.gateway import Gateway
from envopt.gateway.upstreams import find_upstream
from envopt.sandbox.backends import choose_backend
from envopt.sandbox.base import Description
from envopt.sandbox.tools import users_tools
from envopt.store.run import Listener, Run
from envopt.trajectory.tokens import TokenCounter, token_counter

RUNS = Path("envopt-runs")

_NEEDS = {"resume": "continue a conversation", "mcp": "call MCP tools", "files": "do work that leaves files"}


@dataclass
class Runtime:
    run: Run
    settings: Settings
    gateway: Gateway
    account: Account
    """The run's own. Its cap is `--budget`."""
    counter: TokenCounter
    resources: AsyncExitStack
    unpaused: asyncio.Event = field(default_factory=asyncio.Event)
    """While it is clear, no session is sent a prompt."""
    _desk: Desk | None = None

    def emit(self, kind: str, /, **data: object) -> None:
        """Record an event, with the spend so far."""
        self.run.emit(kind, **data, spent_usd=self.account.spent_usd, budget=self.account.cap)

    def describe(self, **fields: Any) -> Description:
        """A sandbox with this run's settings, which cannot see the run's folder or hidden files."""
        hidden = (self.run.path, *map(Path, self.settings.hidden), *fields.pop("hidden", ()))
        return Description(fields.pop("settings", self.settings.sandbox_settings()), hidden=hidden, **fields)

    async def desk(self) -> Desk:
        if self._desk is None:
            self._desk = Desk(self.run.path)
            await self.resources.enter_async_context(self._desk.serve())
        return self._desk


@asynccontextmanager
async def open_runtime(
    run: Run, settings: Settings, progress: Listener | None = None
) -> AsyncIterator[Runtime]:
    counter = token_counter(run.get("run", "tokens"))
    run.put("run", "tokens", counter.name)
    if progress:
        run.listeners.append(progress)
    async with AsyncExitStack() as resources:
        gateway = await resources.enter_async_context(Gateway(Prices(settings.price)))
        runtime = Runtime(run, settings, gateway, Account(Ledger(run), settings.budget), counter, resources)
        runtime.unpaused.set()
        yield runtime


def check_agent(spec: str, settings: Settings, role: str, *needs: Feature) -> Agent:
    """The agent with its version. BadInput, before anything is spent, if it cannot take the role here."""
    agent = Agent.parse(spec)
    harness, prices = harness_of(agent), Prices(settings.price)
    for need in needs:
        if need not in harness.features:
            raise BadInput(f"`{agent.harness}` cannot be the {role}: it cannot {_NEEDS[need]}")
    if harness.metered:
        if not (agent.provider and agent.model):
            raise BadInput(f"the {role} needs a model: write {agent.harness}:PROVIDER/MODEL")
        if settings.budget is None:
            raise BadInput(f"the {role} {agent} is a paid agent: give --budget, the most to spend in dollars")
        for model in (agent.model, *settings.allow_model):
            prices.require(model, agent.provider)
        find_upstream(agent.provider)
    elif agent.model:
        raise BadInput(f"`{agent.harness}` takes no model: write just {agent.harness}")
    users_tools(settings.tool)
    isolated = choose_backend(settings.sandbox_settings()) != "copy"
    if not (isolated or harness.model_free or settings.allow_unisolated):
        raise BadInput(
            f"the {role} {agent} needs an isolating sandbox: `envopt doctor` says how to get one, "
            "or --allow-unisolated lets its commands run with all of your own rights"
        )
    return harness.identify(agent, settings)


def run_folder(out: str | Path | None, pipeline: str) -> Path:
    """The folder for a new run: `out`, or one named by the time under ./envopt-runs."""
    if out is not None:
        Run.require_unused(Path(out))
        return Path(out)
    name = f"{pipeline}-{time.strftime('%Y%m%d-%H%M%S')}"
    candidates = (RUNS / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(path for path in candidates if not path.exists())
