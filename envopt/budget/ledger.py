"""The ledger: one row a model call in the run's database, written before the call is made."""

import time

from envopt.core.values import Usage, Value
from envopt.store.run import Run

_BUCKETS = tuple(Usage.model_fields)

# `cost_usd` is null until the provider's usage has come.
_COLUMNS = {"id": int, "time": float, "account": str, "model": str, "reserved_usd": float, "cost_usd": float}
_COLUMNS |= dict.fromkeys(_BUCKETS, int)
_SUMS = f"""
total(cost_usd), total(case when cost_usd is null then reserved_usd end), count(cost_usd),
{", ".join(f"coalesce(sum({bucket}), 0)" for bucket in _BUCKETS)}
"""
# Every model call runs these two, and a table's `insert` and `update` take ten times as long.
_RESERVE = "insert into ledger (time, account, model, reserved_usd) values (?, ?, ?, ?)"
_SETTLE = f"update ledger set cost_usd = ?, {', '.join(f'{bucket} = ?' for bucket in _BUCKETS)} where id = ?"


class Totals(Value):
    spent_usd: float
    unsettled_usd: float
    """The worst case of calls whose usage has not come. It counts toward a cap, and is not spend."""
    calls: int
    """Settled calls."""
    usage: Usage


class Ledger:
    """An account is named by its path, such as `test/3f2a`. The run's own is the empty path."""

    def __init__(self, run: Run) -> None:
        self._db = run.db
        table = run.db.create_table("ledger", _COLUMNS, pk="id", if_not_exists=True)
        table.create_index(["account"], "ledger_by_account", if_not_exists=True)

    @property
    def spent_usd(self) -> float:
        return self.totals().spent_usd

    @property
    def unsettled_usd(self) -> float:
        return self.totals().unsettled_usd

    def totals(self, account: str = "") -> Totals:
        """Of an account and all under it."""
        # "0" is the character after "/", so the range holds just the paths under this one.
        where = "where account = ?1 or (account >= ?1 || '/' and account < ?1 || '0')" if account else ""
        rows = self._db.execute(f"select {_SUMS} from ledger {where}", [account] if account else [])
        spent, unsettled, calls, *tokens = rows.fetchone()
        usage = Usage(**dict(zip(_BUCKETS, tokens, strict=True)))
        return Totals(spent_usd=spent, unsettled_usd=unsettled, calls=calls, usage=usage)

    def by_account(self, parent: str = "") -> dict[str, Totals]:
        """The totals of each account directly under `parent`, by name, in the order of their first calls."""
        prefix = f"{parent}/" if parent else ""
        paths = self._db.execute("select account from ledger group by account order by min(id)")
        below = (path.removeprefix(prefix) for (path,) in paths if path and path.startswith(prefix))
        names = dict.fromkeys(path.partition("/")[0] for path in below)
        return {name: self.totals(prefix + name) for name in names}

    def by_model(self) -> dict[str, Usage]:
        rows = self._db.execute(f"select model, {_SUMS} from ledger group by model")
        return {row[0]: Usage(**dict(zip(_BUCKETS, row[-len(_BUCKETS) :], strict=True))) for row in rows}

    def reserve(self, account: str, model: str, usd: float) -> int:
        """Write a call's row and return its id. Callers go through an Account, which checks the caps."""
        return self._db.execute(_RESERVE, [time.time(), account, model, usd]).lastrowid or 0

    def settle(self, row: int, usd: float, usage: Usage) -> None:
        self._db.execute(_SETTLE, [usd, *(getattr(usage, bucket) for bucket in _BUCKETS), row])

    def release(self, row: int) -> None:
        self._db.execute("delete from ledger where id = ?", [row])
