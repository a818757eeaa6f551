"""Conformance: running commands."""

import asyncio
import os
import random
import subprocess
import sys

import pytest

from envopt.core.errors import BadInput, Outage
from envopt.core.scratch import own_folder
from envopt.sandbox.backends import open_sandbox
from envopt.sandbox.base import KILLED, Description, Result, Tree

DETACH = 'python3 -c \'import os, sys; os.setsid(); os.execve("/bin/sleep", ["sleep", sys.argv[1]], {})\''


@pytest.fixture
def nap():
    """A length of sleep by which this test's processes are known."""
    return f"600.{random.randrange(10**9):09}"


def sleepers(nap):
    listing = subprocess.run(["ps", "-A", "-o", "args="], capture_output=True, text=True, errors="replace")
    return listing.stdout.splitlines().count(f"sleep {nap}")


def stubborn(nap):
    """Three sleepers: in a session and environment of its own, deaf to signals, and plain."""
    detached = f"({DETACH} {nap} &)" if sys.platform == "linux" else f"(sleep {nap} &)"
    return f"{detached}; (trap '' TERM HUP; sleep {nap}) & sleep {nap}; true"


async def test_streams_and_exit_codes(any_sandbox, run):
    async with any_sandbox() as sandbox:
        result = await sandbox.exec("cat; echo é >&2; exit 3", timeout=60, stdin=b"in\xff")
        assert result == Result(3, "in\ufffd", "é\n")
        assert (await sandbox.exec("kill -TERM $$", timeout=60)).exit_code == 143
        assert (await sandbox.exec("kill -INT $$; echo survived", timeout=60)).stdout == ""
        assert (await sandbox.exec("if", timeout=60)).exit_code == 2
        assert await run(sandbox, "yes | head -1") == "y\n"
        assert await run(sandbox, "pwd") == sandbox.path("/workspace") + "\n"
        assert int(await run(sandbox, "wc -c", stdin=b"x" * 3_000_000)) == 3_000_000
        assert await run(sandbox, "echo unread", stdin=b"x" * 3_000_000) == "unread\n"


async def test_any_text_is_a_command(any_sandbox, run):
    async with any_sandbox() as sandbox:
        assert int(await run(sandbox, f"wc -c <<'END'\n{'x' * 300_000}\nEND")) == 300_001
        assert await run(sandbox, "echo 'a\0b\ud800'") == "ab?\n"
        assert await run(sandbox, "") == ""


async def test_the_environment_is_clean(any_sandbox, run, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "secret")
    async with any_sandbox(env={"A": "it's $HOME\n", "B": "1"}) as sandbox:
        assert "secret" not in await run(sandbox, "env")
        assert await run(sandbox, 'printf %s "$A$B"', env={"B": "2"}) == "it's $HOME\n2"
        with pytest.raises(BadInput, match="environment variable"):
            await sandbox.exec("true", timeout=60, env={"A; B": ""})


async def test_home_and_tmp_last_and_are_private(any_sandbox, run):
    async with any_sandbox() as one, any_sandbox() as other:
        await run(one, "echo 1 >~/a; echo 2 >$TMPDIR/b; echo 3 >c")
        assert await run(one, "cat ~/a $TMPDIR/b c") == "1\n2\n3\n"
        assert (await other.exec("cat ~/a $TMPDIR/b c", timeout=60)).stdout == ""


async def test_a_flood_is_cut_in_the_middle(any_sandbox):
    async with any_sandbox(output_bytes=1000) as sandbox:
        result = await sandbox.exec("echo first; yes | head -c 5000000; echo last", timeout=60)
    assert result.cut and result.exit_code == 0
    assert result.stdout.startswith("first\n") and result.stdout.endswith("last\n")
    assert "[4,999,011 bytes left out]" in result.stdout and len(result.stdout) < 1100


async def test_a_timeout_ends_the_whole_tree_and_nothing_else(any_sandbox, run, nap, eventually):
    async with any_sandbox() as sandbox:
        bystander = await sandbox.spawn("cat")
        result = await sandbox.exec(f"echo begun; {stubborn(nap)}", timeout=2)
        assert (result.timed_out, result.exit_code, result.stdout) == (True, KILLED, "begun\n")
        await eventually(lambda: not sleepers(nap))
        bystander.stdin.write(b"alive\n")
        assert await bystander.stdout.readline() == b"alive\n"
        assert await run(sandbox, "echo next") == "next\n"


async def test_cancelling_ends_the_whole_tree(any_sandbox, nap, eventually):
    async with any_sandbox() as sandbox:
        running = asyncio.create_task(sandbox.exec(stubborn(nap), timeout=600))
        await eventually(lambda: sleepers(nap) == 3)
        running.cancel()
        await asyncio.wait([running])
        await eventually(lambda: not sleepers(nap))


async def test_cancelling_at_any_moment_leaves_nothing(any_sandbox, nap, eventually):
    async def rollout():
        async with any_sandbox() as sandbox:
            await sandbox.exec(f"sleep {nap}", timeout=600)

    async with any_sandbox():
        pass
    before = set(own_folder().iterdir())
    for delay in (0, 0.001, 0.003, 0.006, 0.01, 0.015, 0.03, 0.3):
        running = asyncio.create_task(rollout())
        await asyncio.sleep(delay)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
    await eventually(lambda: not sleepers(nap))
    await eventually(lambda: set(own_folder().iterdir()) <= before)


