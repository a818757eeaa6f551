import unittest
from datetime import date

from lending import catalogue, fines, isbn, loans, notices, opening
from lending.catalogue import Book
from lending.holds import HoldQueue
from lending.members import Member

MONDAY = date(2024, 3, 4)


def adult(debt=0):
    return Member("Reader", date(1980, 6, 1), debt)


class RulesTest(unittest.TestCase):
    def test_numbers(self):
        self.assertTrue(isbn.is_valid("978 0 306 40615 7"))
        self.assertTrue(isbn.is_valid("9780000000200"))

    def test_catalogue(self):
        books = [Book("Moss", "Zoé Lake"), Book("The Kiln", "Ray Lake")]
        self.assertEqual(catalogue.search(books, "zoe lake"), books[:1])
        self.assertEqual(catalogue.search(books, "lake"), books[::-1])
        self.assertEqual(catalogue.page(list(range(30)), 1), list(range(10)))

    def test_opening(self):
        self.assertEqual(opening.next_open_day(date(2024, 12, 25)), date(2024, 12, 27))
        self.assertEqual(opening.open_days_between(MONDAY, date(2024, 3, 11)), 6)

    def test_members(self):
        self.assertEqual(Member("Reader", date(2006, 3, 4)).loan_limit(MONDAY), 12)
        self.assertTrue(adult(1000).is_blocked())

    def test_holds(self):
        queue = HoldQueue()
        self.assertEqual([queue.place(name) for name in "aba"], [1, 2, 1])
        self.assertEqual([queue.serve_next() for _ in range(3)], ["a", "b", None])

    def test_loans(self):
        self.assertRaises(loans.Refused, loans.borrow, adult(), 12, MONDAY)
        loan = loans.Loan(MONDAY)
        for _ in range(2):
            loans.renew(loan, HoldQueue())
        self.assertRaises(loans.Refused, loans.renew, loan, HoldQueue())

    def test_fines(self):
        loan, member = loans.Loan(MONDAY), adult(300)
        returns = [date(2024, 3, 5), date(2024, 3, 8), date(2024, 9, 2)]
        self.assertEqual([fines.fine(loan, member, day) for day in returns], [0, 50, 800])
        self.assertEqual((fines.pay(member, 500), member.debt), (200, 0))

    def test_notices(self):
        text = "Dear Reader, Moss is overdue. You owe EUR 3.05."
        self.assertEqual(notices.reminder(adult(305), ["Moss"]), text)
