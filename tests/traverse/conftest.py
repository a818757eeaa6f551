import os
from pathlib import Path

import pytest

from envopt import api
from tests.model_server import MODEL, PRICE


@pytest.fixture
def play(server, tmp_path):
    """Runs `traverse` with the scripted model in the `shell` harness."""

    def run(script, environments="counter", **options):
        server.script = script
        defaults = {"agent": f"shell:openai/{MODEL}", "budget": 50, "price": [PRICE], "out": tmp_path / "run"}
        return api.traverse(environments, **defaults | options)

    return run


@pytest.fixture
def arc():
    """The environment that plays our own game in the official toolkit, which stays offline."""
    if "ENVOPT_TEST_ARC_PYTHON" not in os.environ:
        pytest.skip("needs the ARC-AGI-3 toolkit: see .ci/arc")
    return f"arc:folder={Path(__file__).with_name('games')},python={os.environ['ENVOPT_TEST_ARC_PYTHON']}"
