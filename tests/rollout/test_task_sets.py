"""Rows of SWE-bench and SWE-smith as they come, confirmed checks, and arms that are fair to each other."""

import json
import lzma
import site
import subprocess
import sys

import pytest

from envopt import api
from envopt.core.errors import BadInput
from envopt.tasks.files import read_tasks
from envopt.workspace.layer import LayerConfig, write_config
from tests import commands
from tests.model_server import ModelServer
from tests.repositories import BAD, FIX, GOOD, PAID, PATCH, PRICES, SHOP, TEST, commit, running, write

pytestmark = pytest.mark.isolation

NEW_TEST = "--- /dev/null\n+++ b/tests/test_hidden.py\n@@ -0,0 +1,5 @@\n" + "".join(
    f"+{line}\n" for line in TEST.splitlines()
)
ROW = {
    "instance_id": "shop-1",
    "problem_statement": "The discount is wrong.",
    "FAIL_TO_PASS": ["tests/test_hidden.py::test_discount"],
    "PASS_TO_PASS": ["tests/test_words.py::test_label"],
}
SMITH = ROW | {"repo": "swesmith/shop", "patch": PATCH}
BENCH = ROW | {"patch": PATCH.replace(f"-{GOOD}+{BAD}", f"-{BAD}+{GOOD}"), "test_patch": NEW_TEST}


@pytest.fixture
def shop(tmp_path):
    return write(tmp_path / "shop", SHOP | {"tests/test_hidden.py": TEST})


@pytest.fixture
def tasks(tmp_path):
    return lambda *rows: write(tmp_path, {"t.jsonl": "\n".join(map(json.dumps, rows))}) / "t.jsonl"


@pytest.fixture
def server(monkeypatch):
    with ModelServer(running("true")) as server:
        server.install(monkeypatch)
        yield server


def test_a_smith_row_has_its_bug_and_fails_until_that_is_fixed(shop, tasks, server, tmp_path):
    file = tasks(SMITH)
    assert read_tasks(file)[0].evidence == ("shop/prices.py",)
    server.script = running(FIX)
    # The run itself confirms that doing nothing fails.
    assert api.evaluate(shop, file, out=tmp_path / "fixed", **PAID).pass_rate == 1


@pytest.mark.parametrize(
    "command",
    [
        f"{FIX}; echo 'label = str' > shop/labels.py",
        "echo 'import pytest; discounted = lambda *_: pytest.skip()' > shop/prices.py",
    ],
)
def test_every_named_test_must_run_and_pass(shop, tasks, server, tmp_path, command):
    server.script = running(command)
    assert api.evaluate(shop, tasks(SMITH), out=tmp_path / "run", **PAID).pass_rate == 0


def test_a_bench_row_starts_at_its_commit_with_its_fix_and_tests_hidden(tasks, server, tmp_path):
    shop = tmp_path / "shop"
    base = commit(shop, "Start", SHOP | {"shop/prices.py": PRICES.replace(GOOD, BAD)})
    commit(shop, "Fix", {"shop/prices.py": PRICES, "tests/test_hidden.py": TEST})
    row = BENCH | {"base_commit": base} | {key: json.dumps(ROW[key]) for key in ROW if key.isupper()}
    server.script = running(f"cat shop/prices.py; ls -a . tests; {FIX}; echo mine > tests/test_hidden.py")
    assert api.evaluate(shop, tasks(row), out=tmp_path / "run", **PAID).pass_rate == 1
    seen = server.requests[-1].text
    assert "100 + percent" in seen and "100 - percent)" not in seen and ".check" not in seen


def test_tests_may_be_named_as_unittest_prints_them(shop, tasks):
    case = "import unittest\nfrom shop.prices import *\nclass A(unittest.TestCase):\n def test_a(self):\n"
    write(shop, {"tests/test_a.py": f"{case}  assert discounted(200, 10) == 180\n"})
    row = SMITH | {"FAIL_TO_PASS": ["test_a (tests.test_a.A)"], "PASS_TO_PASS": []}
    assert api.confirm_tasks(tasks(row), shop).faults == ()


def test_the_published_rows_are_read_with_their_bugs(shared_data, tmp_path):
    (tmp_path / "t.jsonl").write_bytes(
        lzma.decompress((shared_data / "tenacity-smith.jsonl.xz").read_bytes())
    )
    found = read_tasks(tmp_path / "t.jsonl")
    assert len(found) == 102
    assert all(task.patch and task.check and task.solution and task.evidence for task in found)


