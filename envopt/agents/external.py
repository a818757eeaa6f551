"""The `external` harness: a person, or an agent that cannot be metered, picks the commands."""

from typing import TYPE_CHECKING

from envopt.agents.loop import CommandLoop
from envopt.agents.turn_queue import OpenTurn, Request
from envopt.trajectory.model import Turn

if TYPE_CHECKING:
    from envopt.agents.session import Session


class External(CommandLoop):
    metered = False

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._turn: OpenTurn | None = None
        self._running: Request | None = None

    async def wait_until_ready(self, prompt: str) -> None:
        """The clock starts when someone claims the turn."""
        if self._turn:
            self._turn.interrupt(self.opening(prompt))
            self._return_output()
        else:
            self._turn = (await self.session.runtime.turn_queue()).post(self.opening(prompt))
        self.session.runtime.emit(
            "waiting", session=self.session.plan.name, run=str(self.session.runtime.run.path)
        )
        await self._turn.claimed.wait()

    async def send(self, prompt: str) -> str:
        """If it is cancelled, the turn stays open for the next prompt, or until the session ends."""
        try:
            answer = await super().send(prompt)
        except Exception:
            await self.close()
            raise
        await self.close()
        return answer

    async def next_turn(self) -> Turn:
        assert self._turn
        self._return_output()
        request = await self._turn.requests.get()
        if request.command is None:
            request.output.set_result("")
            return Turn(source="agent", message=request.answer)
        self._running = request
        return self.bash(request.command)

    async def close(self) -> None:
        self._return_output()
        if self._turn:
            (await self.session.runtime.turn_queue()).withdraw(self._turn)
            self._turn = None

    def _return_output(self) -> None:
        if self._running and not self._running.output.done():
            self._running.output.set_result(self.turns[-1].tool_calls[0].result)
        self._running = None
