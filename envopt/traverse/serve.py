"""One game on a loopback port, with no agent or controller of ours: for EnvTraverse's own clients."""

import asyncio
import math
import signal
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from typing import Unpack

from aiohttp import web

from envopt.core.concurrency import run_to_completion
from envopt.core.errors import BadInput, EnvoptError
from envopt.core.flags import takes
from envopt.core.keywords import TraverseKeywords
from envopt.core.loopback import serve_on_loopback
from envopt.core.scratch import temporary_folder
from envopt.core.values import Value
from envopt.traverse.choices import choose_environment
from envopt.traverse.config import TraverseOptions
from envopt.traverse.contract import Setting
from envopt.traverse.game import final_score, open_game
from envopt.traverse.referee import Referee, Rules
from envopt.traverse.server import Routes

LINGER_SECONDS = 5
"""After the game ends, so that a client can still ask for its last step."""


class Served(Value):
    environment: str
    ending: str
    solved: bool
    score: float
    metric: str
    actions: int


@takes(TraverseOptions)
def serve(
    environment: str,
    port: int = 8879,
    *,
    ready: Callable[[str], None] = print,
    ended: Callable[[Served], None] = lambda served: None,
    linger: float = LINGER_SECONDS,
    **options: Unpack[TraverseKeywords],
) -> Served:
    """Host one game on loopback until it ends or time is up. `ready` is told the server's address.

    `ended` is told the result, and the server then answers for `linger` seconds more, or until it is stopped.
    """
    return run_to_completion(
        _serve(environment, port, ready, ended, linger, TraverseOptions.parse(**options))
    )


def listen(referee: Referee, port: int = 0) -> AbstractAsyncContextManager[str]:
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", Routes(referee).handle)
    return serve_on_loopback(app, port)


async def _serve(
    spec: str,
    port: int,
    ready: Callable[[str], None],
    ended: Callable[[Served], None],
    linger: float,
    options: TraverseOptions,
) -> Served:
    choice = choose_environment(spec)
    if len(choice.games) > 1:
        raise BadInput(f"a server hosts one game, and {spec} has several: {', '.join(choice.games)}")
    async with AsyncExitStack() as stack:
        scratch = stack.enter_context(temporary_folder())
        parsed = choice.parsed_options()
        hidden = tuple(choice.kind.secrets(parsed))
        setting = Setting(parsed, choice.games[0], options.seed, scratch, options.sandbox_settings(), hidden)
        referee, _ = await open_game(choice.kind, setting, Rules(options.max_actions), stack)
        environment = referee.environment
        stopped = _stop_on_signal(referee)
        ready(await stack.enter_async_context(listen(referee, port)))
        await _wait(referee.ended, min(options.timeout, environment.seconds or math.inf))
        referee.end("time")
        if referee.fault:
            await _wait(stopped, min(linger, LINGER_SECONDS))
            raise EnvoptError(f"the environment broke: {referee.fault}")
        score = await final_score(environment)
        served = Served(
            environment=spec,
            ending=str(referee.ending),
            solved=score.solved,
            score=score.value,
            metric=environment.metric,
            actions=referee.step,
        )
        ended(served)
        await _wait(stopped, min(linger, LINGER_SECONDS) if referee.ending == "time" else linger)
    return served


def _stop_on_signal(referee: Referee) -> asyncio.Event:
    stopped = asyncio.Event()

    def stop() -> None:
        referee.end("closed")
        stopped.set()

    with suppress(RuntimeError):  # Only the main thread can handle signals.
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop)
    return stopped


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), None if math.isinf(seconds) else seconds)
