"""The real agent CLIs that .ci/clis installed, for tests with the marker `clis`.

use_clis(monkeypatch)
evaluate(workspace, tasks=..., target=AGENTS["codex"], price=PRICES, budget=5)
"""

import os
import shutil
from pathlib import Path

from tests.model_server import price

AGENTS = {
    "claude-code": "claude-code:anthropic/claude-sonnet-4-6",
    "codex": "codex:openai/gpt-5.5",
    "opencode": "opencode:anthropic/claude-sonnet-4-6",
    "gemini": "gemini:gemini/gemini-2.5-pro",
    "mini": "mini:openai/gpt-5.5",
}
PRICES = tuple(map(price, ("claude-sonnet-4-6", "gpt-5.5", "gemini-2.5-pro")))
"""At which the scripted server bills."""


def clis_path():
    """A PATH on which the tests' own copies come first, so that the developer's are never run."""
    folder = Path(os.environ["ENVOPT_TEST_CLIS"])
    for name in ("claude", "codex", "opencode", "gemini", "mini"):
        assert shutil.which(name, path=folder / "bin"), f"{folder} has no {name}: run .ci/clis"
    return f"{folder}/bin:{os.environ['PATH']}"


def use_clis(monkeypatch):
    monkeypatch.setenv("PATH", clis_path())
