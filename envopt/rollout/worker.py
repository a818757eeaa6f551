"""A rollout on a worker of a cluster. The coordinator's side is in cluster.py."""

import asyncio
import functools
import json
import socket
import ssl
from contextlib import AsyncExitStack
from importlib.metadata import version
from pathlib import Path

from distributed import get_worker

from envopt.agents.agent import Agent
from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime, check_harness
from envopt.agents.settings import TaskSettings
from envopt.budget.account import Account
from envopt.budget.ledger import Ledger
from envopt.core.errors import BadInput
from envopt.core.scratch import discard, own_folder
from envopt.core.values import Value
from envopt.gateway.remote import Coordinator, RemoteGateway
from envopt.rollout.description import RolloutDescription
from envopt.rollout.shipping import fetch_tree
from envopt.rollout.single import run_rollout
from envopt.store.records import Rollout
from envopt.store.run import Run, open_database
from envopt.trajectory.tokens import ESTIMATE, TokenCounter, token_counter


class Job(Value):
    """All that a worker is told. It holds no provider's key."""

    description: RolloutDescription
    settings: TaskSettings
    run: str
    """Names the worker's folder for this run."""
    counter: str
    coordinator: str
    token: str


class Outcome(Value):
    rollout: Rollout
    trajectory: str | None
    """The content of the rollout's blob."""


@functools.cache
def own_version() -> str:
    return version("envopt-agents")


def work(envopt_version: str, job: str) -> str:
    """The Dask task: a Job in, an Outcome out, both as JSON."""
    if envopt_version != own_version():
        raise _unfit(f"it has envopt {own_version()}, and the coordinator has {envopt_version}")
    outcome = asyncio.run(_while_wanted(Job(**json.loads(job))))
    return json.dumps(outcome.model_dump())


def forget(run: str) -> None:
    """Remove this worker's copies of a run's files."""
    discard(_folder(run))


def _folder(run: str) -> Path:
    return own_folder() / f"run-{run}"


async def _while_wanted(job: Job) -> Outcome:
    coordinator = Coordinator(job.coordinator, job.token, _tls(job.coordinator))
    async with coordinator.http:
        gone = asyncio.create_task(coordinator.until_gone())
        working = asyncio.create_task(_run(job, coordinator))
        await asyncio.wait([gone, working], return_when=asyncio.FIRST_COMPLETED)
        gone.cancel()
        working.cancel()
        await asyncio.gather(gone, working, return_exceptions=True)
        if working.cancelled():
            gone.result()
        return working.result()


def _tls(coordinator: str) -> ssl.SSLContext | None:
    if not coordinator.startswith("https:"):
        return None
    context: ssl.SSLContext = get_worker().security.get_connection_args("worker")["ssl_context"]
    return context


async def _run(job: Job, coordinator: Coordinator) -> Outcome:
    description, run = job.description, Run(_folder(job.run))
    counter = _check(job.run, description.agent, description.judge, job.settings, job.counter)
    run.path.mkdir(exist_ok=True)
    for manifest in filter(None, (description.snapshot, description.layer)):
        await fetch_tree(coordinator, run.blobs, manifest)
    async with AsyncExitStack() as resources:
        # The accounts here only name those at the coordinator, so this ledger stays empty.
        run.db = resources.enter_context(open_database(":memory:"))
        gateway = await resources.enter_async_context(RemoteGateway(coordinator))
        runtime = Runtime(run, job.settings, gateway, Account(Ledger(run)), counter, resources)
        runtime.unpaused.set()
        rollout = await run_rollout(runtime, description, runtime.account)
    trajectory = run.blobs.get(rollout.trajectory).decode() if rollout.trajectory else None
    return Outcome(rollout=rollout, trajectory=trajectory)


@functools.lru_cache(maxsize=32)
def _check(
    run: str, target: Agent, judge: Agent | None, settings: TaskSettings, counter: str
) -> TokenCounter:
    """Once a run: this machine must isolate, and must measure the same agent in the same way."""
    try:
        for role, agent in (("target", target), ("judge", judge)):
            if agent and (here := check_harness(agent, settings, role)).version != agent.version:
                raise BadInput(f"its {agent.harness} is {here.version}, and the run's is {agent.version}")
        return token_counter(ESTIMATE if harness_of(target).metered else counter)
    except BadInput as error:
        raise _unfit(str(error)) from error


def _unfit(reason: str) -> BadInput:
    return BadInput(f"the worker on {socket.gethostname()} cannot do this run's rollouts: {reason}")
