"""Actions a second on the counter, beside a bare aiohttp handler; and how the maze explorer fares."""

import asyncio
import multiprocessing
import statistics
import tempfile
import time
from pathlib import Path

import click


async def serve(pipe):
    from aiohttp import web

    from envopt.budget.account import Account
    from envopt.budget.ledger import Ledger
    from envopt.budget.prices import Prices
    from envopt.gateway.gateway import Gateway
    from envopt.store.run import Run
    from envopt.traverse.contract import Setting
    from envopt.traverse.environments.counter import Counter, CounterOptions
    from envopt.traverse.referee import Referee, Rules
    from envopt.traverse.serve import listen
    from envopt.traverse.server import Routes

    async def echo(request):
        return web.json_response(await request.json())

    app = web.Application()
    app.router.add_post("/game/action", echo)
    bare = web.AppRunner(app, access_log=None)
    await bare.setup()
    await web.TCPSite(bare, "127.0.0.1", 0).start()
    with tempfile.TemporaryDirectory() as folder, Run.create(Path(folder), "benchmark", {}) as run:
        counter = Counter(Setting(CounterOptions(target=10**9), "", 0, Path(folder)))
        referee = Referee(counter, await counter.start(), Rules())
        async with listen(referee) as url, Gateway(Prices(())) as gateway:
            handlers = dict.fromkeys(Routes.PREFIXES, Routes(referee).handle)
            grant = gateway.admit(Account(Ledger(run)), handlers=handlers)
            urls = {
                "bare aiohttp": f"http://127.0.0.1:{bare.addresses[0][1]}",
                "--serve": url,
                "behind the gateway": f"{gateway.url}/t/{grant.token}",
            }
            pipe.send((urls, referee.token))
            await asyncio.to_thread(pipe.recv)
            pipe.send(counter.count)


def run_servers(pipe):
    asyncio.run(serve(pipe))


def actions_a_second(url, token, actions):
    """One caller, which waits for each reply."""
    import http.client
    import uuid
    from urllib.parse import urlsplit

    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    started = time.perf_counter()
    for _ in range(actions):
        headers = {"X-Session-Token": token, "Idempotency-Key": uuid.uuid4().hex}
        connection.request("POST", f"{parts.path}/game/action", b'{"action": {"id": "INC"}}', headers)
        response = connection.getresponse()
        assert response.status == 200
        response.read()
    return actions / (time.perf_counter() - started)


def measure_server(actions, rounds=5):
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    servers = context.Process(target=run_servers, args=(far_end,), daemon=True)
    servers.start()
    urls, token = pipe.recv()
    rates = [[actions_a_second(url, token, actions) for url in urls.values()] for _ in range(rounds)]
    pipe.send("done")
    assert pipe.recv() == 2 * rounds * actions
    servers.join()
    medians = [statistics.median(column) for column in zip(*rates, strict=True)]
    for name, rate in zip(urls, medians, strict=True):
        click.echo(f"{name:20} {rate:7,.0f} actions a second, {rate / medians[0]:.2f} of bare")


def measure_mazes(count):
    """The explorer here breaks ties by a seed that had no part in setting the budget."""
    from envopt.traverse.maze.generate import EXPLORERS, Features, explore, generate
    from envopt.traverse.metrics import rhae70

    for size in (3, 4, 5, 6, 8):
        started = time.process_time()
        puzzles = [generate(Features(size=size), str(seed)) for seed in range(count)]
        seconds = (time.process_time() - started) / count
        played = [(explore(puzzle.maze, EXPLORERS), puzzle.budget) for puzzle in puzzles]
        within = sum(moves is not None and moves <= budget for moves, budget in played)
        score = statistics.fmean(rhae70(moves is not None, moves or 0, budget) for moves, budget in played)
        click.echo(
            f"size {size}: shortest {statistics.median(len(puzzle.solution) for puzzle in puzzles):g}, "
            f"budget {statistics.median(puzzle.budget for puzzle in puzzles):g} (medians); a fresh explorer "
            f"solves {sum(moves is not None for moves, _ in played)}/{count}, {within} within budget, "
            f"RHAE70 {score:.1f}; {seconds:.2f} CPU seconds to generate"
        )


@click.command()
@click.option("--actions", default=2000, show_default=True, help="In each of five rounds.")
@click.option("--mazes", default=30, show_default=True, help="Of each size.")
def main(actions, mazes):
    """The game server's speed, and the maze generator's budgets."""
    measure_server(actions)
    measure_mazes(mazes)
