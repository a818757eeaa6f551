"""Running a Harbor task's tests, and making sure that they tell its solution from doing nothing."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from envopt.core.display import shorten
from envopt.core.errors import BadInput, Outage
from envopt.sandbox.base import Result, Sandbox
from envopt.sandbox.network.link import open_link
from envopt.sandbox.network.proxy import Proxy, proxy_env
from envopt.tasks.harbor import TEST_COMMAND, NoReward, main_reward, read_rewards

SOLVE_SECONDS = 1800
"""Where the task sets the agent no limit."""


@dataclass(frozen=True)
class Tested:
    output: str
    rewards: dict[str, float] = field(default_factory=dict)
    no_reward: str = ""
    """Why there are none."""
    refused: tuple[str, ...] = ()
    """Hosts that the tests asked for and may not reach."""
    unreachable: tuple[str, ...] = ()
    """Hosts that they may reach, and that did not answer. A failure then says nothing of the agent."""

    @property
    def reward(self) -> float:
        return main_reward(self.rewards) if self.rewards else 0.0

    @property
    def passed(self) -> bool:
        return self.reward >= 1

    @property
    def outage(self) -> str:
        failed = self.unreachable and not self.passed
        return f"the tests could not reach {', '.join(self.unreachable)}" if failed else ""

    def summary(self) -> str:
        """Without the tests' output, which may give the answer away."""
        said = self.outage or self.no_reward or f"reward {self.reward:g}"
        if self.refused and not self.passed:
            said += f"; the tests were refused {', '.join(self.refused)}, which --verifier-host would allow"
        return said

    def cause(self) -> str:
        return f"{self.summary()}: {shorten(self.output[-300:], 300)}".rstrip(": ")


class Trial(Protocol):
    async def __call__(self, *, solve: bool, keep_running: bool) -> tuple[Result | None, Tested]:
        """Set the task up afresh, run its solution or nothing, and test it."""


async def run_tests(
    sandbox: Sandbox,
    seconds: float,
    env: Mapping[str, str],
    rewards: Path,
    *,
    stdin: bytes = b"",
    fetch: Callable[[], Awaitable[None]] | None = None,
) -> Tested:
    """The verifier's hosts can be reached only meanwhile. `fetch` fills `rewards`, if that is not mounted."""
    settings = sandbox.description.settings
    proxy = Proxy((*settings.allow_hosts, *settings.verifier_hosts), sandbox.description.log_web)
    async with AsyncExitStack() as stack:
        stack.callback(proxy.close)
        try:
            if sandbox.isolated:  # Even with no host to allow, so as to learn which the tests want.
                [port] = await stack.enter_async_context(open_link(sandbox, [proxy.connect]))
                env = {**env, **proxy_env(port)}
        except Outage:
            if settings.verifier_hosts:
                raise
        result = await sandbox.exec(TEST_COMMAND, timeout=seconds, env=env, stdin=stdin)
    if fetch:
        await fetch()
    found, no_reward = {}, ""
    try:
        if result.timed_out:
            raise NoReward(f"the tests ran out of time after {seconds:g} seconds")
        found = read_rewards(rewards)
    except NoReward as error:
        no_reward = str(error)
    output = (result.stdout + result.stderr)[-2000:]
    return Tested(output, found, no_reward, tuple(sorted(proxy.refused)), tuple(sorted(proxy.unreachable)))


async def confirm_tests(trial: Trial, has_solution: bool, shared: bool) -> bool:
    """Whether the agent's processes must run on during the tests. Raises BadInput if these cannot judge.

    `shared` says that the tests run where the agent did, so that they can.
    """
    keep_running = shared
    if has_solution:
        for keep_running in (False, True) if shared else (False,):
            solving, tested = await trial(solve=True, keep_running=keep_running)
            if tested.passed:
                break
        else:
            first = f"solve.sh {solving.describe_failure()}; then " if solving and solving.exit_code else ""
            raise BadInput(f"its solution does not pass: {first}{tested.cause()}")
    _, idle = await trial(solve=False, keep_running=keep_running)
    if idle.passed:
        raise BadInput("doing nothing passes")
    if not has_solution and (idle.refused or idle.unreachable):
        raise BadInput(f"no solution shows that its tests work here: {idle.cause()}")
    return keep_running
