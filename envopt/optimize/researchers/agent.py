"""Any agent as the researcher: a fresh session on the workspace under the current layer."""

import math
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import count
from pathlib import Path

from envopt.agents.agent import Agent
from envopt.agents.loop import OUTPUT_CHARACTERS
from envopt.agents.session import Plan, Session
from envopt.agents.settings import Limits
from envopt.analysis.statistics import pair_up, saving_of
from envopt.compiler.programs import hook
from envopt.core.display import shorten
from envopt.core.errors import BadInput, Outage
from envopt.core.files import write_atomically
from envopt.core.values import Json
from envopt.optimize.audit import audit_candidate
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.options import OptimizeOptions
from envopt.optimize.researchers.base import Assignment, Candidate
from envopt.optimize.researchers.briefing import (
    changed_files,
    write_briefing,
    write_cheapest,
    write_transcripts,
)
from envopt.optimize.researchers.edits import take_changes
from envopt.optimize.results import Step
from envopt.report.figures import money
from envopt.rollout.layer import Layer
from envopt.rollout.project import is_project, make_importable
from envopt.rollout.services import open_service_host
from envopt.sandbox.base import Mount
from envopt.store.records import Rollout

BATCH = "/batch"
TRY = """#!/bin/bash
agent="$1"; shift
IFS=$'\\n'; exec python3 "$ENVOPT_CLIENT" try "agent=$agent" "tasks=$*"
"""


class AgentResearcher:
    def __init__(self, evaluator: Evaluator, agent: Agent, options: OptimizeOptions, logs: str = "") -> None:
        """`logs` is what the user's own logs show."""
        self.evaluator, self.agent, self.options, self.logs = evaluator, agent, options, logs

    def reason_to_skip(self, layer: str | None, history: Sequence[Step]) -> None:
        return None

    async def propose(self, assignment: Assignment) -> Candidate:
        with self.evaluator.runtime.run.scratch() as folder:
            folder.chmod(0o755)
            write_briefing(self.evaluator, assignment, folder)
            if self.logs:
                write_atomically(folder / "logs.md", self.logs)
            write_atomically(folder / "try", TRY, 0o755)
            try:
                return await ResearchSession(self, assignment, folder).run()
            except BadInput as error:
                return Candidate(layer=assignment.layer, problem=str(error))


