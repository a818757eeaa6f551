import os
import shlex
from contextlib import AsyncExitStack

import pytest

from envopt.core.errors import BadInput
from envopt.core.examples import examples_folder
from envopt.traverse.choices import choose_environment
from envopt.traverse.contract import InvalidAction, Setting
from tests.model_server import Reply, in_turn
from tests.traverse.scripts import move

pytestmark = pytest.mark.isolation

BUNDLED = sorted(path.name for path in (examples_folder() / "terminal").iterdir())
REWARD = "/logs/verifier/reward.txt"
HAS_ANSWER = f"test -f answer && echo 1 > {REWARD}"


def task(folder, dockerfile="FROM debian\nWORKDIR /app\n", test=HAS_ANSWER, config="", **context):
    files = {"task.toml": config, "instruction.md": "Do it.", "tests/test.sh": test}
    files |= {f"environment/{name}": text for name, text in {"Dockerfile": dockerfile, **context}.items()}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return f"terminal:{folder}"


def typing(line, terminal="t1"):
    return {"id": "terminal_send", "terminal_id": terminal, "keys": [{"text": line}, {"key": "Enter"}]}


@pytest.fixture
async def start(tmp_path):
    async def start(spec):
        choice = choose_environment(spec)
        scratch = tmp_path / f"scratch{len(os.listdir(tmp_path))}"
        scratch.mkdir()
        machine = choice.kind(Setting(choice.parsed_options(), choice.games[0], 0, scratch))
        stack.push_async_callback(machine.stop)
        await machine.start()
        return machine

    async with AsyncExitStack() as stack:
        yield start


async def until(machine, text, terminal="t1"):
    for _ in range(600):
        read = await machine.move({"id": "terminal_read", "terminal_id": terminal, "wait_ms": 50})
        if text in read.files["screen.txt"]:
            return read.files["screen.txt"]
    raise AssertionError(read.files["screen.txt"])


async def run(machine, line, terminal="t1"):
    await machine.move(typing(f"clear 2>/dev/null; {line}; echo END''ED", terminal))
    screen = await until(machine, "ENDED", terminal)
    await machine.move(typing(r"printf '\033cREAD''Y\n'", terminal))
    await until(machine, "READY", terminal)
    return screen


async def graded(machine):
    assert (await machine.move({"id": "finish"})).terminal
    await machine.grade()
    return machine.score()


@pytest.mark.parametrize("name", BUNDLED)
async def test_a_bundled_task_fails_untouched_and_passes_with_its_solution(start, name):
    assert (await graded(await start(f"terminal:{name}"))).details["rewards"] == {"reward": 0}
    machine = await start(f"terminal:{name}")
    solution = (examples_folder() / "terminal" / name / "solution/solve.sh").read_text()
    await run(machine, f"bash -c {shlex.quote(solution)}")
    assert (await graded(machine)).solved


async def test_terminals_keep_state_take_keys_and_have_history(start, tmp_path):
    machine = await start(task(tmp_path / "task"))
    await run(machine, "cd /tmp; WORD=kept")
    await machine.move(typing("sh -c 'echo SLEE''PING; exec sleep 600'"))
    await until(machine, "SLEEPING")
    await machine.move({"id": "terminal_send", "keys": [{"key": "C-c"}]})
    await until(machine, "^C")
    assert "kept /tmp" in await run(machine, "echo $WORD $PWD")
    assert (await machine.move({"id": "terminal_new"})).files == {"terminal.txt": "terminal_id: t2\n"}
    await machine.move(typing("seq 1000 1099; exit", "t2"))
    assert "1000\n" not in await until(machine, "the shell has exited", "t2")
    history = await machine.move({"id": "terminal_read", "terminal_id": "t2", "view": "history"})
    assert "1000\n1001\n" in history.files["history.txt"]
    with pytest.raises(InvalidAction, match="has exited"):
        await machine.move(typing("ls", "t2"))


async def test_bad_actions_are_refused_and_type_nothing(start, tmp_path):
    machine = await start(task(tmp_path / "task"))
    await run(machine, r"printf '\0\377' > small; truncate -s 17M big; mkfifo pipe")
    assert (await machine.move({"id": "get_file", "path": "/app/small"})).files == {"small": b"\0\xff"}
    for action, complaint in [
        ({"id": "dance"}, "terminal_send"),
        ({}, "must be one of terminal_send"),
        (typing("ls", "t9"), "no terminal 't9'"),
        ({"id": "terminal_send", "keys": [{"text": "oops"}, {"key": "Hyper"}]}, "not a key"),
        ({"id": "terminal_read", "wait_ms": 2001}, "wait_ms"),
        ({"id": "get_file", "path": "small"}, "absolute"),
        ({"id": "get_file", "path": "/app/big"}, "more than"),
        ({"id": "get_file", "path": "/app/pipe"}, "not a readable file"),
        ({"id": "get_file", "path": "/tests/test.sh"}, "not a readable file"),
    ]:
        with pytest.raises(InvalidAction, match=complaint):
            await machine.move(action)
    assert "oops" not in await until(machine, "$")


