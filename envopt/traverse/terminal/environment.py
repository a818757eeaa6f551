"""The `terminal` environment: a Harbor (Terminal-Bench) task, done through terminals in a second sandbox."""

import os
import posixpath
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, TypeAdapter, ValidationError, field_validator

from envopt.core.errors import BadInput, Outage, explain
from envopt.core.examples import examples_folder
from envopt.core.values import Json, Value
from envopt.sandbox.base import SandboxSettings
from envopt.tasks.harbor import find_harbor_tasks, read_harbor_task
from envopt.tasks.harbor_image import runs_in_image
from envopt.traverse.contract import Environment, Files, InvalidAction, Observation, Opening, Score, Setting
from envopt.traverse.terminal import transfer
from envopt.traverse.terminal.confirm import confirm_once
from envopt.traverse.terminal.machine import ImageMachine, PlainMachine
from envopt.traverse.terminal.screen import HISTORY_LINES, KEYS, Terminal, key_text

MOST_TERMINALS = 16

DESCRIPTION = """\
# Terminal

Do the task below on another machine. Your own files and shell are not on it: you reach it only by these
actions. Its first terminal, `t1`, runs bash in `{workdir}`.{time_limit}

## Actions

- `{{"id": "terminal_send", "terminal_id": "t1", "keys": [{{"text": "ls"}}, {{"key": "Enter"}}]}}` types.
  It adds no Enter, and neither waits nor shows the result. Keys: {keys}, and `C-c` and the like.
- `{{"id": "terminal_read", "terminal_id": "t1", "view": "screen", "wait_ms": 500}}` waits (0 to 2000 ms),
  then gives `screen.txt`. With `"view": "history"` it gives the last `"lines"` (1 to 2000, by default 200).
- `{{"id": "terminal_new"}}` opens another terminal.
- `{{"id": "get_file", "path": "/absolute/path"}}` gives a file as an observation.
- `{{"id": "send_path", "path_local": "relative/path", "path_sandbox": "/absolute/path"}}` copies a file or
  folder there from your workspace. Folders merge. Links and special files are refused.
- `{{"id": "finish"}}` ends the game. The machine is then graded, and you are not told the result.

## Task

{instruction}
"""


class Keys(Value):
    text: str | None = None
    key: str | None = None


class Send(Value):
    id: Literal["terminal_send"]
    terminal_id: str = "t1"
    keys: list[Keys] = Field(min_length=1)


class Read(Value):
    id: Literal["terminal_read"]
    terminal_id: str = "t1"
    view: Literal["screen", "history"] = "screen"
    lines: int = Field(200, ge=1, le=HISTORY_LINES)
    wait_ms: int = Field(0, ge=0, le=2000)


class GetFile(Value):
    id: Literal["get_file"]
    path: str = Field(pattern=r"^[^\x00]+$")


class SendPath(Value):
    id: Literal["send_path"]
    path_local: str = Field(pattern=r"^[^\x00]+$")
    path_sandbox: str = Field(pattern=r"^[^\x00]+$")


class Plain(Value):
    id: Literal["terminal_new", "finish"]


Action = Send | Read | GetFile | SendPath | Plain
_IDS = [id for kind in get_args(Action) for id in get_args(kind.model_fields["id"].annotation)]
_ACTION: TypeAdapter[Action] = TypeAdapter(Annotated[Action, Field(discriminator="id")])


class TerminalOptions(Value):
    tasks: Path = examples_folder() / "terminal"
    """A task's folder, a folder of tasks, or the name of a bundled task."""
    images: bool = False
    """Run every task in its own image, and not only those that are seen to need it."""
    keep_running: bool = False
    """Leave the agent's processes running during the tests, even if the solution needs none."""

    @field_validator("tasks")
    @classmethod
    def _find_bundled(cls, tasks: Path) -> Path:
        bundled = examples_folder() / "terminal" / tasks
        return bundled if not os.path.exists(tasks) and os.path.isdir(bundled) else tasks


