import asyncio
import os

import pytest

from envopt.sandbox.backends import choose_backend, open_sandbox
from envopt.sandbox.base import Description, SandboxSettings
from envopt.sandbox.bubblewrap import backend as bubblewrap
from envopt.sandbox.bubblewrap.options import Abilities

BUBBLEWRAP = pytest.param("bubblewrap", marks=pytest.mark.isolation)
DOCKER = pytest.param("docker", marks=pytest.mark.docker)
FALLBACKS = [pytest.param(f"bubblewrap-{view}", marks=pytest.mark.isolation) for view in ("unshare", "copy")]


@pytest.fixture(autouse=True)
def private_engine(monkeypatch, tmp_path):
    """No test reaches the developer's own container engine."""
    monkeypatch.setenv("DOCKER_HOST", os.environ.get("ENVOPT_TEST_DOCKER_HOST", f"unix://{tmp_path}/none"))
    choose_backend.cache_clear()
    yield
    choose_backend.cache_clear()


class Opener:
    """Opens sandboxes of one backend. Keywords go to the settings or the description, whichever has them."""

    def __init__(self, backend):
        self.backend = backend

    def settings(self, **choices):
        image = os.environ["ENVOPT_TEST_DOCKER_IMAGE"] if self.backend == "docker" else None
        return SandboxSettings(backend=self.backend, image=image, **choices)

    def __call__(self, *trees, **options):
        choices = {name: options.pop(name) for name in list(options) if name in SandboxSettings.model_fields}
        return open_sandbox(Description(self.settings(**choices), trees, **options))


@pytest.fixture(params=[BUBBLEWRAP, DOCKER, "copy"])
def any_sandbox(request):
    return Opener(request.param)


@pytest.fixture(params=[BUBBLEWRAP, DOCKER])
def isolated_sandbox(request):
    return Opener(request.param)


@pytest.fixture(params=[BUBBLEWRAP, *FALLBACKS, DOCKER, "copy"])
def any_workdir(request, monkeypatch):
    """Every way in which a workdir is made."""
    backend, _, view = request.param.partition("-")
    if view:
        monkeypatch.setattr(bubblewrap, "abilities", lambda: Abilities(view))
    return Opener(backend)


@pytest.fixture
def folder(tmp_path):
    def make(name, files):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_text(text)
        return tmp_path / name

    return make


@pytest.fixture
def run():
    async def succeed(sandbox, command, **options):
        result = await sandbox.exec(command, timeout=60, **options)
        assert result.exit_code == 0, result
        return result.stdout

    return succeed


@pytest.fixture
def eventually():
    async def wait(condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.05)

    return wait
