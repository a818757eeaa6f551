"""The words and figures that both an option and the code below it need."""

from typing import Literal

Backend = Literal["auto", "bubblewrap", "docker", "copy"]
Surface = Literal["default", "shell", "code"]
"""The tools that a harness offers its model: all of them, only a shell, or only code execution."""
Split = Literal["train", "validation", "test"]

SMALL_HARNESS, CLI_HARNESS = 1000, 15_000
"""The tokens that a minimal loop, and a typical agent CLI, carry into every model call."""
