import asyncio
import base64
import json
import shutil
import subprocess
import sys
from contextlib import AsyncExitStack

import aiohttp
import pytest

from envopt.core.errors import Outage
from envopt.traverse import client
from envopt.traverse.contract import Setting
from envopt.traverse.environments.counter import Counter, CounterOptions
from envopt.traverse.game import open_game
from envopt.traverse.referee import Referee, Rules
from envopt.traverse.serve import listen

INC = {"action": {"id": "INC"}}


class Caller:
    def __init__(self, http, url, referee):
        self.http, self.url, self.referee, self.token = http, url, referee, referee.token

    async def __call__(self, path, body=None, key=None):
        headers = {"X-Session-Token": self.token} | ({"Idempotency-Key": key} if key else {})
        data = body if isinstance(body, bytes | None) else json.dumps(body)
        method = "GET" if body is None else "POST"
        async with self.http.request(method, self.url + path, data=data, headers=headers) as response:
            return response.status, await response.json()


@pytest.fixture
async def serve(tmp_path):
    async def start(kind=Counter, **rules):
        environment = kind(Setting(CounterOptions(), "", 0, tmp_path))
        referee = Referee(environment, await environment.start(), Rules(**rules))
        url = await stack.enter_async_context(listen(referee))
        return Caller(await stack.enter_async_context(aiohttp.ClientSession()), url, referee)

    async with AsyncExitStack() as stack:
        yield start


def step(index, count):
    content = base64.b64encode(f"counter: {count}\ntarget: 3\n".encode()).decode()
    return {"step_index": index, "artifacts": [{"name": "state.txt", "content_base64": content}]}


