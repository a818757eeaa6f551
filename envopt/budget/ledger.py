"""The ledger: one row a model call in the run's database, written before the call is made."""

import time

from envopt.core.values import Usage, Value
from envopt.store.run import Run

_BUCKETS = tuple(Usage.model_fields)

# `cost_usd` is null until the provider's usage has come.
_SCHEMA = f"""
create table if not exists ledger (
    id integer primary key, time real not null, account text not null, model text not null,
    reserved_usd real not null, cost_usd real, {", ".join(f"{bucket} integer" for bucket in _BUCKETS)}
);
create index if not exists ledger_by_account on ledger (account);
"""
_SUMS = f"""
total(cost_usd), total(case when cost_usd is null then reserved_usd end), count(cost_usd),
{", ".join(f"coalesce(sum({bucket}), 0)" for bucket in _BUCKETS)}
"""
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
        self._connection = run.db
        self._connection.executescript(_SCHEMA)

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
        rows = self._connection.execute(f"select {_SUMS} from ledger {where}", [account] if account else [])
        spent, unsettled, calls, *tokens = rows.fetchone()
        usage = Usage(**dict(zip(_BUCKETS, tokens, strict=True)))
        return Totals(spent_usd=spent, unsettled_usd=unsettled, calls=calls, usage=usage)

    def by_account(self, parent: str = "") -> dict[str, Totals]:
        """The totals of each account directly under `parent`, by name, in the order of their first calls."""
        prefix = f"{parent}/" if parent else ""
        paths = self._connection.execute("select account from ledger group by account order by min(id)")
        below = (path.removeprefix(prefix) for (path,) in paths if path and path.startswith(prefix))
        names = dict.fromkeys(path.partition("/")[0] for path in below)
        return {name: self.totals(prefix + name) for name in names}

    def reserve(self, account: str, model: str, usd: float) -> int:
        """Write a call's row and return its id. Callers go through an Account, which checks the caps."""
        with self._connection:
            cursor = self._connection.execute(
                "insert into ledger (time, account, model, reserved_usd) values (?, ?, ?, ?)",
                [time.time(), account, model, usd],
            )
        return cursor.lastrowid or 0

    def settle(self, row: int, usd: float, usage: Usage) -> None:
        with self._connection:
            self._connection.execute(_SETTLE, [usd, *(getattr(usage, bucket) for bucket in _BUCKETS), row])

    def release(self, row: int) -> None:
        with self._connection:
            self._connection.execute("delete from ledger where id = ?", [row])
