"""Nested accounts with hard caps: a call reserves its worst case first, and settles at its real cost."""

import asyncio
import math
from weakref import WeakValueDictionary

from envopt.budget.ledger import Ledger
from envopt.core.errors import EnvoptError
from envopt.core.values import Usage


class OverBudget(EnvoptError):
    """A worst case cannot fit under a cap, however the calls in flight end."""

    def __init__(self, message: str, *, own: bool) -> None:
        super().__init__(message)
        self.own = own
        """The cap is the asking account's own, and not the run's or another above it."""


class Account:
    """`Account(ledger, cap)` is the run's; the others come from `child`. A cap of None is no cap.

    An account starts from what the ledger holds under its path, so a resumed run gets its totals back.
    Caps and money set aside are not recorded: set them again.
    """

    def __init__(
        self, ledger: Ledger, cap: float | None = None, *, path: str = "", parent: "Account | None" = None
    ) -> None:
        self.ledger = ledger
        self.path = path
        totals = ledger.totals(path)
        self.spent_usd = totals.spent_usd
        self.unsettled_usd = totals.unsettled_usd
        """Held for calls that ended without usage. Calls in flight are no part of it."""
        self._cap = cap
        self._ancestors: tuple[Account, ...] = (parent, *parent._ancestors) if parent else ()
        # Weak, so that a finished session leaves nothing behind.
        self._children: WeakValueDictionary[str, Account] = WeakValueDictionary()
        self._in_flight: set[Reservation] = set()
        self._set_aside: dict[Account, float] = {}
        self._waiting: list[asyncio.Future[None]] = parent._waiting if parent else []

    def child(self, name: str, cap: float | None = None) -> "Account":
        """The account of this name under this one. A cap replaces the one that it has."""
        account = self
        for part in name.split("/"):
            child = account._children.get(part)
            if child is None:
                path = f"{account.path}/{part}" if account.path else part
                child = account._children[part] = Account(self.ledger, path=path, parent=account)
            account = child
        if cap is not None:
            account.cap = cap
        return account

    @property
    def cap(self) -> float | None:
        return self._cap

    @cap.setter
    def cap(self, usd: float | None) -> None:
        self._cap = usd
        self._wake()

    @property
    def left_usd(self) -> float:
        """What it can still spend under every cap, before calls in flight. Infinite without a cap."""
        return min(account._left_for(self) for account in self._self_and_ancestors())

    def set_aside(self, usd: float) -> None:
        """Keep enough from all other accounts for this one to spend `usd` in all. Zero gives it back."""
        for ancestor in self._ancestors:
            ancestor._set_aside[self] = usd
            if not usd:
                del ancestor._set_aside[self]
        self._wake()

    async def reserve(self, usd: float, model: str) -> "Reservation":
        """Hold `usd` under every cap, waiting for calls in flight if need be. Raises OverBudget."""
        while not self._fits(usd):
            change = asyncio.get_running_loop().create_future()
            self._waiting.append(change)
            await change
        reservation = Reservation(self, usd, self.ledger.reserve(self.path, model, usd))
        for account in self._self_and_ancestors():
            account._in_flight.add(reservation)
        return reservation

    def _self_and_ancestors(self) -> tuple["Account", ...]:
        return (self, *self._ancestors)

    def _fits(self, usd: float) -> bool:
        fits = True
        for account in self._self_and_ancestors():
            room = account._left_for(self)
            if usd > room:
                own = account is self and bool(self._ancestors)
                name = "its own cap" if own else f"the {account.path or 'run'} budget"
                kept = " beside what is set aside" if account._set_aside_for_others(self) else ""
                raise OverBudget(
                    f"the next call could cost ${usd:.4f}, and ${room:.4f} is left of {name} "
                    f"(${account._cap:g}){kept}",
                    own=own,
                )
            if usd and room < math.inf:
                fits = fits and usd + sum(held.usd for held in account._in_flight) <= room
        return fits

    def _left_for(self, spender: "Account") -> float:
        if self._cap is None:
            return math.inf
        return max(0.0, self._cap - self.spent_usd - self.unsettled_usd - self._set_aside_for_others(spender))

    def _set_aside_for_others(self, spender: "Account") -> float:
        return sum(
            max(0.0, usd - owner.spent_usd - owner.unsettled_usd)
            for owner, usd in self._set_aside.items()
            if owner not in spender._self_and_ancestors()
        )

    def _end(self, reservation: "Reservation", *, spent: float = 0.0, unsettled: float = 0.0) -> None:
        for account in self._self_and_ancestors():
            account._in_flight.remove(reservation)
            account.spent_usd += spent
            account.unsettled_usd += unsettled
        self._wake()

    def _wake(self) -> None:
        for change in self._waiting:
            if not change.done():
                change.set_result(None)
        self._waiting.clear()


class Reservation:
    """Money held for one call. End it once, in one of three ways."""

    def __init__(self, account: Account, usd: float, row: int) -> None:
        self.account = account
        self.usd = usd
        self._row = row

    @property
    def open(self) -> bool:
        return self in self.account._in_flight

    def settle(self, usd: float, usage: Usage) -> None:
        """The provider's usage came."""
        self.account.ledger.settle(self._row, usd, usage)
        self.account._end(self, spent=usd)

    def release(self) -> None:
        """The call was not billed."""
        self.account.ledger.release(self._row)
        self.account._end(self)

    def abandon(self) -> None:
        """The call may have been billed, and its usage will never come."""
        self.account._end(self, unsettled=self.usd)