async def test_the_five_routes_answer_as_envtraverse_does(serve):
    call = await serve()
    assert await call("/health") == (200, {"status": "ok", "server_started": True})
    _, start = await call("/game/start", {"game_id": "game"})
    session = {"token": call.token, "terminal": False}
    description = {"environment_description": call.referee.description}
    assert start == {"session": session, "step": step(0, 0), **description}
    assert await call("/game/last-step") == (200, start)
    moved = await call("/game/action", INC)
    assert moved == (200, {"session": session, "step": step(1, 1), **INC})
    assert await call("/game/last-step") == moved
    assert await call("/game/environment-description") == (200, description)
    assert (await call("/game/start", {"game_id": "game"}))[1]["step"] == step(1, 1)
    assert (await call("/game/start", {"game_id": "any other"}))[1]["step"] == step(1, 1)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (b"", "not valid JSON"),
        (b'{"action": ', "not valid JSON"),
        (b"\xff\x00\x01", "not valid JSON"),
        (b'{"action": {"id": "INC", "n": NaN}}', "not valid JSON"),
        (b'{"action": {"id": "INC", "n": "\\ud800"}}', "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"action": {"id": "INC", "n": ' + b"[" * 100 + b"]" * 100 + b"}}", "nested"),
        ([INC], "must be a JSON object"),
        ({"id": "INC"}, '"action" must be'),
        ({"action": "INC"}, '"action" must be'),
        ({"action": {"id": "DEC"}}, '"INC" or "RESET"'),
        ({"action": {"id": "INC", "padding": "x" * 300_000}}, "too large"),
        (INC | {"step_index": "1"}, "whole number"),
        (INC | {"step_index": 0}, "the game is at step 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_action_gets_a_clear_error_and_changes_nothing(serve, body, complaint):
    call = await serve()
    before = await call("/game/action", INC)
    status, reply = await call("/game/action", body)
    assert status == 400
    assert complaint in reply["error"]
    assert await call("/game/last-step") == before
    assert (await call("/game/action", INC))[1]["step"] == step(2, 2)


async def test_the_game_routes_need_the_token(serve):
    call = await serve()
    call.token = "wrong"
    for request in (("/game/action", INC), ("/game/last-step",), ("/game/environment-description",)):
        status, reply = await call(*request)
        assert status == 400
        assert "X-Session-Token" in reply["error"]
    assert call.referee.step == 0


@pytest.mark.parametrize(("most", "why"), [(None, "the game is over"), (2, "the cap on actions")])
async def test_an_action_after_the_end_is_too_late(serve, most, why):
    call = await serve(max_actions=most)
    replies = [await call("/game/action", INC) for _ in range(most or 3)]
    assert replies[-1][1]["session"]["terminal"]
    status, reply = await call("/game/action", INC)
    assert status == 400
    assert why in reply["error"]
    assert await call("/game/last-step") == replies[-1]


async def test_a_retry_is_applied_once(serve):
    call = await serve()
    first, *others = await asyncio.gather(*(call("/game/action", INC, key="a") for _ in range(5)))
    assert others == [first] * 4
    assert "another action" in (await call("/game/action", {"action": {"id": "RESET"}}, key="a"))[1]["error"]
    await call("/game/action", INC, key="b")
    assert "moved on" in (await call("/game/action", INC, key="a"))[1]["error"]
    last = await call("/game/action", INC, key="c")
    assert last[1]["step"] == step(3, 3)
    assert await call("/game/action", INC, key="c") == last


async def test_a_slow_action_does_not_hold_up_the_other_routes(serve):
    entered, release = asyncio.Event(), asyncio.Event()

    class Slow(Counter):
        async def move(self, action):
            entered.set()
            await release.wait()
            return await super().move(action)

    call = await serve(Slow)
    moving = asyncio.create_task(call("/game/action", INC))
    await entered.wait()
    assert (await call("/health"))[0] == (await call("/game/last-step"))[0] == 200
    release.set()
    assert (await moving)[0] == 200


async def test_a_broken_environment_keeps_its_details_to_itself(serve):
    class Broken(Counter):
        async def move(self, action):
            raise KeyError("the answer is 42")

    call = await serve(Broken)
    assert await call("/game/action", INC) == (503, {"error": "the environment broke"})
    assert "42" in call.referee.fault


@pytest.fixture
def run_client(tmp_path):
    async def run(url, *arguments):
        command = [sys.executable, "-I", "-S", tmp_path / "client", *arguments]
        options = {"env": {"ENVOPT_GAME": url}, "capture_output": True, "text": True}
        return await asyncio.to_thread(subprocess.run, command, **options)

    shutil.copy(client.__file__, tmp_path / "client")
    return run


async def test_the_client_saves_the_description_actions_and_observations(serve, run_client, tmp_path):
    call = await serve()
    await run_client(call.url, "start")
    done = await run_client(call.url, "move", '{"id": "INC"}', '{"id": "DEC"}', '{"id": "INC"}')
    assert (done.returncode, call.referee.step) == (2, 1)
    assert "counter: 1" in done.stdout
    assert '"INC" or "RESET"' in done.stderr
    assert (await run_client(call.url, "move", "INC")).returncode == 2
    folder = tmp_path / "observations"
    assert {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("[!.]*.*")} == {
        "environment_description.md": call.referee.description,
        "step_0000_state.txt": "counter: 0\ntarget: 3\n",
        "actions/action_0000.txt": '{"id": "INC"}\n',
        "step_0001_state.txt": "counter: 1\ntarget: 3\n",
    }


async def test_the_client_shows_a_missed_step_before_it_moves_again(serve, run_client):
    call = await serve()
    await run_client(call.url, "start")
    await call("/game/action", INC)
    done = await run_client(call.url, "move", '{"id": "INC"}')
    assert (done.returncode, call.referee.step) == (2, 1)
    assert "counter: 1" in done.stdout
    assert (await run_client(call.url, "move", '{"id": "INC"}')).returncode == 0


async def test_the_client_retries_a_lost_reply_without_acting_twice(serve, run_client):
    call = await serve()
    lost = []

    async def lose_one_reply(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.split(b"Content-Length: ")[1].split()[0]))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", call.url.rpartition(":")[2])
        far_writer.write(head.replace(b"\r\n\r\n", b"\r\nConnection: close\r\n\r\n") + body)
        reply = await far_reader.read()
        if b"/game/action" in head and not lost:
            lost.append(reply)
        else:
            writer.write(reply)
        far_writer.close()
        writer.close()

    async with await asyncio.start_server(lose_one_reply, "127.0.0.1") as proxy:
        done = await run_client(
            f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}", "move", '{"id": "INC"}'
        )
    assert (len(lost), done.returncode, call.referee.step) == (1, 0, 1)


async def test_an_environment_that_never_starts_is_an_outage_and_is_stopped(tmp_path):
    stopped = []

    class Stuck(Counter):
        start_seconds = 0.05

        async def start(self):
            await asyncio.Event().wait()

        async def stop(self):
            stopped.append(True)

    with pytest.raises(Outage, match=r"did not start in 0\.05 seconds"):
        async with AsyncExitStack() as stack:
            await open_game(Stuck, Setting(CounterOptions(), "", 0, tmp_path), Rules(), stack)
    assert stopped