class ResearchSession:
    """One researcher's session, and the route by which it tries its changes."""

    session: Session

    def __init__(self, researcher: AgentResearcher, assignment: Assignment, folder: Path) -> None:
        self.evaluator, self.agent, self.options = researcher.evaluator, researcher.agent, researcher.options
        self.assignment, self.folder = assignment, folder
        self._tries = count(1)
        self._target_runs = {"tasks": assignment.rollouts}

    async def run(self) -> Candidate:
        runtime, assignment = self.evaluator.runtime, self.assignment
        layer = Layer.load(runtime.run.blobs, assignment.layer)
        seconds = self.options.step_timeout
        plan = Plan(
            name=f"researcher of step {assignment.step}",
            agent=self.agent,
            account=assignment.account.child("researcher"),
            limits=Limits(seconds=seconds, turns=None, command_seconds=seconds),
            trees=self.evaluator.bare() + layer.trees,
            mounts=(Mount(self.folder, BATCH),),
            routes={"try": self._try},
        )
        async with (
            open_service_host(runtime, self.evaluator.bare()) as host,
            host.session(plan, layer) as self.session,
        ):
            make_importable(self.session.sandbox)
            reply = await self.session.send(self._prompt(layer, has_services=bool(host.services)))
            runtime.emit("researcher", step=assignment.step, trajectory=self.session.save_trajectory())
            changed = await self._changes()
        if reply.status == "done" or changed != assignment.layer:
            notes = reply.text.encode(errors="replace").decode() or f"(stopped: {reply.detail or 'no notes'})"
            return Candidate(layer=changed, notes=notes)
        if reply.status == "error":
            raise Outage(f"the researcher failed: {reply.detail}")
        return Candidate(
            layer=changed, problem=f"the researcher was stopped before any change: {reply.detail}"
        )

    def _prompt(self, layer: Layer, *, has_services: bool) -> str:
        import jinja2

        left = self.assignment.account.left_usd
        template: jinja2.Template = jinja2.Template(
            files("envopt.optimize").joinpath("researcher.md").read_text()
        )
        return template.render(
            target=str(self.evaluator.target),
            batch=self.session.sandbox.path(BATCH),
            tasks=len(self.assignment.batch),
            validation=self.assignment.validation_tasks,
            output_characters=f"{OUTPUT_CHARACTERS:,}",
            brief_seconds=hook.SECONDS,
            budget=money(left, "usd") if math.isfinite(left) else None,
            config=layer.config,
            compiled=any((tree.path / ".envopt/ws").exists() for tree in layer.trees),
            trim=self.options.trim_instructions,
            logs=(self.folder / "logs.md").exists(),
            services=has_services,
            altered=any(task.alters_workspace for task in self.assignment.batch),
            code=any(task.patch or task.base_commit for task in self.assignment.batch)
            or is_project(self.evaluator.bare()),
        )

    async def _changes(self) -> str | None:
        trim = self.options.trim_instructions
        return await take_changes(self.evaluator, self.assignment.layer, self.session.sandbox, trim=trim)

    async def _try(self, request: Json) -> Json:
        assignment, named = self.assignment, str(request.get("tasks", "")).splitlines()
        known = [task.id for task in assignment.batch]
        if request.get("agent") not in ("probe", "target") or set(named) - set(known):
            raise BadInput(f"usage: try probe|target [TASK...], where the tasks are among {' '.join(known)}")
        tasks = [task for task in assignment.batch if not named or task.id in named]
        layer = await self._changes()
        # Without the answers, or the audit could be asked whether a guess is right.
        unanswered = [task.model_copy(update={"answer": None}) for task in assignment.batch]
        findings = await audit_candidate(self.evaluator, layer, assignment.layer, unanswered) if layer else []
        evaluator = (
            self.evaluator
            if request["agent"] == "target"
            else replace(self.evaluator, target=Agent(harness="probe"))
        )
        title, account = f"Step {assignment.step}: the researcher's try", assignment.account.child("tries")
        [before] = await evaluator.measure(tasks, [assignment.layer], "train", title=title, account=account)
        [after] = await evaluator.measure(tasks, [layer], "try", title=title, account=account)
        place = f"tries/{next(self._tries)}"
        runs = write_transcripts(evaluator, after, self.folder / place)
        if request["agent"] == "target":
            self._target_runs[place] = after
            write_cheapest(evaluator, self._target_runs, self.folder)
        changed = changed_files(evaluator.runtime.run.blobs, assignment.layer, layer, derived=False)
        lines = [f"Changed: {changed or 'nothing'}", f"The {request['agent']}'s costs, before and now:"]
        lines += [*map(_compare, before, after), _total(before, after)]
        lines.append(f"Tokens in each brief: {[run.counter.count(run.trajectory.brief) for run in runs]}")
        lines += [f"Audit: {finding}" for finding in findings] or ["Audit: passed"]
        lines.append(f"Transcripts: {self.session.sandbox.path(BATCH)}/{place}/")
        if math.isfinite(left := assignment.account.left_usd):
            lines.append(f"Left for this step: {money(left, 'usd')}")
        return {"text": "\n".join(lines)}


def _compare(before: Rollout, after: Rollout) -> str:
    line = f"{after.task}: {money(before.cost, before.cost_unit)} -> {money(after.cost, after.cost_unit)}"
    if after.layer_fault:
        line += f" ({shorten(after.layer_fault, 600)})"
    if after.status != "done":
        return f"{line}, stopped: {shorten(after.detail, 200)}"
    old, new = (shorten(one.answer.strip().rpartition("\n")[2], 80) for one in (before, after))
    if old != new:
        return f"{line}; its reply ended {old!r}, and now {new!r}"
    return f"{line}; its reply ends as before" if new else line


def _total(before: Sequence[Rollout], after: Sequence[Rollout]) -> str:
    """A batch is so small that its interval would hide even a saving on every task."""
    pairs = pair_up(before, after)
    saving, _ = saving_of(pairs)
    if saving is None:
        return "In all: nothing to compare"
    cheaper = sum(pair.optimized.cost < pair.baseline.cost for pair in pairs)
    return f"In all: {-saving:+.1%}, and cheaper on {cheaper} of {len(pairs)}"
