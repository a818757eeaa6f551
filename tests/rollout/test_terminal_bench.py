"""Tasks in Terminal-Bench's style: the image and the tests install packages, and the work lies under /usr."""

import asyncio
import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from envopt import api
from envopt.core.errors import BadInput, EnvoptError
from envopt.sandbox.base import SandboxSettings
from envopt.sandbox.docker.engine import connect
from envopt.sandbox.docker.images import obtain_image
from envopt.tasks.files import read_tasks
from envopt.workspace.layer import LayerConfig, write_config
from tests import images
from tests.model_server import Reply, in_turn
from tests.real_clis import AGENTS, PRICES, use_clis
from tests.repositories import PAID, running, write
from tests.traverse.scripts import move

pytestmark = pytest.mark.isolation

REWARD = "echo $((! $?)) > /logs/verifier/reward.txt"
SOLVE = "greeter > /usr/share/answer"
DOCKERFILE = """\
FROM {base}
COPY packages /srv/packages
RUN apt-get update && apt-get install -y greeter && rm /usr/bin/python3
WORKDIR /usr/src/app
"""
INSTALLING = """\
echo "deb [trusted=yes] http://{host} ./" > /etc/apt/sources.list
apt-get update && apt-get install -y checker && checker && grep greeter /usr/share/answer
"""
FETCH = "python3 -c 'import urllib.request as r; r.urlopen(\"http://{host}/Packages\")'"


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def packages(tmp_path):
    """Not at 127.0.0.1, which in a sandbox is its own."""
    folder = write(tmp_path / "served", {"Packages": ""})
    with ThreadingHTTPServer(("127.0.0.2", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        server.folder, server.host = folder, f"127.0.0.2:{server.server_port}"
        yield server
        server.shutdown()


@pytest.fixture
def evaluate(server, tmp_path):
    def run(tasks, command, **options):
        server.script = running(command) if isinstance(command, str) else command
        (tmp_path / "empty").mkdir(exist_ok=True)
        return api.evaluate(tmp_path / "empty", tasks, out=tmp_path / "run", **PAID | options).rollouts

    return run


@pytest.fixture
def traverse(server, tmp_path):
    def run(tasks, script, **options):
        server.script = script
        paid = {"agent": PAID["target"], "price": PAID["price"], "budget": 5}
        return api.traverse(f"terminal:{tasks}", out=tmp_path / "run", **paid | options).episodes

    return run


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return asyncio.run(images.with_apt(tmp_path_factory.mktemp("base")))


@pytest.fixture
def published(base, packages, tmp_path):
    images.debian_repository(packages.folder, ["checker"])
    images.debian_repository(tmp_path / "task/environment/packages", ["greeter"])
    return task(tmp_path / "task", INSTALLING.format(host=packages.host), SOLVE, DOCKERFILE.format(base=base))


def task(folder, test, solution, dockerfile=None, config=""):
    files = {
        "task.toml": config,
        "instruction.md": "Do it.",
        "tests/test.sh": f"{test.strip()}; {REWARD}",
        "solution/solve.sh": solution,
        "environment/Dockerfile": dockerfile,
    }
    return write(folder, {name: text for name, text in files.items() if text is not None})


def typed(line):
    keys = {"id": "terminal_send", "keys": [{"text": line}, {"key": "Enter"}]}
    return move(keys, {"id": "terminal_read", "wait_ms": 100})


@pytest.mark.docker
def test_evaluate_runs_a_task_in_its_image_and_only_its_tests_reach_the_host(
    published, packages, evaluate, server
):
    install = INSTALLING.format(host=packages.host).replace("sources.list", "own.list")
    install = install.replace("apt-get", "apt-get -o Dir::Etc::SourceList=own.list -o Acquire::Retries=0")
    command = f"id -u; pwd; ls /tests /solution; {SOLVE}; {install}"
    [rollout] = evaluate(published, command, verifier_host=[packages.host])
    [seen] = server.requests[-1].outputs
    assert (rollout.status, rollout.passed) == ("done", True)
    assert seen.startswith("0\n/usr/src/app\n") and seen.count("No such file") == 2
    assert "Unable to locate package checker" in seen


@pytest.mark.docker
def test_traverse_runs_it_too(published, packages, traverse):
    def script(talk):
        done = any("DONE" in output for output in talk.outputs)
        if "terminal: the game has ended" in "".join(talk.outputs):
            return "Done."
        return move("finish") if done else typed(f"{SOLVE}; echo DO''NE")

    [episode] = traverse(published, script, verifier_host=[packages.host])
    assert episode.solved and "Setting up checker" in episode.details["test_output"]


@pytest.mark.docker
def test_the_users_of_the_image_and_the_tests_are_obeyed_and_no_reward_is_forged(
    base, evaluate, server, tmp_path
):
    dockerfile = f"FROM {base}\nENV WORD=own\nCOPY --chown=1234 notes /home/notes\nUSER 1234\nWORKDIR /home\n"
    test = "test $(id -u) = 0 || exit; sleep 0.2; grep solved notes"
    folder = task(tmp_path / "task", test, "echo solved > notes", dockerfile, '[verifier]\nuser = "root"')
    write(
        tmp_path, {"task/environment/notes": "the task's\n", "empty/notes": "mine\n", "empty/more": "more\n"}
    )
    forge = "(while sleep 0.02; do test -e /tests && echo solved >> notes; done &>/dev/null &)"
    [rollout] = evaluate(folder, f"echo $(id -u) $WORD $(cat notes more); {forge}", sandbox="docker")
    assert (rollout.passed, server.requests[-1].outputs) == (False, ["1234 own the task's more"])


@pytest.mark.docker
def test_a_named_image_is_used_under_a_layer_and_a_server_that_is_needed_runs_on(evaluate, server, tmp_path):
    config = f'[environment]\ndocker_image = "{os.environ["ENVOPT_TEST_DOCKER_IMAGE"]}"\nworkdir = "/usr/w"'
    serve = "sleep 600 &>/dev/null & echo $! > pid"
    folder = task(tmp_path / "task", "cat given && grep sleep /proc/$(cat pid)/cmdline", serve, config=config)
    write(folder, {"environment/given": ""})
    write_config(
        tmp_path / "layer", LayerConfig(build=["ls > .envopt/index"], brief="echo see $(cat .envopt/index)")
    )
    assert evaluate(folder, serve, layer=tmp_path / "layer")[0].passed
    assert "see given" in server.requests[0].prompt


@pytest.mark.docker
async def test_an_image_is_built_once_for_its_content(tmp_path):
    async def image(folder):
        source = read_tasks(folder, SandboxSettings())[0].harbor.image
        return connect().inspect_image(await obtain_image(source))["Id"]

    # The engine refuses this name without asking any registry.
    named = '[environment]\ndocker_image = "NOT-A-NAME"'
    dockerfile = f"FROM {os.environ['ENVOPT_TEST_DOCKER_IMAGE']}\nCOPY a /usr/a\n"
    folder = write(task(tmp_path / "task", "true", None, dockerfile, named), {"environment/a": "1"})
    first = await image(folder)
    moved = read_tasks(shutil.copytree(folder, tmp_path / "copy"))[0].harbor.image
    shutil.rmtree(tmp_path / "copy")
    assert connect().inspect_image(await obtain_image(moved))["Id"] == first
    assert await image(write(folder, {"environment/a": "2"})) != first
    with pytest.raises(BadInput, match="NOT-A-NAME could not be pulled"):
        await image(task(tmp_path / "absent", "true", None, config=named))
    with pytest.raises(BadInput, match=r"could not be built.*no such tool"):
        await image(write(folder, {"environment/Dockerfile": dockerfile + "RUN echo no such tool; false"}))


@pytest.mark.docker
@pytest.mark.clis
def test_the_host_s_cli_works_in_a_task_s_image(base, evaluate, server, monkeypatch, tmp_path):
    use_clis(monkeypatch)
    folder = task(
        tmp_path / "task", "ls /usr/done", None, f"FROM {base}\nRUN rm /usr/bin/python3\nWORKDIR /usr/w"
    )
    script = in_turn(Reply(command="touch /usr/done"), "Done.")
    assert evaluate(folder, script, target=AGENTS["claude-code"], price=PRICES, budget=50)[0].passed


@pytest.fixture(params=["evaluate", "traverse"])
def refusal(request, server):
    def run(tasks, **options):
        with pytest.raises(BadInput) as raised:
            request.getfixturevalue(request.param)(tasks, in_turn("Done."), **options)
        assert not server.requests
        return str(raised.value)

    return run


@pytest.mark.parametrize(
    ("test", "solution", "cause"),
    [
        ("true", "true", "doing nothing passes"),
        (
            "ls done",
            "echo no compiler; exit 3",
            "solve.sh ended with exit code 3: no compiler; then reward 0",
        ),
        (f"{FETCH} && ls done", "touch done", "refused {host}, which --verifier-host would allow"),
        (f"{FETCH} && ls done", None, "no solution shows that its tests work here"),
    ],
    ids=["passes untouched", "broken solution", "host not allowed", "no solution"],
)
def test_tests_that_cannot_tell_work_from_none_are_refused(
    refusal, packages, tmp_path, test, solution, cause
):
    folder = task(tmp_path / "task", test.format(host=packages.host), solution)
    assert cause.format(host=packages.host) in refusal(folder)


@pytest.mark.parametrize(
    ("test", "dockerfile", "reason"),
    [
        ("true", "RUN apt-get update && apt-get -y install gcc", "apt-get -y install"),
        ("uvx pytest /tests", "", "uvx"),
        ("true", "WORKDIR /usr/src", "WORKDIR /usr/src"),
        ("true", "COPY Dockerfile /etc/a", "COPY to /etc/a"),
    ],
)
def test_without_an_engine_nothing_is_spent(refusal, monkeypatch, tmp_path, test, dockerfile, reason):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    folder = task(tmp_path / "task", test, "true", f"FROM debian\n{dockerfile}\n")
    assert f"has `{reason}`, so it runs in its own image, which needs a container engine" in refusal(folder)
    assert api.check_tasks(folder).tasks[0].has_own_image and not (tmp_path / "run").exists()


def test_without_an_image_too_only_the_tests_reach_the_host(packages, evaluate, server, tmp_path):
    """The workspace is empty, and the task brings no file."""
    fetch = FETCH.format(host=packages.host)
    folder = task(tmp_path / "task", f"{fetch} && ls done", "touch done")
    assert evaluate(folder, f"touch done; {fetch}", verifier_host=[packages.host])[0].passed
    assert "URLError" in server.requests[-1].outputs[0]


def test_a_host_that_goes_down_is_an_error_and_not_a_zero(packages, evaluate, tmp_path):
    def script(talk):
        packages.shutdown()
        packages.server_close()
        return running("touch done")(talk)

    folder = task(tmp_path / "task", f"{FETCH.format(host=packages.host)} && ls done", "touch done")
    with pytest.raises(EnvoptError, match=f"could not reach {packages.host}") as raised:
        evaluate(folder, script, verifier_host=[packages.host])
    assert not isinstance(raised.value, BadInput)
