"""The path that these names had in the first release."""

from envopt.optimize.page.model import *  # noqa: F403
from envopt.report.content import *  # noqa: F403
