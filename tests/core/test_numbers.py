import pytest

from envopt.core.numbers import parse_date, parse_number


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("$1,200.50", ".", (1200.5, "$")),
        ("($30)", ".", (-30, "$")),
        ("-$4", ".", (-4, "$")),
        ("12-", ".", (-12, "")),
        ("−3.5 %", ".", (-3.5, "%")),
        ("1'234'567", ".", (1234567, "")),
        ("12,34,567", ".", (1234567, "")),
        ("1.5E+03", ".", (1500, "")),
        ("１２．５", ".", (12.5, "")),
        ("1.200,50 €", ",", (1200.5, "€")),
        ("1\u202f200,5", ",", (1200.5, "")),
    ],
)
def test_numbers(text, decimal, expected):
    assert parse_number(text, decimal) == expected


@pytest.mark.parametrize(
    "text", ["", "007", "1,23", "1.2.3", "(5", "1e999", "+4915112345678", "1" * 20, "5-7"]
)
def test_what_a_number_would_not_give_back_is_not_one(text):
    assert parse_number(text) is None


@pytest.mark.parametrize(
    ("text", "day_first", "iso"),
    [
        ("01/02/2024", False, "2024-01-02"),
        ("01/02/2024", True, "2024-02-01"),
        ("2024/2/1", True, "2024-02-01"),
        ("Thu, 1 Feb 2024", False, "2024-02-01"),
        ("February 1st, 2024", False, "2024-02-01"),
        ("01-Feb-24", False, "2024-02-01"),
        ("2/1/2024 12:05 AM", False, "2024-02-01 00:05:00"),
        ("2024-02-01T09:30:00+0100", False, "2024-02-01 09:30:00+01:00"),
    ],
)
def test_dates(text, day_first, iso):
    assert parse_date(text, day_first).iso == iso


@pytest.mark.parametrize("text", ["30/02/2024", "1.2.10", "2024", "5 Foo 2024", "1/1/2024 25:00"])
def test_not_dates(text):
    assert parse_date(text) is None
    assert parse_date(text, day_first=True) is None
