"""The path that these names had in the first release."""

from envopt.research.records import *  # noqa: F403
