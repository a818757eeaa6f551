"""Book numbers."""


def normalize(isbn):
    """Without hyphens and spaces, and with a capital X."""
    return isbn.replace("-", "").replace(" ", "").upper()


def check_digit(first_twelve):
    total = sum(int(digit) * (3 if at % 2 else 1) for at, digit in enumerate(first_twelve))
    return str((10 - total % 10) % 10)


def to_thirteen(isbn):
    """An old ten-digit number in its thirteen-digit form."""
    digits = normalize(isbn)
    if len(digits) == 13:
        return digits
    body = "978" + digits[:9]
    return body + check_digit(body)


def is_valid(isbn):
    digits = normalize(isbn)
    return len(digits) == 13 and digits.isdigit() and check_digit(digits[:12]) == digits[12]
