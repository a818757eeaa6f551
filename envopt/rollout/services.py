"""Giving one rollout its services: to the agent in full, and to every other program read-only."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime
from envopt.agents.session import Plan, Session, open_session
from envopt.core.files import write_atomically
from envopt.gateway.grant import Failure
from envopt.rollout.layer import Layer
from envopt.rollout.layout import TaskLayout
from envopt.sandbox.backends import open_sandbox
from envopt.sandbox.base import Mount, Result, Sandbox, Tree
from envopt.services import tool
from envopt.services.declaration import read_servers
from envopt.services.host import Reader, Services, open_services
from envopt.services.protocol import Tool, http_handler
from envopt.services.wrappers import WRAPPER_SECONDS, Wrapped, tool_list
from envopt.workspace.paths import SERVICES_FOLDER

BIN = "/opt/envopt/bin"


@dataclass(frozen=True)
class ServiceHost:
    """Opens sandboxes and sessions that can call the workspace's services, if it has any."""

    runtime: Runtime
    services: Services | None = None
    scratch: Path = Path()
    reader_token: str = ""
    layout: TaskLayout = field(default_factory=TaskLayout)

    def _without_services(self, trees: tuple[Tree, ...]) -> tuple[Tree, ...]:
        """The trees without the services' folder."""
        return (*trees, Tree(self.scratch / "nothing", (SERVICES_FOLDER,))) if self.services else trees

    @asynccontextmanager
    async def sandbox(self, trees: tuple[Tree, ...], *mounts: Mount, **env: str) -> AsyncIterator[Sandbox]:
        """Whatever runs in it, such as a task's check, can call only read-only tools."""
        gateway = self.runtime.gateway.socket if self.services else None
        if self.services:
            mounts, env = (
                (*mounts, Mount(self.scratch / "bin", BIN)),
                env | {"ENVOPT_TOKEN": self.reader_token},
            )
        fields = self.layout.fields(*mounts, **env)
        async with open_sandbox(self.runtime.describe(trees=trees, gateway=gateway, **fields)) as sandbox:
            if self.services:
                _put_on_path(sandbox)
            yield sandbox
        if self.services:
            self.services.require_working()

    def layer_sandbox(self, trees: tuple[Tree, ...]) -> AbstractAsyncContextManager[Sandbox]:
        """For a layer's own programs, which see the workspace as the agent does."""
        return self.sandbox(self._without_services(trees))

    @asynccontextmanager
    async def session(self, plan: Plan, layer: Layer) -> AsyncIterator[Session]:
        """A fault of a service stops the agent, with the status `error`."""
        own = self.layout.fields(*plan.mounts, **plan.env)
        plan = replace(plan, mounts=own.pop("mounts"), env=own.pop("env"), sandbox={**own, **plan.sandbox})
        if not (services := self.services):
            async with open_session(self.runtime, plan) as session:
                yield session
            return

        async def run_wrapper(command: str, called: Tool, arguments: bytes) -> Result:
            env = session.env | {"ENVOPT_TOOL": called.name}
            if called.read_only:
                env["ENVOPT_TOKEN"] = self.reader_token
            return await session.sandbox.exec(command, timeout=WRAPPER_SECONDS, stdin=arguments, env=env)

        wrapped = Wrapped(services, layer.config.tools, layer.described, run_wrapper)
        speaks_mcp = "mcp" in harness_of(plan.agent).features and plan.agent.surface != "shell"
        shown = "" if speaks_mcp else layer.cheatsheet or tool_list(wrapped)
        plan = replace(
            plan,
            trees=self._without_services(plan.trees),
            mounts=(*plan.mounts, Mount(self.scratch / "bin", BIN)),
            guide="\n\n".join(filter(None, [plan.guide.strip(), shown])),
            tool_list=shown,
            handlers={tool.WRAPPED: http_handler(wrapped), tool.PLAIN: http_handler(services)},
            mcp={services.name: tool.WRAPPED} if speaks_mcp else {},
        )
        async with open_session(self.runtime, plan) as session:
            _put_on_path(session.sandbox)
            services.require_working()
            services.on_fault.append(lambda cause: session.grant.stop(Failure(status="error", detail=cause)))
            yield session


@asynccontextmanager
async def open_service_host(runtime: Runtime, trees: Sequence[Tree]) -> AsyncIterator[ServiceHost]:
    """`trees` are the workspace with its services' folder, and no layer. Raises Outage."""
    if not (servers := read_servers(*(tree.path for tree in trees))):
        yield ServiceHost(runtime)
        return
    async with AsyncExitStack() as stack:
        scratch = stack.enter_context(runtime.run.scratch())
        (scratch / "nothing").mkdir()
        write_atomically(scratch / "bin/tool", Path(tool.__file__).read_bytes(), 0o755)
        description = runtime.describe(trees=tuple(trees))
        services = await stack.enter_async_context(open_services(servers, description))
        handlers = dict.fromkeys((tool.WRAPPED, tool.PLAIN), http_handler(Reader(services)))
        reader = await stack.enter_async_context(runtime.gateway.admit(runtime.account, handlers=handlers))
        yield ServiceHost(runtime, services, scratch, reader.token)


def _put_on_path(sandbox: Sandbox) -> None:
    sandbox.env["PATH"] = f"{sandbox.path(BIN)}:{sandbox.env['PATH']}"
