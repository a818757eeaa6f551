import unittest

from lending.notices import listed, money


class NoticeTest(unittest.TestCase):
    def test_money(self):
        self.assertEqual(money(1250), "EUR 12.50")

    def test_two_titles(self):
        self.assertEqual(listed(["Tides", "Embers"]), "Tides and Embers")