async def test_background_work_lives_until_the_sandbox_closes(any_sandbox, run, nap, eventually):
    async with any_sandbox() as sandbox:
        chatty = f"until [ -e go ]; do sleep 0.05; done; echo a; sleep 0.2; echo b && exec sleep {nap}"
        assert await run(sandbox, f"({chatty}) & echo started") == "started\n"
        await run(sandbox, "touch go")
        await eventually(lambda: sleepers(nap) == 1)
    await eventually(lambda: not sleepers(nap))


async def test_commands_overlap_and_share_files_and_loopback(any_sandbox, run):
    serve = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True)"
    serve += "; s.accept()[0].sendall(open('note', 'rb').read()); input()"
    async with any_sandbox() as sandbox:
        server = await sandbox.spawn(f'python3 -c "{serve}"')
        port = int(await server.stdout.readline())
        assert await run(sandbox, f"echo shared >note; cat </dev/tcp/127.0.0.1/{port}") == "shared\n"
        echoes = await asyncio.gather(*(run(sandbox, f"echo {number}") for number in range(8)))
        assert [int(echo) for echo in echoes] == list(range(8))
        server.kill()
        assert await server.wait() == KILLED


async def test_a_spawned_process_ends_with_the_sandbox(any_sandbox, nap):
    async with any_sandbox() as sandbox:
        process = await sandbox.spawn(f"sleep {nap}")
    assert await process.wait() == KILLED
    assert await process.stdout.read() == b""


async def test_descriptors_do_not_pile_up(any_sandbox, run, eventually):
    async def rollout():
        async with any_sandbox() as sandbox:
            await run(sandbox, "true")

    await rollout()
    before = len(os.listdir("/dev/fd"))
    for _ in range(3):
        await rollout()
    await eventually(lambda: len(os.listdir("/dev/fd")) <= before + 1)


async def test_folders_too_deep_or_locked_are_removed(any_sandbox, run, eventually):
    async with any_sandbox():
        before = set(own_folder().iterdir())
    async with any_sandbox() as sandbox:
        nest = "import os; [(os.mkdir('d'), os.chdir('d')) for _ in range(1100)]"
        await run(sandbox, f'python3 -c "{nest}" && chmod 000 d')
    await eventually(lambda: set(own_folder().iterdir()) <= before)


async def test_a_sandbox_that_is_stopped_from_outside_is_an_outage(isolated_sandbox):
    async with isolated_sandbox() as sandbox:
        process = await sandbox.spawn("sleep 600")
        if isolated_sandbox.backend == "docker":
            sandbox._api.kill(sandbox._container)
        else:
            sandbox._bwrap.kill()
        with pytest.raises(Outage):
            await process.wait()
        with pytest.raises(Outage):
            await sandbox.exec("true", timeout=60)


async def test_a_missing_tree_is_an_outage(any_sandbox, tmp_path):
    with pytest.raises(Outage, match="gone"):
        async with any_sandbox(Tree(tmp_path / "gone")):
            pass


KILLED_ENVOPT = """
import asyncio, sys
from pathlib import Path
from envopt.sandbox.backends import open_sandbox
from envopt.sandbox.base import Description, SandboxSettings, Tree
from envopt.core.scratch import own_folder

async def main(settings, tree, command):
    description = Description(SandboxSettings.model_validate_json(settings), (Tree(Path(tree)),))
    async with open_sandbox(description) as sandbox:
        print(own_folder(), flush=True)
        await sandbox.exec(command, timeout=600)

asyncio.run(main(*sys.argv[1:]))
"""


async def test_a_killed_envopt_leaves_no_process_and_the_next_clears_up(any_sandbox, folder, nap, eventually):
    start = [
        sys.executable,
        "-c",
        KILLED_ENVOPT,
        any_sandbox.settings().model_dump_json(),
        folder("t", {"a": ""}),
    ]
    command = f"sleep {nap} & sleep {nap} & sleep {nap}" if any_sandbox.backend == "copy" else stubborn(nap)
    async with open_sandbox(Description(any_sandbox.settings())) as living:
        with subprocess.Popen([*start, command], stdout=subprocess.PIPE, text=True) as envopt:
            try:
                scratch = envopt.stdout.readline().strip()
                await eventually(lambda: sleepers(nap) == 3)
            finally:
                envopt.kill()
        await eventually(lambda: not sleepers(nap))
        following = subprocess.run(
            [*start, "true"], check=True, capture_output=True, text=True
        ).stdout.strip()
        assert not os.path.exists(scratch) and not os.path.exists(following)
        assert (await living.exec("true", timeout=60)).exit_code == 0
    if any_sandbox.backend == "docker":
        from envopt.sandbox.docker.engine import connect

        for owner in (scratch, following):
            label = {"label": f"envopt.owner={os.path.basename(owner)}"}
            assert not connect().containers(all=True, filters=label)
            assert not connect().volumes(filters=label)["Volumes"]
