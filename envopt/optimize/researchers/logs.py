"""What the user's own logs show, for the researcher. It quotes commands, and no prompt or result."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from envopt.analysis.breakdown import describe
from envopt.analysis.groups import Spending
from envopt.analysis.meter import Meter
from envopt.core.display import counted, plain
from envopt.core.errors import BadInput
from envopt.core.secrets import mask
from envopt.tasks.task import Task
from envopt.trajectory.logs.read import Logs
from envopt.trajectory.tokens import ESTIMATE, token_counter

_ALIKE = 0.8
"""A message with this share of a task's words may be that task, reworded."""
_NAMED = 12


def digest_logs(paths: Sequence[str], workspace: Path, held_out: Sequence[Task]) -> str:
    """If some conversations took place in the workspace, the others are left out."""
    prompted, behind, here = _sort_sessions(Logs(paths), workspace, held_out)
    # A conversation whose log shows no prompt cannot be told from a held-out task's.
    wanted = (prompted & here if here else prompted) - behind
    counter = token_counter(ESTIMATE)
    metered, estimated = Spending(counter, Meter(None), [], None), Spending(counter, None, [], None)
    for number, logged in enumerate(Logs(paths)):
        if (logged.trajectory.session_id or number) in wanted:
            (metered if logged.metered else estimated).add(logged)
    if not (spent := [spending for spending in (metered, estimated) if spending.sessions]):
        raise BadInput(
            f"--logs: no conversation in {', '.join(paths)} can be shown to the researcher: "
            "each is behind a validation or test task, or its log holds no prompt"
        )
    left_out = f"Left out, as they may be behind held-out tasks: {counted(len(behind), 'conversation')}."
    text = "\n\n".join(["# The user's own conversations", left_out, *map(_describe, spent)])
    return plain(mask(text.replace(f"{workspace}/", ""))) + "\n"


def _sort_sessions(
    logs: Logs, workspace: Path, held_out: Sequence[Task]
) -> tuple[set[str | int], set[str | int], set[str | int]]:
    """Those with a prompt, those that may be behind a held-out task, and those in the workspace."""
    tasks = [_words(task.prompt) for task in held_out]
    gemini_name = hashlib.sha256(bytes(workspace)).hexdigest()[:12]
    prompted: set[str | int] = set()
    behind: set[str | int] = set()
    here: set[str | int] = set()
    for number, logged in enumerate(logs):
        session = logged.trajectory.session_id or number
        said = [_words(turn.message) for turn in logged.trajectory.turns if turn.source == "user"]
        if said:
            prompted.add(session)
        if any(len(task & words) >= _ALIKE * len(task) for task in tasks for words in said):
            behind.add(session)
        if logged.project and (
            logged.project == gemini_name or Path(logged.project).is_relative_to(workspace)
        ):
            here.add(session)
    origins = {logs.origin(session) for session in behind if isinstance(session, str)}
    behind |= {
        session for session in prompted if isinstance(session, str) and logs.origin(session) in origins
    }
    return prompted, behind, here


def _words(text: str) -> set[str]:
    """Each character is a word in scripts that put no spaces between words."""
    return set(re.findall(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u9fff]+", text.casefold()))


def _describe(spending: Spending) -> str:
    breakdown = spending.tally.breakdown()
    lines = [describe(breakdown, _NAMED)]
    for one in spending.audit.avoidable(breakdown.cost):
        if one.kind in ("large_results", "failed"):
            lines += [
                f"\n## {one.title}",
                *(f"- {row.share:.0%} of cost: {row.name}" for row in one.examples),
            ]
    if often := sorted(spending.audit.files_read_often().items(), key=lambda item: -len(item[1]))[:_NAMED]:
        lines.append("\n## Files read again and again")
        lines += [f"- {file}: in {counted(len(sessions), 'conversation')}" for file, sessions in often]
    return "\n".join(lines)
