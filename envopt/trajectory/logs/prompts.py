"""The prompts in logs that can stand alone as tasks."""

import re
from collections.abc import Iterable
from pathlib import Path

from envopt.core.values import Value
from envopt.trajectory.logs.read import Logs
from envopt.trajectory.model import Trajectory

_FEWEST_WORDS = 3
_FEWEST_CHARACTERS = 12
_LONGEST = 20_000
_INJECTED = re.compile(r"<([a-z]+[-_][\w-]+)>.*?</\1>", re.DOTALL)
_NOT_A_REQUEST = re.compile(r"/[\w:-]+(\s|$)|!|Caveat:|\[Request interrupted|<cut \d+ chars>$")
_NEEDS_CONTEXT = re.compile(
    r"^\W*(and|also|but|now|then|yes|no|ok|okay|thanks|thank you|continue|go on|go ahead|keep going|proceed|"
    r"same|again|try again|retry|undo|(do|fix|run|try) (it|that|this|the same)\W*$|this session is being)\b|"
    r"\b(as (we )?discussed|you (just|said)|where (we|you) left off)\b|"
    r"\b((previous|last) (answer|reply|conversation))\b|"
    r"\[(image|pasted text|file)\b",
    re.IGNORECASE,
)


class LoggedPrompt(Value):
    prompt: str
    project: str | None
    """The folder that the agent worked in, where the log names it."""
    session: str | None


def prompts_in_logs(paths: Iterable[str | Path]) -> list[LoggedPrompt]:
    """Each session's first request, once, unless it leans on an image or an earlier conversation.

    Later requests are left out, because they may depend on anything that came before them.
    """
    found: dict[str, LoggedPrompt] = {}
    opened = set()
    for logged in Logs(paths):
        session = logged.trajectory.session_id
        prompt = _first_request(logged.trajectory) if logged.opens_session else ""
        if not prompt or (session and session in opened):
            continue
        opened.add(session)
        if _stands_alone(prompt):
            entry = LoggedPrompt(prompt=prompt, project=logged.project, session=session)
            found.setdefault(" ".join(prompt.lower().split()), entry)
    return list(found.values())


def _first_request(trajectory: Trajectory) -> str:
    """The last thing said before the first call: a harness puts its own messages ahead of it."""
    request = ""
    for turn in trajectory.turns:
        if turn.source == "agent":
            break
        if turn.source == "user":
            if trajectory.task and trajectory.task in turn.message:
                return trajectory.task.strip()
            request = _INJECTED.sub("", turn.message).strip() or request
    return request


def _stands_alone(prompt: str) -> bool:
    # Chinese, Japanese and Thai put no spaces between words.
    long_enough = len(prompt.split()) >= _FEWEST_WORDS or not prompt.isascii()
    if not long_enough or not _FEWEST_CHARACTERS <= len(prompt) <= _LONGEST:
        return False
    return not (_NOT_A_REQUEST.match(prompt) or _NEEDS_CONTEXT.search(prompt))
