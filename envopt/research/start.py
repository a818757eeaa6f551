"""The `research` pipeline."""

import asyncio
import json
import shlex
from pathlib import Path
from typing import Unpack

from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime, check_agent
from envopt.core.concurrency import run_to_completion
from envopt.core.errors import BadInput, EnvoptError
from envopt.core.files import write_atomically
from envopt.core.flags import takes
from envopt.core.keywords import ResearchKeywords
from envopt.core.values import Json
from envopt.lifecycle import Pipeline
from envopt.report.page import page
from envopt.research.context import ResearchContext, Team
from envopt.research.doubts import find_doubts, stated_best
from envopt.research.gpus import find_gpus
from envopt.research.grade import temporary_grader
from envopt.research.grader import Grader
from envopt.research.layer import fit_layer, under_layer
from envopt.research.loop import run_rounds
from envopt.research.options import GradeOptions, ResearchOptions
from envopt.research.page import content
from envopt.research.problem import Problem, find_problem, store_problem
from envopt.research.records import Assignment, ResearchResult, Round, Submission, Winner
from envopt.research.text import describe_last_round
from envopt.research.winner import choose_winner, export
from envopt.sandbox.backends import choose_backend
from envopt.store.run import Listener, Run
from envopt.trajectory.atif import from_atif
from envopt.trajectory.reference import reference_cost
from envopt.workspace.layer import find_layer


@takes(ResearchOptions)
def research(
    problem: str | Path,
    *,
    out: str | Path | None = None,
    progress: Listener | None = None,
    **options: Unpack[ResearchKeywords],
) -> ResearchResult:
    """Have agents work on a problem in rounds, and export the best solution to RUN/best.

    `problem` is a folder or a bundled problem's name.
    """
    folder = find_problem(problem)
    pipeline = Research({"problem": str(folder), "options": options})
    with temporary_grader(
        folder, **pipeline.options.model_dump(include=set(GradeOptions.model_fields))
    ) as grader:
        pipeline.config["better"] = run_to_completion(grader.direction())
    return pipeline.start(out, progress, outside=folder)


class Research(Pipeline[ResearchResult]):
    """A resumed run goes on from the last stage that had begun, with the problem as it first was."""

    name = "research"
    options: ResearchOptions

    def __init__(self, config: Json) -> None:
        self.options = options = ResearchOptions.parse(**config["options"])
        super().__init__(config | {"options": options.model_dump()})
        if not options.agent:
            raise BadInput(
                "name the agent with --agent: such as shell:PROVIDER/MODEL with a --budget, or external"
            )
        find_gpus(options.gpus)
        implementer = check_agent(options.agent, options, "implementer", "files")
        self.team = Team(
            check_agent(options.proposer or options.agent, options, "proposer", "files"), implementer
        )

    def store(self, run: Run) -> None:
        if run.get("run", "problem"):
            return
        options, problem = self.options, store_problem(Path(self.config["problem"]), run.blobs)
        if options.layer:
            grader = Grader(run.blobs, problem, options.sandbox_settings(), options.grade_time)
            layer = run_to_completion(fit_layer(run, find_layer(options.layer, or_plain=True), grader))
            run.put("run", "layer", layer)
            problem = under_layer(run.blobs, problem, layer)
        run.put("run", "problem", problem.model_dump())

    async def run(self, runtime: Runtime) -> ResearchResult:
        run = runtime.run
        context = ResearchContext(runtime, Problem(**run.get("run", "problem")), self.options, self.team)
        runtime.control_handlers.append(context.handle_control)
        runtime.resources.callback(asyncio.create_task(context.keep_time()).cancel)
        runtime.resources.push_async_callback(context.scoreboard.close)
        context.note(f"To follow and steer this run: envopt watch {shlex.quote(str(run.path))}")
        await context.scoreboard.rank_again()
        await context.scoreboard.finish()
        stop_reason = await run_rounds(context)
        runtime.emit("stage", title="Measuring the leaders again")
        winner = await choose_winner(run, context.grader, context.scoreboard)
        if winner:
            known = self.options.best_known
            known = stated_best(context.problem.statement) if known is None else known
            doubts = find_doubts(winner, Submission.every(run), known, self.config["better"])
            winner = winner.model_copy(update={"doubts": doubts})
        export(run, context.grader, winner)
        return _result(context, stop_reason, winner)

    def finish(self, run: Run, result: ResearchResult) -> None:
        html = page(content(run, str(run.path), redacted=False).document)
        write_atomically(run.path / "report.html", html.encode(errors="replace"))
        if result.stop_reason == "error" and not result.submissions:
            raise EnvoptError(f"the agents kept failing: {Assignment.every(run)[-1].detail}")


def _result(context: ResearchContext, stop_reason: str, winner: Winner | None) -> ResearchResult:
    run, account = context.run, context.runtime.account
    unmetered = [a for a in Assignment.every(run) if not harness_of(context.team.taking(a.role)).metered]
    paths = [path for assignment in unmetered for path in assignment.transcripts(run.path) if path.exists()]
    costs = [
        reference_cost(from_atif(json.loads(path.read_bytes())), context.runtime.counter) for path in paths
    ]
    return ResearchResult(
        run=str(run.path),
        problem=context.problem.name,
        stop_reason=stop_reason,
        stop_detail=describe_last_round(Assignment.every(run)),
        rounds=len(run.all(Round.kind)),
        submissions=len(run.all(Submission.kind)),
        spent_usd=account.spent_usd,
        unsettled_usd=account.unsettled_usd,
        estimated=bool(unmetered),
        reference_cost=sum(costs) if unmetered else None,
        isolated=choose_backend(context.grader.settings) != "copy",
        layer_hash=run.get("run", "layer"),
        best=winner,
    )