async def test_a_reward_that_the_agent_writes_does_not_count(start, tmp_path):
    machine = await start(task(tmp_path / "task", test="sleep 0.3"))
    await run(
        machine, f"echo 1 > {REWARD}; (setsid sh -c 'while :; do echo 1 > {REWARD}; sleep 0.05; done' &)"
    )
    score = await graded(machine)
    assert (score.solved, score.value) == (False, 0)
    assert "neither" in score.details["no_reward"]


@pytest.mark.parametrize(
    ("config", "options", "seen"),
    [("", "", 0.25), ("", ",keep_running", 0.75), ('[verifier]\nenvironment_mode = "separate"', "", 0)],
)
async def test_what_the_tests_see_beside_the_workdir(start, tmp_path, config, options, seen):
    test = f"""
    test -f answer || exit
    reward=0; test -f /tmp/pid && reward=25
    grep -q sleep /proc/$(cat /tmp/pid)/cmdline && reward=75
    echo 0.$reward > {REWARD}"""
    machine = await start(task(tmp_path / "task", test=test, config=config) + options)
    await run(machine, "touch answer; sleep 600 & echo $! > /tmp/pid")
    assert (await graded(machine)).details["rewards"] == {"reward": seen}


@pytest.mark.parametrize(
    ("solution", "solved"), [("sleep 600 & echo $! > pid", True), ("touch answer", False)]
)
async def test_processes_run_on_only_if_the_solution_needs_its_own_to(start, tmp_path, solution, solved):
    test = f"(test -f answer || grep sleep /proc/$(cat pid)/cmdline) && echo 1 > {REWARD}"
    spec = task(tmp_path / "task", test=test)
    (tmp_path / "task/solution").mkdir()
    (tmp_path / "task/solution/solve.sh").write_text(solution)
    machine = await start(spec)
    assert "No such file" in await run(machine, "ls /solution; sleep 600 & echo $! > pid")
    assert (await graded(machine)).solved is solved


async def test_a_simple_dockerfile_is_followed_without_an_engine(start, tmp_path):
    dockerfile = "FROM debian\nENV WORD=hello\nWORKDIR /srv/work\nCOPY a /data/\nRUN cat /data/a > copy\n"
    machine = await start(task(tmp_path / "task", dockerfile, a="world\n"))
    assert "hello world /srv/work" in await run(machine, "echo $WORD $(cat copy) $PWD")
    with pytest.raises(BadInput, match=r"`no-such-installer` failed.*images"):
        await start(task(tmp_path / "root", "FROM debian\nRUN no-such-installer\n"))


@pytest.mark.docker
async def test_a_task_runs_in_its_own_image(start, tmp_path):
    base = os.environ["ENVOPT_TEST_DOCKER_IMAGE"]
    dockerfile = f"FROM {base}\nWORKDIR /work\nCOPY a /usr/share/a\nCOPY a b\n"
    machine = await start(task(tmp_path / "task", dockerfile, a="built\n") + ",images")
    assert "built built" in await run(machine, "touch answer; echo $(cat /usr/share/a b)")
    assert (await graded(machine)).solved


def test_the_agent_sends_files_and_is_graded_without_finish(play, server, tmp_path):
    def send(source, target="/app/answer"):
        return move({"id": "send_path", "path_local": source, "path_sandbox": target})

    spec = task(tmp_path / "task", test=f"cat answer more/deep/digit > {REWARD}")
    write = Reply(
        command="printf 0. > mine; mkdir -p dir/deep; echo 5 > dir/deep/digit; ln -s mine link; ls /app"
    )
    refused = [send("/etc/passwd"), send("../x"), send("link"), send("missing"), send("mine", "/usr/x")]
    [episode] = play(
        in_turn(write, *refused, send("mine"), send("dir/", "/app/more"), "Done."), spec
    ).episodes
    outputs = server.requests[-1].outputs
    assert "No such file" in outputs[0]
    assert [output.startswith("refused") for output in outputs[1:]] == [True] * 5 + [False] * 2
    assert (episode.ending, episode.actions, episode.score, episode.solved) == ("stuck", 2, 0.5, False)


def test_the_task_s_own_time_limit_applies(play, tmp_path):
    spec = task(tmp_path / "task", test=f"echo 0.5 > {REWARD}", config="[agent]\ntimeout_sec = 0.5")
    [episode] = play(in_turn(Reply(command="sleep 600")), spec).episodes
    assert (episode.status, episode.ending, episode.score) == ("limit", "time", 0.5)


def test_a_task_that_cannot_be_set_up_does_not_stop_the_others(play, tmp_path):
    broken = task(tmp_path / "tasks/broken", "FROM debian\nRUN false\n")
    task(tmp_path / "tasks/sound")
    script = in_turn(move("finish"), "Done.")
    result = play(script, f"terminal:{tmp_path}/tasks")
    assert [(e.game, e.ending) for e in result.episodes] == [("broken", "unplayable"), ("sound", "terminal")]
    with pytest.raises(BadInput, match="`false` failed"):
        play(script, broken, out=tmp_path / "second")
