"""Choosing a backend, and what only one of them does."""

import asyncio
import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import venv

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from envopt.core.errors import BadInput
from envopt.sandbox import diagnosis
from envopt.sandbox.backends import choose_backend, open_sandbox
from envopt.sandbox.base import Description, SandboxSettings, Tree
from envopt.sandbox.bubblewrap.options import Abilities
from envopt.sandbox.docker import engine as docker_engine
from envopt.sandbox.docker import files as docker_files
from tests import images


@pytest.fixture
def denied_namespaces(monkeypatch, folder):
    monkeypatch.setattr(
        diagnosis, "abilities", lambda: Abilities(None, "setting up uid map: Permission denied")
    )
    settings = folder("sys", {"kernel/apparmor_restrict_unprivileged_userns": "1\n"})
    monkeypatch.setattr(diagnosis, "KERNEL_SETTINGS", settings)


@pytest.fixture
def no_engine(monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix:///tmp/no-engine-{os.getpid()}")


@pytest.mark.isolation
def test_auto_prefers_bubblewrap():
    assert choose_backend(SandboxSettings()) == "bubblewrap"


@pytest.mark.docker
def test_auto_falls_back_to_docker(denied_namespaces):
    assert choose_backend(SandboxSettings()) == "docker"


def test_auto_falls_back_to_a_copy(denied_namespaces, no_engine):
    assert choose_backend(SandboxSettings()) == "copy"
    with pytest.raises(BadInput, match="no container engine answers"):
        choose_backend(SandboxSettings(image="mine"))


@pytest.mark.isolation
def test_the_diagnosis_names_cause_and_fix(denied_namespaces, no_engine):
    bubblewrap, docker, copy = diagnosis.diagnose()
    assert (bubblewrap.works, docker.works, copy.works) == (False, False, True)
    assert "Ubuntu 24.04" in bubblewrap.detail and "sysctl" in bubblewrap.fix
    with pytest.raises(BadInput, match="AppArmor"):
        choose_backend(SandboxSettings(backend="bubblewrap"))


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"tools": ("/no/such/tool",)}, "does not exist"),
        ({"tools": ("/",)}, "cannot be a tool"),
        ({"allow_hosts": ("http://a/b",)}, "not a host"),
        ({"backend": "copy", "image": "mine"}, "needs the docker sandbox"),
    ],
)
def test_bad_settings(choices, message):
    with pytest.raises(BadInput, match=message):
        choose_backend(SandboxSettings(**choices))


@pytest.mark.parametrize("backend", [pytest.param("bubblewrap", marks=pytest.mark.isolation), "copy"])
async def test_python_is_envopts_own_unless_a_virtualenv_is_given(backend, run, tmp_path):
    async with open_sandbox(Description(SandboxSettings(backend=backend))) as sandbox:
        await run(sandbox, "python3 -c 'import envopt, openpyxl, pandas' && python -V && awk 'BEGIN {}'")
    venv.create(tmp_path / "venv", symlinks=True)
    async with open_sandbox(
        Description(SandboxSettings(backend=backend, tools=(f"{tmp_path}/venv",)))
    ) as sandbox:
        prefixes = await run(
            sandbox, "for p in python $ENVOPT_PYTHON; do $p -c 'import sys; print(sys.prefix)'; done"
        )
    assert prefixes.split() == [f"{tmp_path}/venv", sys.prefix]


@pytest.mark.isolation
async def test_devices(run):
    async with open_sandbox(Description(SandboxSettings(), devices=("/dev/zero",))) as sandbox:
        assert await run(sandbox, "head -c 2 /dev/zero") == "\0\0"
    with pytest.raises(BadInput, match="no device"):
        async with open_sandbox(Description(SandboxSettings(), devices=("/dev/absent",))):
            pass


@pytest.mark.docker
def test_a_missing_image_is_bad_input():
    with pytest.raises(BadInput, match="docker pull"):
        choose_backend(SandboxSettings(image="localhost/absent"))


@pytest.mark.docker
async def test_the_default_image_is_built_on_first_use(tmp_path, run):
    """From its real Dockerfile, on a base of our own whose packages are empty."""
    await images.stand_in_for_base(docker_engine.DOCKERFILE.read_text(), tmp_path)
    async with open_sandbox(Description(SandboxSettings(backend="docker"))) as sandbox:
        libraries = "import envopt, importlib.metadata as m; print(envopt.__file__, m.version('pandas'))"
        assert "/opt/envopt/envopt" in await run(sandbox, f'"$ENVOPT_PYTHON" -c "{libraries}"')
        assert await run(sandbox, "mini; ripgrep; command -v python3") == "ripgrep\n/opt/python/bin/python3\n"
        assert "@openai/codex@" in await run(sandbox, "cat /npm-was-asked")


@pytest.mark.docker
async def test_an_engine_that_refuses_overlays_gets_every_file(monkeypatch, folder, run):
    create = docker_files.create_volume
    monkeypatch.setattr(
        docker_files, "create_volume", lambda api, o=None: create(api, o and o | {"o": "refused"})
    )
    settings = SandboxSettings(image=os.environ["ENVOPT_TEST_DOCKER_IMAGE"])
    async with open_sandbox(Description(settings, (Tree(folder("base", {"a": "a"})),))) as sandbox:
        assert await run(sandbox, "echo b >>a; cat a") == "ab\n"


def test_an_archive_from_a_container_stays_in_its_folder(folder):
    outside, into = folder("outside", {}), folder("into", {})
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        archive.addfile(link)
        for name in ("link/a", "link", "../outside/b", f"{outside}/c", "fine"):
            archive.addfile(tarfile.TarInfo(name))
    file.seek(0)
    docker_files.receive(file, into)
    assert sorted(os.listdir(into)) == ["fine", "link"] and not os.listdir(outside)


@pytest.mark.parametrize(("option", "user"), [("name=rootless", 0), ("name=seccomp", 1234)])
async def test_the_engine_of_dockers_context_decides_the_user(monkeypatch, tmp_path, option, user):
    async def engine(request):
        about = {"ApiVersion": "1.43", "Os": "linux", "SecurityOptions": [option], "Volumes": []}
        return web.json_response([] if "containers" in request.path else about)

    async with RawTestServer(engine) as server:
        meta = tmp_path / "contexts/meta" / hashlib.sha256(b"mine").hexdigest()
        meta.mkdir(parents=True)
        endpoint = {"Host": f"tcp://127.0.0.1:{server.port}", "SkipTLSVerify": False}
        (meta / "meta.json").write_text(
            json.dumps({"Name": "mine", "Metadata": {}, "Endpoints": {"docker": endpoint}})
        )
        (tmp_path / "config.json").write_text('{"currentContext": "mine"}')
        # The context must be found first, or the client would go on to the machine's own engine.
        program = (
            "import os, docker; from envopt.sandbox.docker import engine; "
            f"assert '{server.port}' in docker.ContextAPI.kwargs_from_context()['base_url']; "
            "engine.connect(); os.getuid = lambda: 1234; print(engine.container_user())"
        )
        monkeypatch.delenv("DOCKER_HOST")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        assert int(await asyncio.to_thread(subprocess.check_output, [sys.executable, "-c", program])) == user
