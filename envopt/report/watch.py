"""The path that these names had in the first release."""

from envopt.runs.watch import *  # noqa: F403