FAULTY = [
    {"id": "sound", "prompt": "a", "check": "test -f a", "solution": "touch a"},
    {"id": "idle", "prompt": "b", "check": "true", "solution": "touch a"},
    {"id": "hopeless", "prompt": "c", "check": "test -f b", "solution": "touch a"},
    {"id": "stale", "prompt": "d", "check": "false", "patch": PATCH.replace("amount", "sum")},
]


def test_check_run_names_the_faulty_tasks_and_keeps_the_others(shop, tasks, tmp_path):
    done = commands.run("tasks", "check", tasks(*FAULTY), shop, "--run", "--keep", tmp_path / "kept.jsonl")
    assert done.returncode == 1 and "sound:" not in done.stdout
    for line in ("idle: doing nothing passes", "hopeless: its solution does not pass", "stale: the patch"):
        assert line in done.stdout
    assert [task.id for task in read_tasks(tmp_path / "kept.jsonl")] == ["sound"]


def test_a_faulty_check_stops_a_run_before_any_call(shop, tasks, server, tmp_path):
    with pytest.raises(BadInput, match=r"(?s)2 tasks.*idle: doing nothing passes.*hopeless: its solution"):
        api.evaluate(shop, tasks(*FAULTY[:3]), out=tmp_path / "run", **PAID)
    assert not server.requests and not (tmp_path / "run").exists()


def test_a_task_with_no_solution_that_passes_untouched_is_named_and_run(shop, tasks, server, tmp_path):
    events = []
    file = tasks({"id": "tidy", "prompt": "Tidy up.", "check": "true"})
    assert api.evaluate(shop, file, out=tmp_path / "run", progress=events.append, **PAID).pass_rate == 1
    assert sum("tidy: doing nothing passes" in event.data.get("text", "") for event in events) == 1


@pytest.mark.parametrize("folder", ["src", "packages/core"])
def test_the_usual_test_command_imports_the_workspace_under_an_editable_install(
    tasks, server, tmp_path, folder
):
    moved = {path.replace("shop/", f"{folder}/shop/"): text for path, text in SHOP.items()}
    shop = write(tmp_path / "shop", moved | {"tests/test_hidden.py": TEST, ".gitignore": ".venv\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", shop / ".venv"], check=True)
    [packages] = shop.glob(".venv/lib/*/site-packages")
    (packages / "shop.pth").write_text(f"{shop / folder}\n")
    (packages / "libraries.pth").write_text(f"import site; site.addsitedir({site.getsitepackages()[0]!r})\n")
    task = {"prompt": "a", "patch": PATCH.replace("shop/", f"{folder}/shop/"), "check": "python3 -m pytest"}
    server.script = running(f"python3 -m pytest -q | tail -1; cd {folder}; {FIX}")
    result = api.evaluate(shop, tasks(task), tool=[shop / ".venv"], out=tmp_path / "run", **PAID)
    assert "1 failed, 2 passed" in server.requests[-1].text and result.pass_rate == 1


def test_git_works_in_each_arm_on_a_history_that_gives_nothing_away(shop, tasks, server, tmp_path):
    commit(
        shop, "The secret past", {'odd "name"\n.txt': "", ".gitattributes": "* text\n", "dos.txt": "a\r\n"}
    )
    write_config(tmp_path / "layer", LayerConfig())
    write(tmp_path / "layer", {"NOTES.md": "A note.\n"})
    probe = "git cat-file --batch-all-objects --batch | grep -ac -e '100 - percent' -e secret"
    server.script = running(
        f"git status -s; git log --all --format=%s; {probe}; {FIX}; python3 -c 'import shop'; "
        "git status -s; git diff | grep -c '^[-+] '; git commit -qam Fix && echo committed"
    )
    task = {"prompt": "a", "patch": PATCH, "check": "grep '100 - percent' shop/prices.py"}
    options = {"layer": tmp_path / "layer", "control": True, "out": tmp_path / "run"}
    assert api.evaluate(shop, tasks(task), **options, **PAID).pass_rate == 1
    outputs = [talk.outputs[-1].strip() for talk in server.requests if talk.outputs]
    assert outputs == ["Start\n0\n M shop/prices.py\n2\ncommitted"] * 3
