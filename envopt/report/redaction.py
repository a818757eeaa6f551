"""A profile that is safe to share: its figures stay, and every name that a user chose gets a stand-in."""

import re
from collections.abc import Iterable
from typing import TypeVar

from envopt.analysis.breakdown import Carried, Shares
from envopt.analysis.groups import Group, Grouping
from envopt.analysis.profile import Profile
from envopt.core.display import counted
from envopt.report.content import Aliases
from envopt.trajectory.logs.read import Note

Row = TypeVar("Row", Carried, Group)

_PUBLIC = frozenset(
    """awk bash cargo cat curl cut diff docker edit exec_command find gh git glob go grep head jq kubectl ls
    make node npm pdftotext pip pnpm pytest python python3 read read_file rg run_shell_command sed shell sort
    sqlite3 tail task agent tree uv wc webfetch websearch write ws yarn apply_patch
    add build commit install log run show sql status test
    claude-code codex gemini opencode mini""".split()  # noqa: SIM905
)
"""Programs, their verbs, tools and harnesses that everyone has."""
_PUBLIC_MODEL = re.compile(
    r"(claude|gpt|gemini|o\d)(-([\d.]+o?|opus|sonnet|haiku|codex|mini|nano|max|pro|flash|lite|preview))*"
)
_EXAMPLES = {"start_up": "project", "instructions": "project", "same_files": "file", "searching": "command"}


def redacted(profile: Profile) -> Profile:
    names = _Names()
    gaps = sum(note.message.startswith("gap") for note in profile.notes)
    # A note may quote a path, a model or a record.
    note = f"Redaction left out {counted(len(profile.notes), 'note')}, {gaps} of them on gaps in the figures"
    avoidable = [
        one
        if one.kind == "cache_misses"
        else one.model_copy(update={"examples": names.rows(_EXAMPLES.get(one.kind, "call"), one.examples)})
        for one in profile.avoidable
    ]
    unmetered = profile.unmetered
    return profile.model_copy(
        update=names.shares(profile)
        | {
            "groups": {by: names.groups(by, groups) for by, groups in profile.groups.items()},
            "unmetered": unmetered and unmetered.model_copy(update=names.shares(unmetered)),
            "notes": (Note(message=note, count=1, files=()),) if profile.notes else (),
            "avoidable": tuple(avoidable),
            "places": (),
            "redacted": True,
        }
    )


class _Names:
    def __init__(self) -> None:
        self._aliases = Aliases()

    def of(self, kind: str, name: str) -> str:
        is_public = kind in ("command", "tool", "harness") and _PUBLIC.issuperset(name.lower().split())
        return name if is_public else self._aliases(kind, name)

    def rows(self, kind: str, rows: Iterable[Row]) -> tuple[Row, ...]:
        return tuple(row.model_copy(update={"name": self.of(kind, row.name)}) for row in rows)

    def groups(self, by: Grouping, groups: tuple[Group, ...]) -> tuple[Group, ...]:
        if by == "model":
            return tuple(group.model_copy(update={"name": self._model(group.name)}) for group in groups)
        return groups if by == "week" else self.rows(by, groups)

    def shares(self, shares: Shares) -> dict[str, object]:
        waste = (one.model_copy(update={"examples": self.rows("call", one.examples)}) for one in shares.waste)
        return {
            "files": self.rows("file", shares.files),
            "commands": self.rows("command", shares.commands),
            "tools": self.rows("tool", shares.tools),
            "waste": tuple(waste),
            "unpriced_models": tuple(map(self._model, shares.unpriced_models)),
        }

    def _model(self, name: str) -> str:
        """A deployment or a fine-tuned model may be named for its owner."""
        return name if _PUBLIC_MODEL.fullmatch(name) else self._aliases("model", name)
