"""Who may borrow, and how much."""

from dataclasses import dataclass
from datetime import date

ADULT_AGE = 18
BLOCKING_DEBT = 1000


@dataclass
class Member:
    name: str
    born: date
    debt: int = 0
    """In cents."""

    def age(self, today):
        had_birthday = (today.month, today.day) >= (self.born.month, self.born.day)
        return today.year - self.born.year - (not had_birthday)

    def is_child(self, today):
        return self.age(today) < ADULT_AGE

    def loan_limit(self, today):
        return 5 if self.is_child(today) else 12

    def is_blocked(self):
        """A debt of ten euros or more blocks the card."""
        return self.debt >= BLOCKING_DEBT
