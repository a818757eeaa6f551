"""The path that these names had in the first release."""

from envopt.agents.turn_client import *  # noqa: F403
