"""The command loop of `shell`, `probe` and `external`, which differ only in who picks the next command."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from envopt.agents.harness import Harness, LimitReached
from envopt.sandbox.base import Result
from envopt.trajectory.model import ToolCall, Trajectory, Turn

if TYPE_CHECKING:
    from envopt.agents.session import Session

OUTPUT_CHARACTERS = 16_000


class CommandLoop(Harness):
    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self.turns: list[Turn] = []

    @abstractmethod
    async def next_turn(self) -> Turn:
        """What to do after `self.turns`: tool calls, or a message alone, which is the answer."""

    async def send(self, prompt: str) -> str:
        self.turns.append(Turn(source="user", message=self.opening(prompt)))
        most = self.session.plan.limits.turns
        while most is None or sum(turn.source == "agent" for turn in self.turns) < most:
            turn = await self.next_turn()
            self.turns.append(turn)
            if not turn.tool_calls:
                return turn.message
            for call in turn.tool_calls:
                await self._execute(call)
        raise LimitReached(f"no answer after {most} turns")

    def opening(self, prompt: str) -> str:
        """The user's turn. With no system prompt to follow, the instructions go before the first prompt."""
        if self.turns or not (instructions := self.session.instructions()):
            return prompt
        return f"{instructions}\n\n{prompt}"

    def transcript(self) -> Trajectory | None:
        agent = self.session.plan.agent
        return Trajectory(harness=agent.harness, model=agent.model, turns=self.turns)

    def bash(self, command: str) -> Turn:
        call = ToolCall(id=f"call-{len(self.turns)}", name="bash", arguments={"command": command})
        return Turn(source="agent", tool_calls=[call])

    async def _execute(self, call: ToolCall) -> None:
        command = call.arguments.get("command")
        if call.name != "bash" or not isinstance(command, str) or "\0" in command:
            call.result, call.failed = 'The only tool is bash, and it takes {"command": "..."}.', True
            return
        seconds = self.session.plan.limits.command_seconds
        result = await self.session.sandbox.exec(
            f"exec 2>&1\n{command}", timeout=seconds, env=self.session.env
        )
        call.result, call.failed = _as_seen(result, seconds), result.exit_code != 0


def _as_seen(result: Result, seconds: float) -> str:
    output = (result.stdout + result.stderr).rstrip("\n")
    if len(output) > OUTPUT_CHARACTERS:
        end = OUTPUT_CHARACTERS // 4
        output = f"{output[: OUTPUT_CHARACTERS - end]}\n[output truncated]\n{output[-end:]}"
    if result.timed_out:
        return f"{output}\n[ended after {seconds:g} seconds]".lstrip("\n")
    if result.exit_code:
        return f"{output}\n[exit code {result.exit_code}]".lstrip("\n")
    return output or "[no output]"
