"""The days on which the library is open."""

from datetime import timedelta

SUNDAY = 6
HOLIDAYS = {(1, 1), (5, 1), (12, 25), (12, 26)}


def is_open(day):
    return day.weekday() != SUNDAY and (day.month, day.day) not in HOLIDAYS


def next_open_day(day):
    """The day itself, if the library is open then."""
    while not is_open(day):
        day += timedelta(days=1)
    return day


def open_days_between(start, end):
    """After `start`, up to and including `end`."""
    return sum(is_open(start + timedelta(days=offset)) for offset in range(1, (end - start).days + 1))
