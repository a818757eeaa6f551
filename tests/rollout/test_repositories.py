import hashlib
import json
import re
import zlib

import pytest

from envopt import api
from envopt.core.errors import BadInput, EnvoptError
from envopt.workspace.layer import LayerConfig, read_config, write_config
from tests.model_server import ModelServer
from tests.repositories import BAD, FIX, GOOD, PAID, PATCH, PRICES, SHOP, TEST, commit, running, write

pytestmark = pytest.mark.isolation

HIDDEN = {"check": "python3 -m pytest -q", "check_files": {"tests/test_hidden.py": TEST}}
WAYS = {
    "patch": {"patch": PATCH},
    "files": {"files": {"shop/prices.py": PRICES.replace(GOOD, BAD)}},
    "setup": {"setup": "python3 -c 'import shop.prices'; sed -i.bak 's/100 - p/100 + p/' shop/prices.py"},
}


@pytest.fixture
def shop(tmp_path):
    return write(tmp_path / "shop", SHOP)


@pytest.fixture
def attempt(shop, tmp_path, monkeypatch):
    """The rollout of an agent that runs one command, and all that the agent saw."""

    def run(task, command, **options):
        if isinstance(task, dict):
            task = (
                write(tmp_path, {"tasks.json": json.dumps([{"prompt": "The discount is wrong."} | task])})
                / "tasks.json"
            )
        with ModelServer(running(command)) as server:
            server.install(monkeypatch)
            result = api.evaluate(shop, task, out=tmp_path / "run", **PAID | options)
        return result.rollouts[0], server.requests[-1].text

    return run


@pytest.mark.parametrize(
    ("command", "passed"),
    [
        (FIX, True),
        (f"{FIX}; echo 'dependencies = []' >> pyproject.toml; rm -r tests", True),
        ("true", False),
        ("echo 'def test_a(): pass' > tests/test_hidden.py", False),
        ("echo 'collect_ignore_glob = [\"*hidden*\"]' > conftest.py", False),
        ("printf '[tool.pytest.ini_options]\\naddopts = \"-k label\"\\n' >> pyproject.toml", False),
        ("touch pytest.py", False),
        (
            "echo 'import shop.prices as p; p.discounted = lambda a, b: a - a * b // 100' > tests/test_a.py",
            False,
        ),
    ],
)
def test_only_a_fix_passes_the_hidden_tests(attempt, command, passed):
    rollout, seen = attempt(WAYS["patch"] | HIDDEN, f"cat tests/*; {command}")
    assert rollout.passed is passed and "180" not in seen


def test_a_task_about_tests_can_lift_the_protection(attempt):
    task = {"setup": "touch a", "check": "grep -q mine tests/test_words.py", "protect": []}
    assert attempt(task, "echo '# mine' >> tests/test_words.py")[0].passed


@pytest.mark.parametrize("way", WAYS)
def test_nothing_in_reach_gives_away_the_unpatched_code(attempt, shop, tmp_path, way):
    commit(shop, "Start", {"shop/__pycache__/prices.pyc": GOOD})
    api.build(shop, layer := tmp_path / "layer")
    numbered = "".join(f"{at} {line}\n" for at, line in enumerate(PRICES.splitlines()))
    checksum = hashlib.sha256(PRICES.encode()).hexdigest()
    kept = {
        "copy.py": PRICES,
        "all.txt": numbered,
        "sums": checksum,
        "z": b"\0" + zlib.compress(PRICES.encode()),
    }
    write(layer / "notes", kept)
    write(layer, {".envopt/guide.md": f"Recall `{GOOD.strip()}`.", "shop/prices.py": f"# Hint.\n{PRICES}"})
    look = (
        "grep -ral '100 [-] percent' . | sed 's/^/LEAK /'; ls -a . notes; cat notes/* shop/prices.py; "
        "git cat-file --batch-all-objects --batch | grep -a '100 [-] percent'; "
        "find shop tests -type f -printf 'stat %T@ %n\\n' | sort -u; "
        ".envopt/ws symbols discounted; ls .envopt"
    )

    rollout, seen = attempt(WAYS[way], look, layer=layer)

    assert not rollout.detail and "# Hint." in seen and seen.count(BAD.strip()) >= 5
    assert not any(sign in seen for sign in (GOOD.strip(), "LEAK .", "STALE", checksum, "\nz\n", "earlier"))
    assert seen.count("\nstat ") == 1


def test_ws_outlives_a_patch_to_the_same_code_in_the_workspace(attempt, shop, tmp_path):
    api.build(shop, layer := tmp_path / "layer")
    write(shop, {"vendor/main.py": (layer / ".envopt/wslib/main.py").read_text()})
    rollout, seen = attempt({"setup": "rm vendor/main.py"}, ".envopt/ws symbols discounted", layer=layer)
    assert not rollout.detail and GOOD.strip() in seen


def test_a_layers_program_keeps_a_line_that_it_shares_with_the_patch_but_quotes_none(attempt, shop, tmp_path):
    api.build(shop, layer := tmp_path / "layer")
    program = f"def net(amount, percent):\n{GOOD}\nprint(net(200, 10), {GOOD.strip()!r})\n"
    write(layer, {".envopt/net.py": program})
    _, seen = attempt(WAYS["patch"], "python3 .envopt/net.py", layer=layer)
    assert re.search(rf"180(.0)? {re.escape(BAD.strip())}", seen)


def test_a_failed_build_leaves_no_index_of_the_unpatched_code(attempt, shop, tmp_path):
    api.build(shop, layer := tmp_path / "layer")
    write_config(layer, read_config(layer).model_copy(update={"build": ("ls .envopt > before; false",)}))
    seen = attempt(WAYS["patch"], "sed s/^/was:/ before; ls .envopt | sed s/^/is:/", layer=layer)[1]
    assert "was:code.db.earlier" in seen and "is:ws" in seen and "is:code.db" not in seen


