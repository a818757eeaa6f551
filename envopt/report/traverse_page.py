"""The path that these names had in the first release."""

from envopt.traverse.page import *  # noqa: F403
