"""Apply the task's patch to the layer's copies, so that they cannot reveal the fix."""

import hashlib
import re
import shutil
from collections.abc import Mapping
from difflib import SequenceMatcher
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from envopt.rollout.patching import Edit, reset_times
from envopt.workspace.layer import CONFIG, read_config
from envopt.workspace.paths import CODE_INDEX, EARLIER_CODE_INDEX

DISTINCTIVE_CHARACTERS = 16
"""A shorter line could stand in any file, so it counts only among the lines around it."""
OWN_TOOL = ".envopt/wslib/"

_BOILERPLATE = re.compile(r"(import|from|package|use) |if __name__|#!")
_STRING_OR_COMMENT = re.compile(r"[\"'`#]|/[/*]")


class _Hunk(NamedTuple):
    """One change to a file, with the lines around it. Blank lines are left out."""

    before: list[str]
    old: list[str]
    after: list[str]
    new: list[str]


def patch_layer(layer: Path, edits: Mapping[str, Edit], folder: Path) -> Path:
    """Copy the layer to `folder`, with the edits made in whatever copies or quotes the edited files.

    Derived files stay out, for `build` to make anew. So do binary ones, which cannot be searched.
    """
    files = sorted(path for path in layer.rglob("*") if path.is_symlink() or path.is_file())
    derived = read_config(layer).derived_among(str(path.relative_to(layer)) for path in files)
    patch = _Patch(edits)
    for source in files:
        name = str(source.relative_to(layer))
        if name in derived:
            if name == CODE_INDEX and read_config(layer).build and not source.is_symlink():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, folder / EARLIER_CODE_INDEX)
            continue
        data = b"" if source.is_symlink() else source.read_bytes()
        patched = data if name == CONFIG or not data or _is_ours(name, data) else patch.apply(name, data)
        if patched is None or (name in edits and not data):
            continue
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / name, follow_symlinks=False)
        if patched != data:
            (folder / name).write_bytes(patched)
    reset_times(folder)
    return folder


def _is_ours(name: str, data: bytes) -> bool:
    """A module of `ws` as envopt wrote it is no copy of the workspace, even if that holds the same code."""
    module = resources.files("envopt") / "compiler/programs/ws" / name.removeprefix(OWN_TOOL)
    return name.startswith(OWN_TOOL) and module.is_file() and module.read_bytes() == data


class _Patch:
    def __init__(self, edits: Mapping[str, Edit]) -> None:
        self._copies = {edit.old: edit.new for edit in edits.values()}
        self._deleted = {path for path, edit in edits.items() if edit.new is None}
        self._hunks = {path: _hunks(edit) for path, edit in edits.items()}
        self._quotes: dict[str, str] = {}
        """Each distinctive line that was removed, and each old checksum, with its replacement."""
        for path, edit in edits.items():
            self._quotes |= _quotes(self._hunks[path], edit)

    def apply(self, name: str, data: bytes) -> bytes | None:
        """Return the file with the patch applied to what it quotes, or None if it must be deleted."""
        if data in self._copies:
            return self._copies[data]
        if b"\0" in data or name in self._deleted:
            return None
        text = _text(data)
        for path, hunks in self._hunks.items():
            # From the end, so that the lines before a hunk are still the old ones.
            for hunk in reversed(hunks):
                text, earlier = _with_hunk(text, hunk), text
                if name == path and text == earlier:
                    return None  # The layer's version of this file would undo the patch.
        is_program = name.endswith((".py", ".sh")) or text.startswith("#!")
        for old, new in () if name.startswith(OWN_TOOL) else self._quotes.items():
            if old in text:
                text = _in_strings(text, old, new) if is_program else text.replace(old, new)
        return text.encode(errors="surrogateescape")


def _in_strings(program: str, old: str, new: str) -> str:
    """Outside strings and comments, a lone line is the program's own code, and is the same by chance."""
    return "\n".join(
        line.replace(old, new) if _STRING_OR_COMMENT.search(line.partition(old)[0]) else line
        for line in program.split("\n")
    )


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="surrogateescape")


def _hunks(edit: Edit) -> list[_Hunk]:
    if b"\0" in edit.old:
        return []
    old, new = ([line for line in _text(data).split("\n") if line.strip()] for data in edit)
    hunks = []
    for tag, start, stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            around = next(
                (n for n in (1, 2, 4, 8) if len(_positions(old, old[max(0, start - n) : stop + n])) == 1), 16
            )
            before, after = old[max(0, start - around) : start], old[stop : stop + around]
            hunks.append(_Hunk(before, old[start:stop], after, new[new_start:new_stop]))
    return hunks


def _quotes(hunks: list[_Hunk], edit: Edit) -> dict[str, str]:
    quotes = {
        hashlib.new(kind, edit.old).hexdigest(): hashlib.new(kind, edit.new or b"").hexdigest()
        for kind in ("md5", "sha1", "sha256")
    }
    remaining = _text(edit.new)
    for hunk in hunks:
        for at, line in enumerate(map(str.strip, hunk.old)):
            if len(line) >= DISTINCTIVE_CHARACTERS and line not in remaining and not _BOILERPLATE.match(line):
                quotes[line] = hunk.new[at].strip() if at < len(hunk.new) else ""
    return quotes


def _with_hunk(text: str, hunk: _Hunk) -> str:
    wanted = [*hunk.before, *hunk.old, *hunk.after]
    if not wanted or not all(line.strip() in text for line in wanted):
        return text
    lines = text.split("\n")
    filled = [at for at, line in enumerate(lines) if line.strip()]
    for place in reversed(_positions([lines[at] for at in filled], wanted)):
        own = filled[place + len(hunk.before) :][: len(hunk.old)]
        start = own[0] if own else filled[place + len(hunk.before) - 1] + 1 if hunk.before else filled[place]
        if len(own) == len(hunk.new):
            for at, old, new in zip(own, hunk.old, hunk.new, strict=True):
                lines[at] = lines[at].replace(
                    *((old, new) if old in lines[at] else (old.strip(), new.strip()))
                )
        else:
            lines[start : own[-1] + 1 if own else start] = hunk.new
    return "\n".join(lines)


def _positions(lines: list[str], wanted: list[str]) -> list[int]:
    """Where `wanted` stands in `lines`, which may have numbers or other marks in front."""
    ends = [line.strip() for line in wanted]
    return [
        at
        for at in range(len(lines) - len(ends) + 1)
        if all(lines[at + offset].rstrip().endswith(end) for offset, end in enumerate(ends))
    ]
