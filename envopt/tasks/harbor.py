"""Harbor task folders, the format of Terminal-Bench, and the rules for their rewards."""

import json
import math
import os
import re
import stat
import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError

from envopt.core.errors import BadInput, EnvoptError, explain
from envopt.core.text import decode, read_text
from envopt.core.values import Value
from envopt.tasks.dockerfile import Recipe, read_dockerfile

TESTS = "/tests"
"""Where a task's tests/ folder stands while it is graded, and not before."""
REWARDS = "/logs/verifier"
"""Where test.sh leaves its reward. The folder must be emptied before the tests run."""
TEST_COMMAND = f"bash {TESTS}/test.sh"
SOLUTION = "/solution"
SOLVE_COMMAND = f"bash {SOLUTION}/solve.sh"
REWARD_FILES = ("reward.json", "reward.txt")

_CANARY = re.compile(r"\A(?:\s*(?:<!--.*canary.*-->|#.*canary.*)(?:\n|\Z))+", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{(\w+)(?::-(.*))?\}")
LONGEST_REWARD = 100_000


class NoReward(EnvoptError):
    """The tests left no usable reward. Harbor counts that as an error, and Terminal-Bench as zero."""


class HarborTask(Value):
    folder: Path
    name: str
    instruction: str
    workdir: str
    named_workdir: str | None
    """task.toml's own, which outranks the image's."""
    user: str | None
    verifier_user: str | None
    image: str | None
    """`docker_image`, which is ready to use, so that the recipe need not be built."""
    recipe: Recipe
    """What the Dockerfile does. Without one, it copies environment/ into the workdir."""
    own_env: dict[str, str]
    """task.toml's."""
    verifier_env: dict[str, str]
    agent_seconds: float | None
    verifier_seconds: float
    build_seconds: float
    separate_verifier: bool
    """The tests run in a fresh sandbox, not the agent's."""

    @property
    def env(self) -> dict[str, str]:
        return self.recipe.env | self.own_env

    @property
    def has_solution(self) -> bool:
        return (self.folder / "solution/solve.sh").is_file()


class _Table(BaseModel):
    """The keys that we use, of any table in task.toml. Harbor has many more."""

    model_config = ConfigDict(allow_inf_nan=False)

    timeout_sec: PositiveFloat | None = None
    build_timeout_sec: PositiveFloat = 600
    env: dict[str, str] = {}
    docker_image: str | None = None
    workdir: str | None = None
    user: str | int | None = None
    os: str = "linux"
    environment_mode: str = "shared"
    environment: dict[str, object] | None = None
    mcp_servers: list[object] = []


class _Config(BaseModel):
    agent: _Table = _Table()
    verifier: _Table = _Table()
    environment: _Table = _Table()
    steps: list[object] = []


def find_harbor_tasks(path: Path) -> list[Path]:
    """The folder itself if it is a task, or else the tasks below it, in order of name."""
    found = []
    for parent, folders, files in os.walk(path, followlinks=True):
        folders[:] = [] if "task.toml" in files else sorted(name for name in folders if name[0] != ".")
        if "task.toml" in files:
            found.append(Path(parent))
    return found


def read_harbor_task(folder: Path) -> HarborTask:
    config = _read_config(folder / "task.toml")
    _require_supported(folder, config)
    instruction = _CANARY.sub("", read_text(folder / "instruction.md")).strip()
    if not instruction:
        raise BadInput(f"{folder / 'instruction.md'} is empty")
    recipe = read_dockerfile(folder / "environment", config.environment.workdir)
    return HarborTask(
        folder=folder.resolve(),
        name=folder.resolve().name,
        instruction=instruction,
        workdir=config.environment.workdir or recipe.workdir,
        named_workdir=config.environment.workdir,
        user=None if config.agent.user is None else str(config.agent.user),
        verifier_user=None if config.verifier.user is None else str(config.verifier.user),
        image=config.environment.docker_image,
        recipe=recipe,
        own_env=_with_defaults(folder, config.environment.env),
        verifier_env=_with_defaults(folder, config.verifier.env),
        agent_seconds=config.agent.timeout_sec,
        verifier_seconds=config.verifier.timeout_sec or 600,
        build_seconds=config.environment.build_timeout_sec,
        separate_verifier=config.verifier.environment_mode == "separate" or bool(config.verifier.environment),
    )


def read_rewards(folder: Path) -> dict[str, float]:
    """From reward.json if it is there, else from reward.txt. The tests' exit code plays no part."""
    name = "reward.json" if os.path.lexists(folder / "reward.json") else "reward.txt"
    try:
        # A sandbox wrote this, so it may be a link to a host file, or a pipe that never ends.
        with open(os.open(folder / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            text = decode(file.read(LONGEST_REWARD)) if regular else ""
    except OSError as error:
        raise NoReward(f"the tests wrote neither reward.json nor reward.txt in {REWARDS}") from error
    try:
        given = json.loads(text) if name == "reward.json" else {"reward": text}
        rewards = {key: float(value) for key, value in given.items()}
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        rewards = {}
    if not rewards or not all(map(math.isfinite, rewards.values())):
        raise NoReward(f"{name} does not hold a finite number")
    return rewards


def main_reward(rewards: dict[str, float]) -> float:
    """The one called `reward`, or else the mean of them all."""
    return rewards.get("reward", sum(rewards.values()) / len(rewards))


def _read_config(path: Path) -> _Config:
    try:
        return _Config.model_validate(tomllib.loads(read_text(path)))
    except ValidationError as error:
        raise BadInput(f"{path}: {explain(error)}") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: {error}") from error


def _require_supported(folder: Path, config: _Config) -> None:
    unsupported = {
        "several steps": config.steps,
        "Windows": config.environment.os != "linux",
        "MCP servers": config.environment.mcp_servers,
        "Docker Compose": list((folder / "environment").glob("docker-compose.y*ml")),
    }
    for feature, used in unsupported.items():
        if used:
            raise BadInput(f"the task {folder} needs {feature}, which envopt cannot run")
    if not (folder / "tests/test.sh").is_file():
        raise BadInput(f"the task {folder} has no tests/test.sh")


def _with_defaults(folder: Path, env: dict[str, str]) -> dict[str, str]:
    """Harbor fills `${NAME}` from the host. That would hand any task the user's keys, so we do not."""
    filled = {}
    for name, value in env.items():
        match = _VARIABLE.fullmatch(value)
        if match and match[2] is None:
            raise BadInput(
                f"the task {folder} wants your ${match[1]}, and envopt gives tasks no host variables: "
                f"write a value in task.toml, or a default as ${{{match[1]}:-VALUE}}"
            )
        filled[name] = match[2] if match else value
    return filled
