"""The main loop: play every episode of the grid that the run does not yet have."""

from collections import deque

from envopt.agents.runtime import Runtime
from envopt.core.concurrency import together
from envopt.traverse.config import Config, PlannedEpisode
from envopt.traverse.episode import play_episode
from envopt.traverse.journal import Journal
from envopt.traverse.results import Episode

ATTEMPTS = 3
"""For an episode that an outage ended before the agent was sent anything."""
_IN_EVENTS = {"environment", "game", "variant", "repeat", "status", "ending", "solved", "score", "metric"}


async def play_grid(runtime: Runtime, config: Config) -> None:
    run, plan = runtime.run, list(config.plan())
    run.put("run", "plan", [planned.id for planned in plan])
    finished = {id for id, record in run.all("episode").items() if Episode(**record).counts}
    waiting = deque(planned for planned in plan if planned.id not in finished)
    runtime.emit("stage", title="Episodes", total=len(waiting))

    async def work() -> None:
        while waiting:
            episode = await _play(runtime, config, waiting.popleft())
            if episode.status == "budget":
                waiting.clear()

    await together(work() for _ in range(config.options.jobs))


async def _play(runtime: Runtime, config: Config, planned: PlannedEpisode) -> Episode:
    where = {"environment": planned.choice.label, "game": planned.game, "variant": planned.arm.name}
    runtime.emit("episode", episode=planned.id, repeat=planned.repeat, **where)
    for _ in range(1 if planned.choice.kind.single_use else ATTEMPTS):
        episode = await play_episode(runtime, config, planned)
        if episode.ending != "fault" or episode.transitions:
            break
    runtime.run.put("episode", episode.id, episode.model_dump(mode="json"))
    if episode.counts:
        Journal(runtime.run, episode.id).drop()
    figures = episode.model_dump(include=_IN_EVENTS | {"actions", "cost", "cost_unit"})
    runtime.emit("progress", episode=episode.id, **figures)
    return episode
