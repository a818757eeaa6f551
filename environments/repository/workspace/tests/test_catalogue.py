import unittest

from lending.catalogue import Book, search
from lending.isbn import is_valid


class CatalogueTest(unittest.TestCase):
    def test_search_by_author(self):
        books = [Book("Tides", "Marsh"), Book("Embers", "Stone")]
        self.assertEqual(search(books, "stone"), books[1:])

    def test_isbn(self):
        self.assertTrue(is_valid("978-0-306-40615-7"))
