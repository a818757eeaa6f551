"""The path that these names had in the first release."""

from envopt.research.page import *  # noqa: F403
