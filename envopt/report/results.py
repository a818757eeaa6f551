"""The path that these names had in the first release."""

from envopt.optimize.results import *  # noqa: F403
