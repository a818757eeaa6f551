import asyncio
import gc
import signal
import subprocess
import sys
import tracemalloc

import pytest

from envopt.budget.account import Account, OverBudget
from envopt.budget.ledger import Ledger
from envopt.core.values import Usage
from envopt.store.run import Run

USAGE = Usage(input=10, cache_read=20, cache_write=30, cache_write_1h=5, output=40, reasoning=7)


@pytest.fixture
def ledger(tmp_path):
    with Run.create(tmp_path / "run", "test", {}) as run:
        yield Ledger(run)


async def spend(account, usd):
    (await account.reserve(usd, "m")).settle(usd, USAGE)


async def waiting(account, usd):
    task = asyncio.create_task(account.reserve(usd, "m"))
    await asyncio.sleep(0)
    assert not task.done()
    return task


async def test_a_refusal_says_whose_cap_it_is(ledger):
    run = Account(ledger, 10)
    stage = run.child("stage", 5)
    for account, usd, own, name in [
        (stage.child("a", 1), 2, True, "its own cap"),
        (stage.child("b"), 6, False, "the stage budget"),
        (run.child("c", 100), 11, False, "the run budget"),
        (run, 11, False, "the run budget"),
    ]:
        with pytest.raises(OverBudget, match=name) as refusal:
            await account.reserve(usd, "m")
        assert refusal.value.own is own


async def test_a_call_waits_for_those_in_flight(ledger):
    run = Account(ledger, 1)
    first = await run.child("a").reserve(0.75, "m")
    second = await waiting(run.child("b"), 0.5)
    third = await waiting(run.child("c"), 0.625)
    first.settle(0.25, USAGE)
    (await second).settle(0.5, USAGE)
    with pytest.raises(OverBudget):
        await third
    assert run.spent_usd == ledger.spent_usd == 0.75


async def test_a_cancelled_wait_holds_nothing(ledger):
    run = Account(ledger, 1)
    first = await run.reserve(1, "m")
    (await waiting(run, 1)).cancel()
    first.release()
    await spend(run, 1)
    assert ledger.totals().calls == 1 and ledger.unsettled_usd == 0


async def test_raising_a_cap_lets_a_waiting_call_go(ledger):
    run = Account(ledger, 1)
    await run.reserve(1, "m")
    second = await waiting(run, 1)
    run.cap = 2
    assert (await second).usd == 1


async def test_money_set_aside_serves_only_its_account(ledger):
    run = Account(ledger, 10)
    run.child("test").set_aside(4)
    gc.collect()
    assert run.child("step").left_usd == 6
    with pytest.raises(OverBudget, match="set aside"):
        await run.child("step").reserve(7, "m")
    await spend(run.child("step"), 6)
    await spend(run.child("test/session"), 3)
    assert (run.child("step").left_usd, run.child("test").left_usd) == (0, 1)
    run.child("test").set_aside(0)
    assert run.child("step").left_usd == 1


async def test_a_free_call_needs_no_money(ledger):
    run = Account(ledger, 0)
    await spend(run, 0)
    assert ledger.totals().usage == USAGE


async def test_totals_by_account(ledger):
    run = Account(ledger)
    for name, usd in [("step-1/a", 1), ("step-1/b", 2), ("step-10/a", 4), ("step-1", 8), ("step_%", 16)]:
        await spend(run.child(name), usd)
    assert {name: totals.spent_usd for name, totals in ledger.by_account().items()} == {
        "step-1": 11,
        "step-10": 4,
        "step_%": 16,
    }
    assert list(ledger.by_account("step-1")) == ["a", "b"]


KILLED = """
import asyncio, os, pathlib, signal, sys
from envopt.budget.account import Account
from envopt.budget.ledger import Ledger
from envopt.core.values import Usage
from envopt.store.run import Run

async def main():
    session = Account(Ledger(Run.create(pathlib.Path(sys.argv[1]), "test", {})), 10).child("stage/session")
    (await session.reserve(3, "m")).settle(2, Usage(output=5))
    await session.reserve(7, "m")
    os.kill(os.getpid(), signal.SIGKILL)

asyncio.run(main())
"""


async def test_a_killed_process_loses_neither_spend_nor_reservations(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "run"]).returncode == -signal.SIGKILL
    with Run.open(tmp_path / "run", write=True) as run:
        account = Account(Ledger(run), 10)
        stage = account.child("stage")
        assert (stage.spent_usd, stage.unsettled_usd, stage.left_usd) == (2, 7, 1)
        with pytest.raises(OverBudget):
            await stage.reserve(1.5, "m")


async def test_finished_sessions_leave_nothing_in_memory(ledger):
    run = Account(ledger, 1000)
    await spend(run.child("warm"), 0.001)
    tracemalloc.start()
    for number in range(1000):
        await spend(run.child(f"stage/{number}", 1), 0.001)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100_000
    assert run.spent_usd == pytest.approx(1.001)
