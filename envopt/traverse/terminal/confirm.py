"""Trying a terminal task's tests once in a run, before any agent is paid to do it."""

import asyncio
from dataclasses import replace

from envopt.core.errors import BadInput
from envopt.core.scratch import temporary_folder
from envopt.sandbox.base import Result
from envopt.tasks.harbor import SOLVE_COMMAND, HarborTask
from envopt.tasks.harbor_tests import SOLVE_SECONDS, Tested, confirm_tests
from envopt.traverse.contract import Setting
from envopt.traverse.terminal.machine import Machine


async def confirm_once(kind: type[Machine], task: HarborTask, setting: Setting) -> bool:
    """Whether its solution passes only with its processes left running. BadInput if it cannot be judged."""
    shared = setting.shared
    async with shared.setdefault("lock", asyncio.Lock()):
        if "confirmed" not in shared:
            try:
                shared["confirmed"] = await _confirm(kind, task, setting)
            except BadInput as error:
                shared["confirmed"] = error
    if isinstance(shared["confirmed"], BadInput):
        raise shared["confirmed"]
    return bool(shared["confirmed"])


async def _confirm(kind: type[Machine], task: HarborTask, setting: Setting) -> bool:
    async def trial(*, solve: bool, keep_running: bool) -> tuple[Result | None, Tested]:
        with temporary_folder() as scratch:
            machine, solving = kind(task, replace(setting, scratch=scratch)), None
            try:
                await machine.start(with_solution=solve)
                if solve:
                    seconds = task.agent_seconds or SOLVE_SECONDS
                    solving = await machine.sandbox.exec(
                        SOLVE_COMMAND, timeout=seconds, leave_running=keep_running
                    )
                return solving, await machine.test(keep_running)
            finally:
                await machine.stop()

    return await confirm_tests(trial, task.has_solution, shared=True) and task.has_solution
