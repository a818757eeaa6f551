"""Rollouts as tasks of a Dask cluster.

Dask places each rollout, and places it again if its worker is lost. Files and model calls do not go
through Dask: a worker calls the coordinator's gateway, with a token that lasts for one rollout.
"""

import asyncio
import json
import resource
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from distributed import Client, KilledWorker
from distributed.comm import get_address_host

from envopt.agents.runtime import Runtime
from envopt.agents.settings import TaskSettings
from envopt.budget.account import Account
from envopt.core.display import counted, shorten
from envopt.core.errors import BadInput, EnvoptError, Outage
from envopt.core.files import digest_json
from envopt.gateway.delegation import delegate
from envopt.rollout import worker
from envopt.rollout.description import RolloutDescription
from envopt.rollout.shipping import BLOBS, serve_blobs
from envopt.rollout.single import as_rollout
from envopt.store.records import Rollout

CONNECT_SECONDS = 10
EMPTY_SECONDS = 120
"""A cluster without a worker for about this long is given up."""


@dataclass(frozen=True)
class Cluster:
    runtime: Runtime
    client: Client
    url: str
    """The gateway's, for workers."""

    @property
    def run_name(self) -> str:
        """The same after a resume, so that workers keep what a killed coordinator sent them."""
        return digest_json([socket.gethostname(), str(self.runtime.run.path)])[:16]

    async def execute(self, description: RolloutDescription, account: Account) -> Rollout:
        runtime, blobs = self.runtime, self.runtime.run.blobs
        models = {
            (agent.provider, model)
            for agent in (description.agent, description.judge)
            if agent and agent.provider and agent.model
            for model in (agent.model, *runtime.settings.allow_model)
        }
        async with delegate(runtime.gateway, account, models, {BLOBS: serve_blobs(blobs)}) as token:
            try:
                outcome = await self._submit(self._job(description, token))
            except Outage as error:
                return as_rollout(description, status="error", detail=str(error), cost=0.0)
        trajectory = blobs.put(outcome.trajectory.encode()) if outcome.trajectory else None
        return outcome.rollout.model_copy(update={"trajectory": trajectory})

    def _job(self, description: RolloutDescription, token: str) -> worker.Job:
        settings = self.runtime.settings
        shared = settings.model_dump(include=set(TaskSettings.model_fields))
        shared["hidden"] += (self.runtime.run.path,)  # A worker may be on this machine.
        return worker.Job(
            description=description,
            settings=TaskSettings(**shared),
            run=self.run_name,
            counter=self.runtime.counter.name,
            coordinator=self.url,
            token=token,
        )

    async def _submit(self, job: worker.Job) -> worker.Outcome:
        resume = f"Carry on with: envopt resume {self.runtime.run.path} [--cluster ADDRESS or local]"
        try:
            document = json.dumps(job.model_dump(mode="json"))
            task = self.client.submit(worker.work, worker.own_version(), document, pure=False)
            return worker.Outcome(**json.loads(await self._result(task)))
        except KilledWorker as error:
            raise Outage("each worker that took this rollout was lost") from error
        except EnvoptError:
            raise
        except Exception as error:  # Dask raises whatever a worker or the scheduler met.
            cause = shorten(f"{type(error).__name__}: {error}", 300)
            raise EnvoptError(f"the cluster failed ({cause}). {resume}") from error

    async def _result(self, task: Any) -> str:
        result, was_empty = asyncio.ensure_future(task), False
        try:
            while not (await asyncio.wait([result], timeout=EMPTY_SECONDS / 2))[0]:
                is_empty = not await self.client.nthreads()
                if is_empty and was_empty:
                    raise TimeoutError("it has no workers")
                was_empty = is_empty
            return str(result.result())
        finally:
            result.cancel()
            task.release()


@asynccontextmanager
async def open_cluster(runtime: Runtime, address: str) -> AsyncIterator[Cluster]:
    """With Dask's own configuration. Where that uses TLS, the gateway asks for the same certificates."""
    _allow_many_connections()
    async with await _connect(address) as client:
        threads = await client.nthreads()
        scheduler = client.scheduler.address
        secure = scheduler.startswith(("tls:", "wss:"))
        tls = client.security.get_listen_args("client")["ssl_context"] if secure else None
        own = _own_address([*threads, (await client.scheduler.identity())["address"], scheduler])
        cluster = Cluster(runtime, client, await runtime.gateway.listen(own, tls))
        size = f"{counted(len(threads), 'worker')} with {counted(sum(threads.values()), 'thread')}"
        runtime.emit("note", text=f"Cluster: {size}; --jobs is {runtime.settings.jobs}.")
        try:
            yield cluster
        finally:
            with suppress(Exception):  # A worker also clears its folder when it ends.
                async with asyncio.timeout(CONNECT_SECONDS):
                    await client.run(worker.forget, cluster.run_name, on_error="ignore")


def _allow_many_connections() -> None:
    """Each rollout under way holds about four, and the usual limit on open files is 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS names a ceiling that it does not grant.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


async def _connect(address: str) -> Client:
    client = None
    try:
        client = Client(address, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS)
        return await client
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        if client is not None:
            await client.close()
        raise BadInput(
            f"--cluster {address}: cannot reach a Dask scheduler there ({shorten(str(error), 200)})"
        ) from error


def _own_address(peers: list[str]) -> str:
    """This machine's address on the way to the first peer that is not on loopback."""
    for peer in peers:
        with suppress(OSError, ValueError):
            family, kind, _, _, place = socket.getaddrinfo(get_address_host(peer), 1, type=socket.SOCK_DGRAM)[
                0
            ]
            with socket.socket(family, kind) as probe:
                probe.connect(place)  # This sends nothing: it only asks the kernel for a route.
                own: str = probe.getsockname()[0]
            if not own.startswith(("127.", "::1")):
                return own
    return "127.0.0.1"
