import unittest
from datetime import date

from lending.fines import fine
from lending.loans import Loan, borrow
from lending.members import Member

ADULT = Member("Reader", date(1980, 6, 1))


class LoanTest(unittest.TestCase):
    def test_three_weeks(self):
        self.assertEqual(borrow(ADULT, 0, date(2024, 3, 4)).due, date(2024, 3, 25))

    def test_no_fine_on_time(self):
        self.assertEqual(fine(Loan(date(2024, 3, 4)), ADULT, date(2024, 3, 4)), 0)
