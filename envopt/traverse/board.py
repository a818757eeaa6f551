"""A traverse run, as `watch` shows it."""

import shlex
from collections import defaultdict
from statistics import fmean

from envopt.report.document import Table, Tile
from envopt.report.figures import money
from envopt.report.live.board import LATEST, Board, Curve, Point, stored_transcript
from envopt.store.run import Run
from envopt.traverse.page import conclusions
from envopt.traverse.results import Episode, read_traverse


def board(run: Run) -> Board:
    episodes = [Episode(**episode) for episode in run.all("episode").values()]
    scores: dict[str, list[float]] = defaultdict(list)
    points = []
    for episode in (episode for episode in episodes if episode.counts):
        so_far = scores[series := f"{episode.environment}, {episode.variant}"]
        so_far.append(episode.score)
        points.append(Point(x=len(so_far), y=fmean(so_far), series=series))
    latest = {episode.id: episode for episode in reversed(episodes[-LATEST:])}
    rows = [
        (e.environment, e.variant, e.ending, str(e.repeat), f"{e.score:.2f}", money(e.cost, e.cost_unit))
        for e in latest.values()
    ]
    cost = "Cost" if run.config.get("cost_unit") == "usd" else "Estimated cost"
    return Board(
        title="envopt traverse",
        curve=Curve(title="Mean score so far", x_label="Episodes", points=tuple(points)),
        listed="Latest episodes",
        table=Table(("Environment", "Variant", "Ending", "Repeat", "Score", cost), rows, labels=3),
        ids=list(latest),
        detail=lambda id: stored_transcript(run, latest[id].trajectory),
        tiles=[Tile("Solved", f"{sum(episode.solved for episode in episodes)} of {len(episodes)}")],
        conclusions=conclusions(read_traverse(run)) if run.get("run", "result") else [],
        commands=[(f"envopt report {shlex.quote(str(run.path))}", "see the scores and where the cost goes")],
    )
