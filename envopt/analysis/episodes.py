"""The path that these names had in the first release."""

from envopt.traverse.results import *  # noqa: F403
