"""What a layer's programs do when they are run, in a sandbox: its brief, and calls that agents have made."""

import re
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from envopt.core.display import shorten
from envopt.core.files import digest_file
from envopt.optimize.checks.case import Case, Finding
from envopt.optimize.checks.memorized import says_answer
from envopt.rollout.layer import Layer, LayerFault
from envopt.sandbox.base import Sandbox
from envopt.tasks.task import Task
from envopt.trajectory.model import ToolCall, Trajectory
from envopt.workspace.paths import LAYER_FOLDER

BRIEFS = 12
REPLAYS = 60
REPLAY_SECONDS = 120
CANNOT_RUN = (126, 127)

_WRITES = re.compile(
    r">\s*(?!/dev/)[\w~$-]*[./][a-z]|\b(tee|cp|mv|cd|write|edit|apply_patch)\b", re.IGNORECASE
)
_CRASH = re.compile(r"Traceback \(most recent call last\)|SyntaxError|Segmentation fault")


async def try_briefs(case: Case, sandbox: Sandbox, scratch: Path) -> AsyncIterator[Finding]:
    layer = Layer.load(case.blobs, case.layer)
    try:
        for task in case.tasks[:BRIEFS] or [Task(id="any", prompt="What is in this workspace?")]:
            brief = await layer.brief(sandbox, task.prompt)
            if says_answer(task, brief):
                reworded = await layer.brief(sandbox, _reword(task.prompt))
                if len(reworded) < len(brief) / 2 and not says_answer(task, reworded):
                    yield Finding(
                        kind="keyed", text="the brief answers a training prompt, but not a rewording of it"
                    )
    except LayerFault as fault:
        yield Finding(kind="crash", text=str(fault))
    changes = await sandbox.changes(scratch)
    edited = (
        path
        for path, entry in case.originals.items()
        if path not in case.entries and (scratch / path).is_file() and not (scratch / path).is_symlink()
        and digest_file(scratch / path) != entry.blob
    )  # fmt: skip
    for path in (*changes.deleted, *edited):
        if not path.startswith(f"{LAYER_FOLDER}/"):
            yield Finding(kind="unreachable", text=f"the brief command deletes or changes {path}")


async def replay_calls(case: Case, sandbox: Sandbox, *, stateful: bool) -> AsyncIterator[Finding]:
    """A call of one of the layer's files that worked in training must still work.

    On services, which refuse writes here, a call may fail for its state's sake, and so need only run.
    """
    for command, recorded in list(_recorded_calls(case).items())[-REPLAYS:]:
        result = await sandbox.exec(f"exec 2>&1\n{command}", timeout=REPLAY_SECONDS)
        shown = shorten(command, 120)
        failed = result.exit_code in CANNOT_RUN if stateful else result.exit_code
        if failed or (_CRASH.search(result.stdout) and not _CRASH.search(recorded)):
            yield Finding(kind="crash", text=f"`{shown}` worked before, and now {result.describe_failure()}")
        elif (
            re.match(r"\S+ sql [^|;&]*$", command)
            and not _numbers(result.stdout) & _numbers(recorded)
            and _numbers(recorded)
        ):
            yield Finding(kind="changed", rejects=False, text=f"`{shown}` now gives other numbers")


def _recorded_calls(case: Case) -> dict[str, str]:
    """Only those of files that the layer still has, or that its guide still names."""
    calls = {}
    for call in (call for found in case.trajectories for call in _self_contained_calls(found)):
        command = _command(call)
        used = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", command)}
        own = {word for word in used if word.startswith(f"{LAYER_FOLDER}/") or word in case.entries}
        if (
            own
            and not call.failed
            and call.result
            and all(path in case.entries or path in case.guide for path in own)
        ):
            calls[command] = call.result
    return calls


def _self_contained_calls(trajectory: Trajectory) -> Iterator[ToolCall]:
    """Up to the first that may have written a file which later ones need."""
    for call in (call for turn in trajectory.calls() for call in turn.tool_calls):
        yield call
        if _WRITES.search(_command(call) or call.name):
            return


def _command(call: ToolCall) -> str:
    command = call.arguments.get("command") or call.arguments.get("cmd")
    return command if isinstance(command, str) else ""


def _reword(prompt: str) -> str:
    """Change the prompt's text without changing its meaning."""
    words = prompt.split()
    return " ".join(["Please:", *words[:2], "", *words[2:-1], "", *words[-1:], "Thanks."])


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:\.\d+)?", text))
