"""What a late return costs, in cents."""

from lending.opening import open_days_between

DAILY_FINE = 25
GRACE_DAYS = 2
LARGEST_FINE = 800


def fine(loan, member, returned):
    """Only open days count. The first two are free, and children pay half."""
    late = max(0, open_days_between(loan.due, returned) - GRACE_DAYS)
    amount = min(late * DAILY_FINE, LARGEST_FINE)
    return amount // 2 if member.is_child(returned) else amount


def pay(member, cents):
    """Returns the change."""
    taken = min(cents, member.debt)
    member.debt -= taken
    return cents - taken
