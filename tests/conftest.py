import functools
import gc
import os
import shutil
import signal
import subprocess

import pytest

from benchmarks import data
from tests.model_server import ModelServer

KEPT_VARIABLES = ("PATH", "LANG", "TMPDIR", "CI", "PYTEST_", "ENVOPT_TEST_", "OPENBLAS_", "TIKTOKEN_")

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin in each process that loads numpy.


@functools.cache
def has_bubblewrap():
    command = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
    return bool(shutil.which("bwrap")) and subprocess.run(command, capture_output=True).returncode == 0


NEEDS = {
    "isolation": has_bubblewrap,
    "docker": lambda: "ENVOPT_TEST_DOCKER_HOST" in os.environ,
    "clis": lambda: "ENVOPT_TEST_CLIS" in os.environ and has_bubblewrap(),
    "browser": lambda: shutil.which("chromium"),
    "ocr": lambda: shutil.which("tesseract"),
}


def pytest_sessionstart():
    """As in the command line: the cycle collector would go over all that is imported, again and again."""
    gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    gc.freeze()
    items.sort(key=lambda item: not item.get_closest_marker("long"))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call():
    """envopt keeps a reading process only as long as the variables stay the same."""
    os.environ.pop("PYTEST_CURRENT_TEST", None)


def pytest_runtest_setup(item):
    for marker, available in NEEDS.items():
        if item.get_closest_marker(marker) and not available():
            pytest.skip(f"needs {marker}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skipped test is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    """No test sees the developer's keys, proxies or home, so none can reach a real model."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if not name.startswith(KEPT_VARIABLES):
                patch.delenv(name)
        home = tmp_path_factory.mktemp("home")
        patch.setenv("HOME", str(home))
        patch.setenv(
            "DOCKER_HOST", os.environ.get("ENVOPT_TEST_DOCKER_HOST", f"unix://{home}/no-engine.sock")
        )
        yield


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A background job ignores Ctrl-C, and would pass that on to the commands under test."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as server:
        server.install(monkeypatch)
        yield server


@pytest.fixture
def quick_retries(monkeypatch):
    """For a test of an outage, which would otherwise wait for seconds between attempts."""
    monkeypatch.setattr("envopt.gateway.retries.FIRST_DELAY_SECONDS", 0.001)


@pytest.fixture(scope="session")
def shared_data():
    if not data.DEFAULT.is_dir():
        pytest.skip("needs the outside data")
    return data.DEFAULT


@pytest.fixture(scope="session")
def newsroom(shared_data):
    return data.unpack(shared_data, "newsroom")


@pytest.fixture(scope="session")
def office(shared_data):
    return data.unpack(shared_data, "office")
