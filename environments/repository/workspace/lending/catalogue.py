"""Finding books."""

import unicodedata
from dataclasses import dataclass

ARTICLES = ("the ", "a ", "an ")


@dataclass(frozen=True)
class Book:
    title: str
    author: str


def fold(text):
    """In lower case and without accents."""
    letters = unicodedata.normalize("NFKD", text)
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).lower()


def shelf_key(book):
    """Shelves are sorted by title, and a leading article does not count."""
    title = fold(book.title)
    for article in ARTICLES:
        if title.startswith(article):
            return title[len(article) :]
    return title


def search(books, query):
    """The books whose title or author holds every word of the query."""
    words = fold(query).split()
    found = [book for book in books if all(word in fold(f"{book.title} {book.author}") for word in words)]
    return sorted(found, key=shelf_key)


def page(results, number, size=10):
    """Pages are numbered from 1."""
    start = (number - 1) * size
    return results[start : start + size]
