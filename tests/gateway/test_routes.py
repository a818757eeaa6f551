import asyncio
import json
import sys
import tempfile

import aiohttp
import pytest
from aiohttp import web

from envopt.budget.prices import Prices
from envopt.core.errors import BadInput
from envopt.gateway import client
from envopt.gateway.gateway import Gateway


async def echo(body):
    if "wrong" in body:
        raise BadInput("that is wrong")
    return body


async def command(caller, grant, *arguments, stdin=b""):
    """Run the client by itself, where it can import nothing but the standard library."""
    pipe = asyncio.subprocess.PIPE
    env = {"ENVOPT_GATEWAY": caller.gateway.url, "ENVOPT_TOKEN": grant.token}
    program = [sys.executable, "-I", "-S", client.__file__, *arguments]
    process = await asyncio.create_subprocess_exec(*program, env=env, stdin=pipe, stdout=pipe, stderr=pipe)
    out, error = await process.communicate(stdin)
    return process.returncode, (out + error).decode().strip()


async def test_the_client_as_a_command(caller, tmp_path):
    grant = caller.gateway.admit(caller.account, routes={"echo": echo})
    (tmp_path / "note").write_text("from a file")
    code, out = await command(caller, grant, "echo", "-", "b=x=y", f"c=@{tmp_path}/note", stdin=b'{"a": 1}')
    assert (code, json.loads(out)) == (0, {"a": 1, "b": "x=y", "c": "from a file"})
    assert await command(caller, grant, "echo", "text=plain") == (0, "plain")
    assert await command(caller, grant, "echo", '{"wrong": 1}') == (2, "that is wrong")
    code, out = await command(caller, grant, "other")
    assert code == 2 and "its routes are echo" in out


async def test_a_route_belongs_to_one_grant(caller):
    owner, other = (
        caller.gateway.admit(caller.account, routes={"echo": echo}),
        caller.gateway.admit(caller.account),
    )
    url = caller.gateway.url
    assert await asyncio.to_thread(client.call, "echo", {"a": "é"}, url=url, token=owner.token) == {"a": "é"}
    with pytest.raises(client.RouteError) as refusal:
        await asyncio.to_thread(client.call, "echo", url=url, token=other.token)
    assert refusal.value.status == 404


async def test_a_handler_takes_the_token_in_a_header_or_the_path(caller):
    async def game(request):
        return web.Response(text=f"{request.method} {request.path_qs} {await request.text()}")

    token, url = caller.gateway.admit(caller.account, handlers={"/game/": game}).token, caller.gateway.url
    for prefix, headers in [("", {"X-Session-Token": token}), (f"/t/{token}", {})]:
        async with caller.http.put(f"{url}{prefix}/game/act?n=1", data="up", headers=headers) as response:
            assert await response.text() == "PUT /game/act?n=1 up"
    for path, status in [("/game/act", 401), ("/t/other/game/act", 401), (f"/t/{token}/games", 404)]:
        async with caller.http.get(url + path) as response:
            assert response.status == status


async def test_closing_a_grant_cancels_the_work_of_its_routes(caller):
    started, cancelled = asyncio.Event(), asyncio.Event()

    async def forever(_):
        started.set()
        try:
            await asyncio.Future()
        finally:
            cancelled.set()

    async with caller.gateway.admit(caller.account, routes={"wait": forever}) as grant:
        call = asyncio.create_task(caller.post(grant, "/routes/wait", {}))
        await started.wait()
    assert cancelled.is_set()
    with pytest.raises(aiohttp.ClientError):
        await call


async def test_the_socket_works_under_a_long_temporary_folder(caller, tmp_path, monkeypatch):
    (deep := tmp_path / ("d" * 120)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    async with Gateway(Prices()) as gateway:
        headers = {"x-api-key": gateway.admit(caller.account, routes={"echo": echo}).token}
        async with aiohttp.ClientSession(connector=aiohttp.UnixConnector(str(gateway.socket))) as http:
            response = await http.post("http://gateway/routes/echo", json={"a": 1}, headers=headers)
            assert await response.json() == {"a": 1}
    assert not gateway.socket.parent.exists()
