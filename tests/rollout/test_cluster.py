import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.network import LOOPBACK_ONLY
from envopt import api
from envopt.core.errors import BadInput
from tests.depot import make_depot


@pytest.mark.isolation
@pytest.mark.long
@pytest.mark.timeout(900)
def test_the_cluster_cases_in_a_network_with_only_loopback(tmp_path):
    cases = Path(__file__).with_name("cluster_cases.py")
    pytest_there = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/cases"]
    done = subprocess.run([*LOOPBACK_ONLY, *pytest_there, cases], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_external_is_refused_before_a_run_is_made(tmp_path):
    with pytest.raises(BadInput, match="`external` cannot be the target on a cluster"):
        api.evaluate(*make_depot(tmp_path), target="external", cluster="127.0.0.1:1", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_without_dask_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert importlib.util.find_spec("distributed") is None
    with pytest.raises(BadInput, match="its extra `cluster`"):
        api.evaluate(*make_depot(tmp_path), cluster="127.0.0.1:1", out=tmp_path / "run")
