import asyncio
import os

import pytest

from envopt.core.errors import Outage
from envopt.core.scratch import own_folder
from envopt.sandbox.base import Description, SandboxSettings, Tree
from envopt.sandbox.warm_pool import WarmPool

pytestmark = pytest.mark.isolation


def over(path):
    return Description(SandboxSettings(backend="bubblewrap"), (Tree(path),))


def sandboxes_over(path):
    """Those that are running, known by their bwrap's arguments."""
    found = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                words = file.read().split(b"\0")
        except OSError:
            continue
        if bytes(path) in words:
            found |= {word for word in words if word.startswith(bytes(own_folder())) and b"/upper" in word}
    return found


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


async def test_each_opening_is_fresh_and_shows_its_own_trees(folder, run):
    pool, arms = WarmPool(), {name: folder(name, {"note": name}) for name in ("bare", "layer")}
    for name in [*arms] * 4:
        async with pool.open(over(arms[name])) as sandbox:
            assert (
                await run(sandbox, "cat note; ls /tmp/left 2>/dev/null; echo changed >note; touch /tmp/left")
                == name
            )
    await pool.clear()


async def test_one_is_ready_after_the_second_opening_and_gone_after_clear(folder):
    pool, tree = WarmPool(), folder("tree", {"note": "a"})
    async with pool.open(over(tree)):
        pass
    assert not sandboxes_over(tree)
    async with pool.open(over(tree)):
        await until(lambda: len(sandboxes_over(tree)) == 2)
    ready = sandboxes_over(tree)
    async with pool.open(over(tree)):
        assert len(ready) == 1 and ready <= sandboxes_over(tree)
    assert not ready & sandboxes_over(tree)
    await pool.clear()
    await until(lambda: not sandboxes_over(tree))


async def test_a_sandbox_that_is_dropped_as_it_starts_leaves_no_process(folder):
    pool, tree = WarmPool(), folder("tree", {"note": "a"})

    async def use():
        async with pool.open(over(tree)):
            await asyncio.sleep(60)

    for pause in range(40):
        using = asyncio.create_task(use())
        await asyncio.sleep(pause / 4000)
        using.cancel()
        await asyncio.gather(using, return_exceptions=True)
        await pool.clear()
    await until(lambda: not sandboxes_over(tree))


async def test_a_spare_that_cannot_start_is_an_outage_of_whoever_takes_it(tmp_path):
    pool = WarmPool()
    for _ in range(3):
        with pytest.raises(Outage, match="did not start"):
            async with pool.open(over(tmp_path / "missing")):
                pass
    await pool.clear()
