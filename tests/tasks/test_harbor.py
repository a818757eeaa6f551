import os

import pytest

from envopt.core.errors import BadInput
from envopt.tasks.dockerfile import read_dockerfile, stage
from envopt.tasks.harbor import NoReward, find_harbor_tasks, main_reward, read_harbor_task, read_rewards

CONFIG = """\
version = "1.0"
[metadata]
anything = ["goes"]
[agent]
timeout_sec = 90.0
[verifier]
env = { MODE = "${MODE:-strict}" }
[environment]
cpus = 1
env = { NAME = "café" }
"""
DOCKERFILE = """\
FROM debian:12
# A comment.
ARG HOME_DIR=/srv
ENV A=1 B="two words"
WORKDIR ${HOME_DIR}/app
COPY --chown=me *.txt ./
COPY ["data", "/opt/data"]
RUN echo one \\
    # Between the lines.
    two > out
CMD ["sleep", "infinity"]
"""
FILES = {
    "task.toml": CONFIG,
    "instruction.md": "<!-- a canary string -->\n# CANARY 123\n\n# Title\nFeed the canary.\n",
    "tests/test.sh": "true",
    "environment/Dockerfile": DOCKERFILE,
    "environment/a.txt": "a",
    "environment/data/b.csv": "b",
}


def write(folder, files, encoding="utf-8", newline="\n"):
    for name, text in files.items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding=encoding, newline=newline)
    return folder


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_task_is_read_however_it_was_saved(tmp_path, monkeypatch, encoding, newline):
    monkeypatch.setenv("MODE", "from the host")
    task = read_harbor_task(write(tmp_path / "birds", FILES, encoding, newline))
    assert (task.name, task.instruction, task.workdir) == ("birds", "# Title\nFeed the canary.", "/srv/app")
    assert (task.agent_seconds, task.verifier_seconds, task.separate_verifier) == (90, 600, False)
    assert (task.env, task.verifier_env) == ({"A": "1", "B": "two words", "NAME": "café"}, {"MODE": "strict"})
    [command] = task.recipe.commands
    assert command.split()[-5:] == ["echo", "one", "two", ">", "out"]
    stage(task.recipe, task.folder / "environment", tmp_path / "root")
    staged = sorted(str(path.relative_to(tmp_path / "root")) for path in (tmp_path / "root").rglob("*.*"))
    assert staged == ["opt/data/b.csv", "srv/app/a.txt"]


def test_without_a_dockerfile_the_environment_s_files_go_in_the_workdir(tmp_path):
    config = '[environment]\ndocker_image = "debian"\nworkdir = "/w"'
    task = read_harbor_task(
        write(tmp_path / "t", FILES | {"environment/Dockerfile": None, "task.toml": config})
    )
    stage(task.recipe, task.folder / "environment", tmp_path / "root")
    assert (task.image, (tmp_path / "root/w/data/b.csv").read_text()) == ("debian", "b")


@pytest.mark.parametrize(
    "line", ["COPY --from=build /a /a", "ADD https://example.com/a /a", "RUN <<E\nls\nE"]
)
def test_what_only_a_real_build_can_do_is_named(tmp_path, line):
    write(tmp_path, {"Dockerfile": f"FROM debian\n{line}\n"})
    assert read_dockerfile(tmp_path).needs_engine == line.splitlines()[0]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"task.toml": "[agent"}, r"task\.toml"),
        ({"task.toml": '[agent]\ntimeout_sec = "soon"'}, r"agent\.timeout_sec"),
        ({"task.toml": '[[steps]]\nname = "one"'}, "several steps"),
        ({"task.toml": '[verifier.env]\nKEY = "${API_KEY}"'}, "no host variables"),
        ({"instruction.md": None}, r"instruction\.md"),
        ({"instruction.md": "# canary\n"}, "is empty"),
        ({"tests/test.sh": None}, r"no tests/test\.sh"),
        ({"environment/docker-compose.yaml": ""}, "Docker Compose"),
        ({"environment/Dockerfile": "FROM debian\nCOPY ../tests /app"}, "is not in the folder"),
        ({"environment/Dockerfile": "FROM debian\nCOPY gone /app"}, "is not in the folder"),
    ],
)
def test_a_task_that_cannot_run_says_why(tmp_path, changes, complaint):
    with pytest.raises(BadInput, match=complaint):
        read_harbor_task(write(tmp_path, FILES | changes))


def test_tasks_are_found_at_any_depth_but_not_inside_each_other(tmp_path):
    write(tmp_path, dict.fromkeys(["b/task.toml", "b/environment/task.toml", "a/x/task.toml"], ""))
    assert find_harbor_tasks(tmp_path) == [tmp_path / "a/x", tmp_path / "b"]
    assert find_harbor_tasks(tmp_path / "b") == [tmp_path / "b"]


@pytest.mark.parametrize(
    ("files", "reward"),
    [
        ({"reward.txt": " 0.5\n"}, 0.5),
        ({"reward.txt": "1", "reward.json": '{"reward": 0, "style": 1}'}, 0),
        ({"reward.json": '{"speed": 0.5, "style": 1}'}, 0.75),
    ],
)
def test_rewards(tmp_path, files, reward):
    assert main_reward(read_rewards(write(tmp_path, files))) == reward


@pytest.mark.parametrize(
    "files",
    [
        {},
        *({"reward.txt": text} for text in ("", "passed", "nan", "inf")),
        *({"reward.json": text, "reward.txt": "1"} for text in ("", "{}", "[1]", '{"a": null}')),
    ],
)
def test_an_unusable_reward_is_an_error_and_not_a_zero(tmp_path, files):
    with pytest.raises(NoReward):
        read_rewards(write(tmp_path, files))


def test_a_reward_is_never_read_through_a_link_or_from_a_pipe(tmp_path):
    write(tmp_path, {"elsewhere": "1"})
    (tmp_path / "reward.txt").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(NoReward):
        read_rewards(tmp_path)
    os.mkfifo(tmp_path / "reward.json")
    with pytest.raises(NoReward):
        read_rewards(tmp_path)
