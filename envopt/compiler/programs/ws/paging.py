"""Long output, a screen at a time, unless another command or a file takes it."""

from __future__ import annotations

import os
import stat

SCREEN_CHARACTERS = 7000


def screen(lines: list[str], start: int) -> str:
    """From line `start`, counted from 1."""
    shown: list[str] = []
    length = 0
    for line in lines[start - 1 :]:
        if length > SCREEN_CHARACTERS:
            end = start + len(shown)
            shown.append(f"(cut at line {end - 1} of {len(lines)}: add --from {end}, or --all)")
            break
        shown.append(line)
        length += len(line) + 1
    return "\n".join(shown)


def is_piped() -> bool:
    """Whether the output goes to another command's input, or to a file of its own.

    An agent's harness collects output through a pipe too, so that a pipe alone proves nothing.
    """
    output = os.fstat(1)
    if not stat.S_ISFIFO(output.st_mode) or not os.path.isdir("/proc/self/fd"):
        is_stream = stat.S_ISREG(output.st_mode) or stat.S_ISFIFO(output.st_mode)
        return is_stream and not os.path.samestat(output, os.fstat(2))
    for process in filter(str.isdigit, os.listdir("/proc")):
        try:
            if os.readlink(f"/proc/{process}/fd/0") == f"pipe:[{output.st_ino}]":
                return True
        except OSError:  # It has ended, or is another user's.
            continue
    return False
