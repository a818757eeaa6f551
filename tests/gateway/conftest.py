import aiohttp
import pytest

from envopt.budget.account import Account
from envopt.budget.ledger import Ledger
from envopt.budget.prices import Prices
from envopt.gateway import retries
from envopt.gateway.gateway import Gateway
from envopt.store.run import Run
from tests.gateway.callers import Caller
from tests.model_server import PRICE


@pytest.fixture
async def caller(server, tmp_path, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_DELAY_SECONDS", 0.001)
    with Run.create(tmp_path / "run", "test", {}) as run:
        async with Gateway(Prices([PRICE])) as gateway, aiohttp.ClientSession() as http:
            yield Caller(gateway, Account(Ledger(run), 100), http)
