"""Starting and resuming a research run. All that can be refused is refused before a run folder is made."""

import asyncio
import json
import shlex
from pathlib import Path
from typing import Any

from envopt.agents.harness import harness_of
from envopt.agents.runtime import check_agent, open_runtime, run_folder
from envopt.core.concurrency import run_to_completion
from envopt.core.errors import BadInput, EnvoptError
from envopt.report.watch_page import write_snapshot
from envopt.research.gpus import find_gpus
from envopt.research.grade import temporary_grader
from envopt.research.lab import Lab, Team
from envopt.research.loop import run_rounds
from envopt.research.options import GradeOptions, ResearchOptions
from envopt.research.problem import Problem, find_problem, store_problem
from envopt.research.winner import choose_winner, export
from envopt.sandbox.backends import choose_backend
from envopt.store.research import Assignment, ResearchResult, Round, Submission, Winner
from envopt.store.run import Listener, Run
from envopt.trajectory.atif import from_atif
from envopt.trajectory.reference import reference_cost


def research(
    problem: str | Path, *, out: str | Path | None = None, progress: Listener | None = None, **options: Any
) -> ResearchResult:
    """Have agents work on a problem in rounds, and export the best solution to RUN/best.

    `problem` is a folder or a bundled problem's name. `options` are the fields of ResearchOptions.
    """
    folder, parsed = find_problem(problem), ResearchOptions.parse(**options)
    team, path = _check(parsed), run_folder(out, "research", folder)
    with temporary_grader(folder, **parsed.model_dump(include=set(GradeOptions.model_fields))) as grader:
        better = run_to_completion(grader.direction())
    config = {"problem": str(folder), "better": better, "options": parsed.model_dump()}
    with Run.create(path, "research", config) as run:
        return _finish(run, parsed, team, progress)


def resume(run: Run, *, progress: Listener | None = None, **changes: Any) -> ResearchResult:
    """Go on from the last stage that had begun. `changes` are options, such as a larger `budget` or `rounds`.

    The problem stays as it was when the run began, whatever has become of its folder.
    """
    changes = {name: value for name, value in changes.items() if value is not None}
    options = ResearchOptions.parse(**run.config["options"] | changes)
    team = _check(options)
    run.put("run", "config", run.config | {"options": options.model_dump()})
    if "budget" in changes:
        run.put("run", "budget", None)
    return _finish(run, options, team, progress)


def _check(options: ResearchOptions) -> Team:
    if not options.agent:
        raise BadInput(
            "name the agent with --agent: such as shell:PROVIDER/MODEL with a --budget, or external"
        )
    find_gpus(options.gpus)
    implementer = check_agent(options.agent, options, "implementer", "files")
    return Team(check_agent(options.proposer or options.agent, options, "proposer", "files"), implementer)


def _finish(run: Run, options: ResearchOptions, team: Team, progress: Listener | None) -> ResearchResult:
    if run.get("run", "problem") is None:
        run.put("run", "problem", store_problem(Path(run.config["problem"]), run.blobs).model_dump())
    run.put("run", "result", None)
    result = run_to_completion(_work(run, options, team, progress))
    run.put("run", "result", result.model_dump(mode="json"))
    run.emit("finished", stop_reason=result.stop_reason, spent_usd=result.spent_usd)
    write_snapshot(run, run.path / "report.html")
    if result.stop_reason == "error" and not result.submissions:
        raise EnvoptError(f"the agents kept failing: {Assignment.every(run)[-1].detail}")
    return result


async def _work(run: Run, options: ResearchOptions, team: Team, progress: Listener | None) -> ResearchResult:
    async with open_runtime(run, options, progress) as runtime:
        lab = Lab(runtime, Problem(**run.get("run", "problem")), options, team)
        runtime.obeying.append(lab.obey)
        runtime.resources.callback(asyncio.create_task(lab.keep_time()).cancel)
        runtime.resources.push_async_callback(lab.scoreboard.close)
        lab.note(f"To follow and steer this run: envopt watch {shlex.quote(str(run.path))}")
        await lab.scoreboard.rank_again()
        await lab.scoreboard.finish()
        stop_reason = await run_rounds(lab)
        runtime.emit("stage", title="Measuring the leaders again")
        winner = await choose_winner(run, lab.grader, lab.scoreboard)
        export(run, lab.grader, winner)
        return _result(lab, stop_reason, winner)


def _result(lab: Lab, stop_reason: str, winner: Winner | None) -> ResearchResult:
    run, account = lab.run, lab.runtime.account
    unmetered = [a for a in Assignment.every(run) if not harness_of(lab.team.taking(a.role)).metered]
    paths = [path for assignment in unmetered for path in assignment.transcripts(run.path) if path.exists()]
    costs = [reference_cost(from_atif(json.loads(path.read_bytes())), lab.runtime.counter) for path in paths]
    return ResearchResult(
        run=str(run.path),
        problem=lab.problem.name,
        stop_reason=stop_reason,
        rounds=len(run.all(Round.kind)),
        submissions=len(run.all(Submission.kind)),
        spent_usd=account.spent_usd,
        unsettled_usd=account.unsettled_usd,
        estimated=bool(unmetered),
        reference_cost=sum(costs) if unmetered else None,
        isolated=choose_backend(lab.grader.settings) != "copy",
        best=winner,
    )
