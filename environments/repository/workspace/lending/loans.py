"""Borrowing and renewing."""

from dataclasses import dataclass
from datetime import date, timedelta

from lending.opening import next_open_day

LOAN_DAYS = 21
MOST_RENEWALS = 2


class Refused(Exception):
    """The rules do not allow it."""


@dataclass
class Loan:
    due: date
    renewals: int = 0


def due_date(start):
    return next_open_day(start + timedelta(days=LOAN_DAYS))


def borrow(member, on_loan, today):
    if member.is_blocked():
        raise Refused("the card is blocked")
    if on_loan >= member.loan_limit(today):
        raise Refused("too many books on loan")
    return Loan(due_date(today))


def renew(loan, holds):
    """A renewal runs from the old due date."""
    if holds.waiting:
        raise Refused("another member is waiting")
    if loan.renewals >= MOST_RENEWALS:
        raise Refused("no renewals left")
    loan.due = due_date(loan.due)
    loan.renewals += 1
