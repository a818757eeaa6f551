"""The MCP server that `apply --mcp` installs: the workspace's services under the layer's wrappers.

This is real work, not a run: the servers start on this machine, keep their state, and get every write.
"""

import asyncio
import json
import os
import secrets
import signal
import sys
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from aiohttp import web

from envopt.core.errors import BadInput, EnvoptError
from envopt.core.files import write_atomically
from envopt.core.loopback import serve_on_loopback
from envopt.sandbox.base import KILLED, Process, Result
from envopt.sandbox.process import Running
from envopt.services import tool
from envopt.services.declaration import read_servers
from envopt.services.host import Services, commands
from envopt.services.protocol import Tool, Toolbox, http_handler, serve_stdio
from envopt.services.wrappers import WRAPPER_SECONDS, Wrapped, read_descriptions
from envopt.workspace.layer import read_config
from envopt.workspace.paths import DECLARATION

LARGEST_REQUEST_BYTES = 64 * 2**20


async def serve(root: Path) -> None:
    """On standard streams, until they end. Meanwhile the layer's shell commands reach it on loopback."""
    services, env = Services(sends_all=True), {"ENVOPT_TOKEN": secrets.token_hex(16)}

    async def run_wrapper(command: str, called: Tool, arguments: bytes) -> Result:
        async with AsyncExitStack() as stack:
            process = await _spawn(stack, root, command, env | {"ENVOPT_TOOL": called.name})
            return await _finish(process, arguments)

    async with AsyncExitStack() as stack:
        started = {
            name: (server, [await _spawn(stack, root, *command) for command in commands(server)])
            for name, server in read_servers(root).items()
        }
        await services.connect(stack, started)
        wrapped = Wrapped(services, read_config(root).tools, read_descriptions(root), run_wrapper)
        url = await _listen(stack, env["ENVOPT_TOKEN"], {tool.WRAPPED: wrapped, tool.PLAIN: services})
        address = json.dumps({"url": url, "token": env["ENVOPT_TOKEN"]})
        write_atomically(root / tool.ADDRESS, address, 0o600)
        stack.callback(_withdraw, root / tool.ADDRESS, address)
        write_atomically((root / tool.ADDRESS).with_name("tool"), Path(tool.__file__).read_bytes(), 0o755)
        env["ENVOPT_GATEWAY"] = url
        await serve_stdio(wrapped)


async def _spawn(stack: AsyncExitStack, root: Path, command: str, env: Mapping[str, str]) -> Process:
    """Its process group ends with the stack."""
    # As in a sandbox, `tool` is at hand, and `python3` is the one that has the MCP SDK.
    path = (
        f"{(root / tool.ADDRESS).parent}:{Path(sys.executable).parent}:{os.environ.get('PATH', os.defpath)}"
    )
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *("bash", "-c", command),
        cwd=root,
        env={**os.environ, "ENVOPT_PYTHON": sys.executable, "PATH": path, **env},
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        process_group=0,
    )

    def kill() -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

    stack.callback(kill)
    assert process.stdin and process.stdout and process.stderr
    return Running(process.stdin, process.stdout, process.stderr, asyncio.create_task(process.wait()), kill)


async def _finish(process: Process, stdin: bytes) -> Result:
    process.stdin.write(stdin)
    process.stdin.close()
    try:
        async with asyncio.timeout(WRAPPER_SECONDS):
            code, out, err = await asyncio.gather(
                process.wait(), process.stdout.read(), process.stderr.read()
            )
    except TimeoutError:
        return Result(KILLED, "", "", timed_out=True)
    return Result(code, out.decode(errors="replace"), err.decode(errors="replace"))


async def _listen(stack: AsyncExitStack, token: str, toolboxes: Mapping[str, Toolbox]) -> str:
    async def handle(request: web.Request) -> web.StreamResponse:
        offered = request.headers.get("X-Session-Token", "").encode(errors="replace")
        if request.path not in toolboxes or not secrets.compare_digest(offered, token.encode()):
            return web.Response(status=404)
        return await http_handler(toolboxes[request.path])(request)

    app = web.Application(client_max_size=LARGEST_REQUEST_BYTES)
    app.router.add_post("/{path}", handle)
    return await stack.enter_async_context(serve_on_loopback(app))


def _withdraw(path: Path, address: str) -> None:
    """Unless a later agent's server has put its own there."""
    with suppress(OSError):
        if path.read_text() == address:
            path.unlink()


async def _main() -> None:
    roots = [folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / DECLARATION).is_file()]
    if not roots:
        raise BadInput(f"neither this folder nor one above it has {DECLARATION}")
    serving = asyncio.create_task(serve(roots[0]))
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(ending, serving.cancel)
    with suppress(asyncio.CancelledError):
        await serving


if __name__ == "__main__":
    try:
        asyncio.run(_main())
    except EnvoptError as error:
        sys.exit(f"Error: {error}")
