"""Sees one assignment through: its deadline, a person's interruptions, and a fresh context when one ends."""

import asyncio
import json
import shlex
import time

from envopt.agents.session import Plan, Reply, Session, open_session
from envopt.agents.settings import Limits
from envopt.core.errors import Outage
from envopt.core.files import remove_tree, write_atomically
from envopt.research import prompt
from envopt.research.context import TICK_SECONDS, ResearchContext
from envopt.research.grader import export_mount_paths
from envopt.research.history import history_for
from envopt.research.problem import DATA
from envopt.research.records import Assignment, Question, Round, State
from envopt.research.routes import Routes
from envopt.rollout.layer import LayerFault
from envopt.sandbox.base import Mount
from envopt.trajectory.atif import to_atif
from envopt.workspace.manifest import copy_entry, materialize, read_manifest

TURNS_A_CONTEXT = 200
NUDGES = 2
FRUITLESS_CONTEXTS = 3
LONGEST_WARNING_SECONDS = 300
TRANSCRIPT_SECONDS = 2


async def carry_out(context: ResearchContext, id: str) -> Assignment:
    """Work that ran out of time or money goes on if there is more of it now. Other ended work is skipped."""
    async with context.slots:
        if context.assignment(id).state in ("done", "stopped"):
            return context.assignment(id)
        context.update(id, state="working", detail="")
        _lay_out_folder(context, id)
        await Supervisor(context, id).work()
    await context.scoreboard.keep(id)
    await context.scoreboard.finish(id)
    ended = context.assignment(id)
    context.note(f"{id}: {ended.state}" + (f" ({ended.detail})" if ended.detail else ""))
    return ended


