"""The scripted controller. It sees whether the game moved or ended, and never gives advice."""

import asyncio
from typing import Literal

from envopt.agents.session import Reply, Session
from envopt.core.errors import Outage
from envopt.core.values import Status, Value
from envopt.traverse import variants
from envopt.traverse.referee import Referee
from envopt.traverse.variants import Variant

MOST_RECOVERIES = 10
MOST_CRASHES_IN_A_ROW = 3
"""With no action between them."""
GRACE_SECONDS = 120
"""How long an agent may take to sum up once the game has ended."""

Transition = Literal["begin", "resume", "continue", "remind", "reset", "recover", "restart"]
_MESSAGES: dict[Transition, tuple[str, ...]] = {
    "begin": (variants.MAIN,),
    "resume": (variants.MAIN, variants.RESUME),
    "continue": (variants.CONTINUE,),
    "remind": (variants.CONTINUE,),
    "reset": (variants.RESET, variants.CONTINUE),
    "recover": (variants.RECOVER, variants.CONTINUE),
    "restart": (variants.MAIN, variants.RESTART),
}


class Outcome(Value):
    status: Status
    ending: str
    detail: str = ""


class Controller:
    def __init__(
        self, session: Session, referee: Referee, variant: Variant, seconds: float, reminders: int
    ) -> None:
        self._session, self._referee, self._variant = session, referee, variant
        self._seconds_left, self._reminders = seconds, reminders
        self.transitions: list[Transition] = []
        self._idle_returns = 0
        self._crashes = 0
        self._crashes_in_a_row = 0

    async def play(self, brief: str = "") -> Outcome:
        following: Transition | Outcome = "resume" if self._referee.step else "begin"
        while not isinstance(following, Outcome):
            try:
                await self._prepare(following)
                step = self._referee.step
                reply = await self._send(following, brief)
            except Outage as error:
                return Outcome(status="error", ending="fault", detail=self._referee.fault or str(error))
            following = self._ending(reply) or self._after(reply, acted=self._referee.step > step)
        return following

    def _ending(self, reply: Reply) -> Outcome | None:
        if self._referee.ending == "fault":
            return Outcome(status="error", ending="fault", detail=self._referee.fault)
        if self._referee.ending:
            status: Status = "done" if self._referee.ending == "terminal" else "limit"
            return Outcome(status=status, ending=self._referee.ending)
        if self._session.grant.stopped.is_set():
            ending = {"limit": "cost", "budget": "budget"}.get(reply.status, "outage")
            return Outcome(status=reply.status, ending=ending, detail=reply.detail)
        return Outcome(status="limit", ending="time") if self._seconds_left <= 0 else None

    def _after(self, reply: Reply, acted: bool) -> Transition | Outcome:
        """Only an action clears the count of idle returns, so no crash can undo a reminder."""
        if acted:
            self._idle_returns = self._crashes_in_a_row = 0
        if reply.status != "done":
            return self._after_crash(reply)
        if self._referee.awaits_reset:
            return "reset"
        # The first prompt is followed by a plain continuation, whatever came of it.
        self._idle_returns += not acted and len(self.transitions) > 1
        if self._idle_returns > self._reminders:
            return Outcome(status="done", ending="stuck", detail=reply.text[:500])
        return "remind" if self._idle_returns else "continue"

    def _after_crash(self, reply: Reply) -> Transition | Outcome:
        self._crashes += 1
        self._crashes_in_a_row += 1
        if self._crashes > MOST_RECOVERIES or self._crashes_in_a_row >= MOST_CRASHES_IN_A_ROW:
            return Outcome(status=reply.status, ending="crashes", detail=reply.detail)
        # A conversation that cannot even be resumed is broken, or too long for the model.
        broken = self._crashes_in_a_row > 1 and self._session.harness.metered
        return "restart" if broken else "recover"

    async def _prepare(self, transition: Transition) -> None:
        if transition == "reset":
            await self._referee.reset()
        elif transition == "restart":
            await self._session.harness.close()
            self._session.harness = type(self._session.harness)(self._session)

    async def _send(self, transition: Transition, brief: str) -> Reply:
        session = self._session
        self.transitions.append(transition)
        session.runtime.emit("transition", episode=session.plan.name, to=transition, step=self._referee.step)
        if self._referee.ending:
            return Reply(status="done")
        parts = [*_MESSAGES[transition], self._variant.instruction]
        if transition in ("remind", "recover", "restart") and self._idle_returns:
            parts.insert(-1, variants.REMIND if self._idle_returns == self._reminders else variants.NUDGE)
        if transition not in ("continue", "remind"):
            parts.append(await self._synchronize())
        fresh = transition in ("begin", "resume", "restart")
        message = session.send("\n\n".join(parts), brief=brief if fresh else "", timeout=self._seconds_left)
        working, lingering = asyncio.create_task(message), asyncio.create_task(self._linger())
        try:
            await asyncio.wait([working, lingering], return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()
            lingering.cancel()
            await asyncio.wait([working, lingering])
        reply = Reply(status="done") if working.cancelled() else working.result()
        self._seconds_left -= reply.seconds
        return reply

    async def _synchronize(self) -> str:
        """The client's output. The agent may have broken its own client, which is then its own to mend."""
        result = await self._session.sandbox.exec("./client start 2>&1", timeout=60, env=self._session.env)
        if result.exit_code and len(self.transitions) == 1:
            raise Outage(f"the client did not start in the sandbox: {result.stdout[-300:].strip()}")
        return f"The client says:\n{result.stdout[-20_000:].rstrip()}"

    async def _linger(self) -> None:
        await self._referee.ended.wait()
        await asyncio.sleep(0 if self._referee.fault else GRACE_SECONDS)