class TerminalEnvironment(Environment):
    Options = TerminalOptions
    start_seconds = 86_400
    """The build, the solution and the tests that are tried first each have the task's own limit."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        task = read_harbor_task(_task_folders(setting.options)[setting.game])
        in_image = runs_in_image(task, setting.sandbox, setting.options.images)
        self._machine = (ImageMachine if in_image else PlainMachine)(task, setting)
        self._keep_running = setting.options.keep_running
        self._terminals: dict[str, Terminal] = {}
        self._score = Score(False, 0.0)
        self.seconds = self._machine.task.agent_seconds

    @classmethod
    def games(cls, options: Any) -> list[str]:
        folders = _task_folders(options)
        if not folders:
            bundled = ", ".join(_task_folders(TerminalOptions()))
            raise BadInput(f"no task.toml is in or below {options.tasks}; the bundled tasks are {bundled}")
        for folder in folders.values():
            read_harbor_task(folder)
        return list(folders)

    @classmethod
    def require(cls, options: Any, sandbox: SandboxSettings) -> None:
        for folder in _task_folders(options).values():
            runs_in_image(read_harbor_task(folder), sandbox, options.images)

    @classmethod
    def secrets(cls, options: Any) -> list[Path]:
        return [options.tasks]

    async def start(self) -> Opening:
        machine = self._machine
        try:
            self._keep_running |= await confirm_once(type(machine), machine.task, self.setting)
            await machine.start()
        except BadInput as error:
            plain = ". If it needs its own image, write terminal:FOLDER,images" * isinstance(
                machine, PlainMachine
            )
            raise BadInput(f"the task {machine.task.name} is refused: {error}{plain}") from error
        await self._open_terminal()
        description = DESCRIPTION.format(
            workdir=machine.sandbox.description.workdir,
            time_limit=f" You have {self.seconds:g} seconds in all." if self.seconds else "",
            keys=", ".join(KEYS),
            instruction=self._machine.task.instruction,
        )
        return Opening(description, Observation({"screen.txt": await self._terminals["t1"].read(0, None)}))

    async def move(self, action: Json) -> Observation:
        if action.get("id") not in _IDS:
            raise InvalidAction(f'the "id" must be one of {", ".join(_IDS)}')
        try:
            parsed = _ACTION.validate_python(action)
        except ValidationError as error:
            raise InvalidAction(explain(error)) from error
        return Observation(await self._do(parsed), terminal=parsed.id == "finish")

    async def grade(self) -> None:
        """As in Terminal-Bench, tests that leave no reward give zero."""
        if not self._keep_running:
            # Or one of them could write the reward itself.
            self._close_terminals()
        tested = await self._machine.test(self._keep_running)
        if tested.outage:
            raise Outage(tested.outage)
        details: Json = {"no_reward": tested.no_reward} if tested.no_reward else {"rewards": tested.rewards}
        details |= {"refused_hosts": tested.refused} if tested.refused else {}
        self._score = Score(tested.passed, tested.reward, details | {"test_output": tested.output})

    def score(self) -> Score:
        return self._score

    async def stop(self) -> None:
        self._close_terminals()
        await self._machine.stop()

    async def _do(self, action: Action) -> Files:
        match action:
            case Send():
                self._terminal(action.terminal_id).send("".join(map(_typed, action.keys)))
            case Read():
                history = action.lines if action.view == "history" else None
                text = await self._terminal(action.terminal_id).read(action.wait_ms / 1000, history)
                return {f"{action.view}.txt": text}
            case GetFile():
                content = await transfer.get_file(self._machine.sandbox, action.path)
                return {posixpath.basename(action.path).replace("\\", "_")[-50:]: content}
            case SendPath():
                if self.agent_sandbox is None:
                    raise InvalidAction("this server cannot see your workspace: type the file instead")
                sandboxes = self.agent_sandbox, self._machine.sandbox
                await transfer.send_path(*sandboxes, action.path_local, action.path_sandbox)
            case Plain(id="terminal_new"):
                return {"terminal.txt": f"terminal_id: {await self._open_terminal()}\n"}
        return {}

    def _terminal(self, name: str) -> Terminal:
        if name not in self._terminals:
            raise InvalidAction(f"there is no terminal {name!r}, only {', '.join(self._terminals)}")
        return self._terminals[name]

    async def _open_terminal(self) -> str:
        if sum(not terminal.exited for terminal in self._terminals.values()) >= MOST_TERMINALS:
            raise InvalidAction(f"{MOST_TERMINALS} terminals are open already")
        name = f"t{len(self._terminals) + 1}"
        self._terminals[name] = await Terminal.open(self._machine.sandbox)
        return name

    def _close_terminals(self) -> None:
        while self._terminals:
            self._terminals.popitem()[1].close()


def _typed(keys: Keys) -> str:
    if (keys.text is None) == (keys.key is None):
        raise InvalidAction('each of the "keys" must have either "text" or "key"')
    return key_text(keys.key) if keys.key is not None else keys.text or ""


def _task_folders(options: TerminalOptions) -> dict[str, Path]:
    top = options.tasks
    return {
        top.resolve().name if folder == top else folder.relative_to(top).as_posix(): folder
        for folder in find_harbor_tasks(top)
    }