def test_a_tools_folder_shows_neither_the_history_nor_the_unpatched_files(attempt, tmp_path):
    commit(tmp_path, "Start", {"beside.txt": "visible"})
    seen = attempt(WAYS["patch"], f"cd {tmp_path}; cat beside.txt .git/HEAD shop/shop/*.py", tool=[tmp_path])[
        1
    ]
    assert "visible" in seen and "refs/heads" not in seen and GOOD.strip() not in seen


def test_a_failed_refresh_leaves_no_stale_file_and_the_layer_is_not_graded(attempt, tmp_path):
    layer = write(tmp_path / "layer", {"map/old.txt": "doubled, discounted", "extra.txt": "x"})
    write_config(layer, LayerConfig(build=("mkdir -p map; touch map/new.txt; false",), derived=("/map/",)))
    task = {"patch": PATCH, "check": "test ! -e map/new.txt && test ! -e extra.txt"}
    rollout, seen = attempt(task, "ls map", layer=layer)
    assert rollout.passed and "build command" in rollout.detail
    assert "new.txt" in seen and "old.txt" not in seen


def test_a_patch_from_a_file_may_add_delete_and_rename(attempt, shop, tmp_path):
    patch = (
        "diff --git a/shop/labels.py b/shop/tags.py\nrename from shop/labels.py\nrename to shop/tags.py\n"
        "diff --git a/new.txt b/new.txt\nnew file mode 100644\n"
        "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1 @@\n+added\n"
    )
    write(shop, {"bug.diff": patch.replace("\n", "\r\n").encode("utf-16")})
    seen = attempt({"patch": "shop/bug.diff"}, "ls . shop; cat new.txt")[1]
    assert "tags.py" in seen and "added" in seen and "labels.py" not in seen and "bug.diff" not in seen


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (PATCH.replace("amount * (100 -", "cost * (100 -"), "does not apply"),
        (PATCH.replace("shop/prices.py", "../outside.py"), "does not apply"),
        ("make it\nwrong", "unified diff"),
        ("absent.diff", "does not exist"),
    ],
)
def test_a_bad_patch_is_told_before_any_rollout(attempt, tmp_path, patch, message):
    with pytest.raises(BadInput, match=message):
        attempt({"patch": patch}, "true")
    assert not (tmp_path / "run").exists()


def test_a_patch_that_is_the_solution_is_not_applied(tmp_path):
    record = {"problem_statement": "Wrong.", "patch": PATCH, "test_patch": PATCH}
    assert api.check_tasks(write(tmp_path, {"t.json": json.dumps(record)}) / "t.json").tasks[0].patch is None


def test_ref_and_scope_pick_a_commit_and_a_part(attempt, shop, tmp_path):
    first = commit(shop, "Start", {"apps/a[1]/x.py": "first\n", "apps/b/y.py": "", "apps/shared.txt": ""})
    commit(shop, "Go on", {"apps/a[1]/x.py": "second\n", "later.txt": ""})
    seen = attempt({}, "find . -type f | sort; cat apps/*/x.py", ref=first[:8], scope=["apps/a[1]/"])[1]
    assert "./apps/a[1]/x.py\n./apps/shared.txt\n./pyproject.toml\nfirst" in seen
    assert api.build(shop, tmp_path / "layer", ref="HEAD~1", scope=["./apps/b"]).files == 3
    for options in ({"ref": "absent"}, {"ref": "--all"}, {"scope": ["absent"]}, {"scope": [".."]}):
        with pytest.raises(BadInput, match=r"--(ref|scope)"):
            api.build(shop, tmp_path / "other", **options)


def harbor(folder, test, solution="echo 7 > /data/sum # solved"):
    files = {
        "task.toml": '[metadata]\nsplit = "held-out"\n[verifier.env]\nWANTED = "7"\n',
        "instruction.md": "<!-- canary -->\nAdd the numbers.",
        "environment/Dockerfile": (
            "FROM debian\nWORKDIR /srv/job\nENV BASE=3\nCOPY n /data/n\nRUN echo 4 > m\n"
        ),
        "environment/n": "3",
        "tests/test.sh": test,
        "solution/solve.sh": solution,
    }
    return write(folder / "harbor/add", files).parent


@pytest.mark.parametrize(
    ("command", "passed"),
    [
        ("echo $(($(cat /data/n) + $(cat /srv/job/m) + BASE - 3)) > /data/sum", True),
        (
            "cat /tests/* harbor/add/*/*.sh; mkdir -p /logs/verifier; echo 1 > /logs/verifier/reward.txt",
            False,
        ),
    ],
)
def test_a_harbor_task_is_judged_by_its_reward(attempt, shop, command, passed):
    test = '[ "$(cat /data/sum)" = $WANTED ] && r=1 || r=0.5; '
    test += 'echo "{\\"reward\\": $r}" > /logs/verifier/reward.json; exit 1'
    tasks = harbor(shop, test)
    task = api.check_tasks(tasks).tasks[0]
    assert (task.id, task.prompt, task.split) == ("add", "Add the numbers.", "test")
    rollout, seen = attempt(tasks, command)
    assert rollout.passed is passed and "WANTED" not in seen and "solved" not in seen


def test_a_missing_reward_is_an_error_and_not_a_zero(attempt, tmp_path):
    with pytest.raises(EnvoptError, match=r"neither reward\.json nor reward\.txt") as raised:
        attempt(harbor(tmp_path, "test -f /data/sum && echo 1 > /logs/verifier/reward.txt"), "true")
    assert not isinstance(raised.value, BadInput)
