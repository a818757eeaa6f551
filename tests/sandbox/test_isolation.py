"""Conformance: what the isolating backends keep out, and their limits."""

import socket

from envopt.core.examples import examples_folder
from envopt.sandbox.base import KILLED
from envopt.sandbox.tools import PACKAGE


async def test_an_ordinary_user_who_sees_little(isolated_sandbox, run, tmp_path):
    (tmp_path / "private").touch()
    async with isolated_sandbox() as sandbox:
        assert sandbox.isolated
        assert await run(sandbox, "id -un") == "agent\n"
        assert int(await run(sandbox, "id -u")) != 0
        status = await run(sandbox, "cat /proc/self/status")
        assert "CapEff:\t0000000000000000" in status and "NoNewPrivs:\t1" in status
        for path in (
            tmp_path / "private",
            PACKAGE.parent / "pyproject.toml",
            examples_folder(),
            "/etc/shadow",
        ):
            await run(sandbox, f"! test -r {path}")
        await run(sandbox, "! test -w /usr/bin && ! test -w /")
        assert int(await run(sandbox, "ls -d /proc/[0-9]* | wc -l")) < 20


async def test_a_command_cannot_read_an_earlier_one(isolated_sandbox, run):
    async with isolated_sandbox() as sandbox:
        await run(sandbox, ": the-setup")
        assert await run(sandbox, "grep -rs --devices=skip 'the-setu[p]' /run ~; true") == ""


async def test_no_network(isolated_sandbox, run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        async with isolated_sandbox() as sandbox:
            result = await sandbox.exec(f"echo >/dev/tcp/127.0.0.1/{server.getsockname()[1]}", timeout=60)
            assert "refused" in result.stderr
            assert await run(sandbox, "tail -n +2 /proc/net/route") == ""


async def test_hidden_paths_stay_hidden_under_a_tool(isolated_sandbox, folder, run, tmp_path):
    names = ("open", "tasks.jsonl", "run/answers", "run/kit/open", "run/kit/answers")
    tool = folder("tool", {name: "fine" if name.endswith("open") else "secret" for name in names})
    (tmp_path / "alias").symlink_to(tool)
    hidden = (tmp_path / "alias/tasks.jsonl", tool / "run", tool / "run/kit/answers", tool / "absent")
    async with isolated_sandbox(tools=(str(tool), str(tool / "run/kit")), hidden=hidden) as sandbox:
        found = await run(sandbox, f"grep -rsh '' {tool}; true")
    assert found.split() == ["fine", "fine"]


async def test_the_examples_stay_hidden_under_a_tool(isolated_sandbox, run):
    examples = examples_folder()
    assert list(examples.iterdir())
    async with isolated_sandbox(tools=(str(examples.parent),)) as sandbox:
        assert await run(sandbox, f"ls -A {examples}") == ""


async def test_memory_in_use_is_limited_and_address_space_is_not(isolated_sandbox, run):
    async with isolated_sandbox(memory_mb=100) as sandbox:
        await run(sandbox, "python3 -c 'import mmap; mmap.mmap(-1, 1 << 36, mmap.MAP_PRIVATE, prot=0)'")
        hog = "python3 -c 'import time; held = b\"x\" * 300_000_000; time.sleep(600)'"
        result = await sandbox.exec(hog, timeout=60)
        assert (result.exit_code, result.timed_out) == (KILLED, False)
        assert await run(sandbox, "echo next") == "next\n"


FORKS = """
import os, time
for count in range(300):
    try:
        if not os.fork():
            os.close(1), os.close(2), time.sleep(600)
    except OSError:
        break
    print(count, flush=True)
"""


async def test_processes_are_limited(isolated_sandbox, run):
    async with isolated_sandbox(processes=20) as sandbox:
        result = await sandbox.exec("python3 -", timeout=60, stdin=FORKS.encode())
        assert 5 < len(result.stdout.split()) < 40


async def test_a_command_that_kills_everything_leaves_the_sandbox_working(isolated_sandbox, run):
    async with isolated_sandbox() as sandbox:
        await run(sandbox, "for signal in INT TERM HUP QUIT KILL; do kill -$signal 1; done")
        assert not (await sandbox.exec("kill -KILL -1; kill -KILL 0", timeout=60)).timed_out
        assert await run(sandbox, "echo next") == "next\n"
