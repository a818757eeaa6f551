"""What the sessions of one run share: its folder, gateway, account and sandbox settings."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from envopt.agents.agent import Agent
from envopt.agents.harness import Feature, harness_of
from envopt.agents.settings import Settings
from envopt.agents.turn_queue import TurnQueue
from envopt.budget.account import Account
from envopt.budget.ledger import Ledger
from envopt.budget.prices import Prices
from envopt.core.errors import BadInput
from envopt.gateway.discovery import require_model
from envopt.gateway.gateway import Gateway
from envopt.sandbox.backends import choose_backend
from envopt.sandbox.base import Description
from envopt.sandbox.tools import users_tools
from envopt.store.controls import Control, take_controls
from envopt.store.run import Listener, Run
from envopt.trajectory.tokens import TokenCounter, token_counter

RUNS = Path("envopt-runs")
CONTROL_SECONDS = 0.2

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
    control_handlers: list[Callable[[Control], None]] = field(default_factory=list)
    """Called with each of a person's actions, except those on the pause and the budget."""
    _turn_queue: TurnQueue | None = None

    def emit(self, kind: str, /, **data: object) -> None:
        """Record an event, with the spend so far."""
        self.run.emit(kind, **data, spent_usd=self.account.spent_usd, budget=self.account.cap)

    def describe(self, **fields: Any) -> Description:
        """A sandbox with this run's settings, which cannot see the run's folder or hidden files."""
        hidden = (self.run.path, *map(Path, self.settings.hidden), *fields.pop("hidden", ()))
        return Description(fields.pop("settings", self.settings.sandbox_settings()), hidden=hidden, **fields)

    def set_budget(self, usd: float | None) -> None:
        """It holds across a resume, unless that is given another `--budget`."""
        self.account.cap = usd
        self.run.put("run", "budget", {"option": self.settings.budget, "cap": usd})

    def set_paused(self, paused: bool) -> None:
        (self.unpaused.clear if paused else self.unpaused.set)()
        self.run.put("run", "paused", paused)

    async def follow_controls(self) -> None:
        """Do what a person asks through `envopt watch`."""
        while True:
            await asyncio.sleep(CONTROL_SECONDS)
            for control in take_controls(self.run.path):
                if control.action == "budget":
                    self.set_budget(control.usd)
                elif control.action in ("pause", "continue"):
                    self.set_paused(control.action == "pause")
                else:
                    for handle in self.control_handlers:
                        handle(control)
                self.emit("control", **control.model_dump())

    async def record_failing_calls(self) -> None:
        """So that `envopt watch` can tell an agent at work from one that waits out an outage."""
        recorded = self.run.get("run", "failing_calls") or {}
        while True:
            if (failing := self.gateway.failing_calls()) != recorded:
                self.run.put("run", "failing_calls", recorded := failing)
            await asyncio.sleep(CONTROL_SECONDS)

    async def turn_queue(self) -> TurnQueue:
        if self._turn_queue is None:
            self._turn_queue = TurnQueue(self.run.path)
            await self.resources.enter_async_context(self._turn_queue.serve())
        return self._turn_queue


@asynccontextmanager
async def open_runtime(
    run: Run, settings: Settings, progress: Listener | None = None
) -> AsyncIterator[Runtime]:
    counter = token_counter(run.get("run", "tokens"))
    run.put("run", "tokens", counter.name)
    if progress and progress not in run.listeners:
        run.listeners.append(progress)
    async with AsyncExitStack() as resources:
        gateway = await resources.enter_async_context(Gateway(Prices(settings.price)))
        runtime = Runtime(run, settings, gateway, Account(Ledger(run), settings.budget), counter, resources)
        last = run.get("run", "budget")
        runtime.set_budget(last["cap"] if last and last["option"] == settings.budget else settings.budget)
        runtime.set_paused(False)
        resources.callback(asyncio.create_task(runtime.follow_controls()).cancel)
        resources.callback(asyncio.create_task(runtime.record_failing_calls()).cancel)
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
            require_model(agent.provider, model, prices)
    elif agent.model:
        raise BadInput(f"`{agent.harness}` takes no model: write just {agent.harness}")
    return check_harness(agent, settings, role)


def check_harness(agent: Agent, settings: Settings, role: str) -> Agent:
    """The part of `check_agent` that every machine must pass, and that needs no key."""
    harness = harness_of(agent)
    users_tools(settings.tool)
    isolated = choose_backend(settings.sandbox_settings()) != "copy"
    if not (isolated or harness.model_free or settings.allow_unisolated):
        raise BadInput(
            f"the {role} {agent} needs an isolating sandbox: `envopt doctor` says how to get one, "
            "or --allow-unisolated lets its commands run with all of your own rights"
        )
    return harness.identify(agent, settings)


def run_folder(out: str | Path | None, pipeline: str, workspace: Path | None = None) -> Path:
    """`out`, or a new folder named by the time: in ./envopt-runs, unless that lies in the workspace."""
    if out is not None:
        Run.require_unused(Path(out))
        return Path(out)
    inside = workspace and RUNS.resolve().is_relative_to(workspace)
    parent = Path.home() / ".local/share/envopt/runs" if inside else RUNS
    name = f"{pipeline}-{time.strftime('%Y%m%d-%H%M%S')}"
    candidates = (parent / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(path for path in candidates if not path.exists())
