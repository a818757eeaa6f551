"""Setting one game up and grading it. A bug in an environment is an outage of that game alone."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager

from envopt.core.errors import EnvoptError, Outage
from envopt.traverse.contract import Environment, Files, Opening, Score, Setting
from envopt.traverse.referee import Referee, Rules


async def open_game(
    kind: type[Environment], setting: Setting, rules: Rules, stack: AsyncExitStack
) -> tuple[Referee, Files]:
    """With the files for the agent's workspace. The environment is stopped as `stack` closes."""
    with own_faults():
        environment = kind(setting)
        stack.push_async_callback(_stop, environment)
        opening = await _start(environment)
        return Referee(environment, opening, rules), opening.files


async def final_score(environment: Environment) -> Score:
    with own_faults():
        await environment.grade()
        score = environment.score()
        if not isinstance(score, Score):
            raise TypeError(f"score() must return a Score, not {score!r}")
        return score


async def _start(environment: Environment) -> Opening:
    try:
        async with asyncio.timeout(environment.start_seconds) as limit:
            return await environment.start()
    except TimeoutError:
        if not limit.expired():
            raise
        raise Outage(f"the environment did not start in {environment.start_seconds:g} seconds") from None


async def _stop(environment: Environment) -> None:
    with own_faults():
        await environment.stop()


@contextmanager
def own_faults() -> Iterator[None]:
    try:
        yield
    except EnvoptError:
        raise
    except Exception as error:
        raise Outage(f"the environment broke: {type(error).__name__}: {error}") from error