class Supervisor:
    def __init__(self, context: ResearchContext, id: str) -> None:
        self._context, self._id = context, id
        self._routes = Routes(context, id).by_name()
        self._delivered = 0
        self._nudges = 0
        self._fruitless = 0
        self._unsent = ""
        limit = min(
            context.options.seconds_for(self._now.role), self._now.seconds + context.run_seconds_left()
        )
        self._warn_at = min(LONGEST_WARNING_SECONDS, limit / 4)

    @property
    def _now(self) -> Assignment:
        return self._context.assignment(self._id)

    async def work(self) -> None:
        while await self._goes_on():
            try:
                async with open_session(self._context.runtime, self._plan()) as session:
                    export_mount_paths(session.sandbox)
                    await self._converse(session)
            except Outage as error:
                await self._context_broke(str(error), fruitful=False)
        self._count(0)

    def _plan(self) -> Plan:
        context, assignment = self._context, self._context.update(self._id, contexts=self._now.contexts + 1)
        own = context.description(self._id)
        history = Mount(materialize(context.run.blobs, history_for(context.run, assignment)), "/history")
        return Plan(
            name=self._id,
            agent=context.team.taking(assignment.role),
            # One level down, so that the gateway reports the end of the share as `budget`.
            account=context.account(assignment).child(str(assignment.contexts)),
            limits=Limits(seconds=1e9, turns=TURNS_A_CONTEXT, command_seconds=context.options.command_time),
            mounts=(*own.mounts, history),
            guide=context.layer.guide,
            routes=self._routes,
            sandbox={"settings": own.settings, "hidden": own.hidden, "log_web": own.log_web},
        )

    async def _converse(self, session: Session) -> None:
        """Returns when the assignment has ended, or needs a fresh context."""
        self._delivered = len(self._now.messages)
        opening = prompt.opening(self._context, self._now, self._warn_at)
        text, self._unsent = f"{opening}\n{self._unsent}".strip(), ""
        brief = await self._brief(session)
        while text:
            outcome, brief = await self._send(session, text, brief), ""
            text = outcome if isinstance(outcome, str) else await self._after(session, outcome)
            if "resume" not in session.harness.features:
                self._unsent = text
                return

    async def _brief(self, session: Session) -> str:
        """If the layer's program fails, the agent works without a brief, as in daily use."""
        task = f"{self._now.hypothesis}\n\n{self._context.problem.statement}".strip()
        try:
            return await self._context.layer.brief(session.sandbox, task)
        except LayerFault as fault:
            self._context.note(f"{self._id} gets no brief: {fault}")
            return ""

    async def _send(self, session: Session, text: str, brief: str) -> Reply | str:
        """The agent's reply; or, if it had to be interrupted, what to tell it next (nothing, at the end)."""
        while not self._context.runtime.unpaused.is_set() and self._now.open:
            await asyncio.sleep(TICK_SECONDS)
        turns_before, saved_at = _turns(session), time.monotonic()
        sending = asyncio.create_task(session.send(text, brief=brief))
        try:
            while True:
                before = time.monotonic()
                await asyncio.wait([sending], timeout=TICK_SECONDS)
                # Until then, an interruption would lose the prompt, and nobody has claimed an external turn.
                heard = _turns(session) > turns_before
                self._count(time.monotonic() - before if heard or session.harness.metered else 0)
                if sending.done():
                    return sending.result()
                if not await self._goes_on():
                    return ""
                if heard and (interruption := self._interruption()):
                    return interruption
                if time.monotonic() - saved_at > TRANSCRIPT_SECONDS:
                    saved_at = self._save_transcript(session)
        finally:
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)
            self._save_transcript(session)

    def _interruption(self) -> str:
        context = self._context
        if not context.runtime.unpaused.is_set():
            return prompt.CARRY_ON
        if context.seconds_left(self._now) <= self._warn_at:
            self._warn_at = -1
            return prompt.WARNING.format(left=context.left(self._id), hand_in=prompt.HAND_IN[self._now.role])
        return self._new_messages()

    def _new_messages(self) -> str:
        new, self._delivered = self._now.messages[self._delivered :], len(self._now.messages)
        return "\n\n".join(map(prompt.MESSAGE.format, new))

    async def _after(self, session: Session, reply: Reply) -> str:
        """What to tell an agent that has stopped by itself, if anything."""
        if reply.status == "budget":
            self._context.ran_out_at[self._id] = self._context.runtime.account.cap or 0
            self._end("budget", reply.detail)
            return ""
        if reply.status != "done":
            await self._context_broke(reply.detail, any(t.tool_calls for t in session.trajectory().calls()))
            return ""
        self._context.update(self._id, notes=reply.text.encode(errors="replace").decode())
        text = await self._answer() or self._new_messages()
        if not text and not await self._has_delivered() and self._nudges < NUDGES:
            self._nudges += 1
            text = prompt.NUDGE.format(
                left=self._context.left(self._id), hand_in=prompt.HAND_IN[self._now.role]
            )
        if not text:
            self._end("done")
        return text if await self._goes_on() else ""

    async def _has_delivered(self) -> bool:
        context, assignment = self._context, self._now
        if assignment.role == "propose":
            return context.run.get(Round.kind, str(assignment.round)) is not None
        await context.scoreboard.finish(self._id)
        valid = any(
            submission.grade and submission.grade.valid for submission in context.scoreboard.of(self._id)
        )
        return valid or assignment.role == "prepare" or context.submissions_left(self._id) < 1

    async def _answer(self) -> str:
        """Wait for the answer to an open question. The agent's clock stands still meanwhile."""
        context = self._context
        asked = [q for q in Question.every(context.run) if not q.delivered]
        if self._now.role != "prepare" or not asked or not self._now.open:
            return ""
        question, waited = asked[0], 0.0
        context.update(self._id, state="asking")
        options = f" ({' / '.join(question.options)})" if question.options else ""
        watch = shlex.join(["envopt", "watch", str(context.run.path)])
        context.note(f"Question: {question.text}{options}\nAnswer it in `{watch}`")
        while question.answer is None and waited < context.options.answer_time and await self._goes_on():
            await asyncio.sleep(TICK_SECONDS)
            waited += TICK_SECONDS * context.runtime.unpaused.is_set()
            question = Question.get(context.run, question.id)
        question.save(context.run, answer=question.answer or "", delivered=True)
        if self._now.open:
            context.update(self._id, state="working")
        return prompt.ANSWER.format(question.answer) if question.answer else prompt.NO_ANSWER

    async def _context_broke(self, detail: str, fruitful: bool) -> None:
        """Start a fresh context after an overflow, a crash or an outage, unless these keep recurring."""
        self._fruitless = 0 if fruitful else self._fruitless + 1
        if self._fruitless >= FRUITLESS_CONTEXTS:
            self._end("error", detail)
        else:
            self._context.note(f"{self._id} starts a fresh context: {detail}")
            await asyncio.sleep(self._fruitless)

    async def _goes_on(self) -> bool:
        if self._context.seconds_left(self._now) <= 0:
            self._end("time", "its time ran out")
        elif self._now.role == "implement" and await self._context.target_met():
            self._end("done", "the target is met")
        return self._now.open

    def _end(self, state: State, detail: str = "") -> None:
        if self._now.open:
            self._context.update(self._id, state=state, detail=detail)

    def _count(self, seconds: float) -> None:
        assignment = self._now
        account = self._context.account(assignment)
        used = {"seconds": assignment.seconds + seconds, "spent_usd": account.spent_usd}
        assignment.save(self._context.run, **used, share_usd=account.cap)

    def _save_transcript(self, session: Session) -> float:
        write_atomically(
            self._now.transcripts(self._context.run.path)[-1], json.dumps(to_atif(session.trajectory()))
        )
        return time.monotonic()


def _turns(session: Session) -> int:
    return session.grant.turns if session.harness.metered else len(session.trajectory().turns)


def _lay_out_folder(context: ResearchContext, id: str) -> None:
    """Fill the folder only before an agent has used it: a link of its making could redirect a write."""
    if context.assignment(id).contexts:
        return
    folder = context.scoreboard.folder(id)
    remove_tree(folder)
    folder.mkdir(parents=True)
    for path, entry in read_manifest(context.run.blobs, context.problem.public).items():
        if not path.startswith(f"{DATA}/"):
            copy_entry(context.run.blobs, entry, folder / path)
    if (materialize(context.run.blobs, context.problem.public) / DATA).is_dir():
        (folder / DATA).symlink_to(f"../problem/{DATA}")
