"""Several names in few tokens."""

from __future__ import annotations

import re
from itertools import takewhile


def braced(names: list[str], most: int = 12) -> str:
    """With their common start said once, as a shell would take it: `rain_{leeds,york}`."""
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names))
    start = re.sub(r"[^_/]*$", "", "".join(letters[0] for letters in shared)) if len(names) > 1 else ""
    ends = [name[len(start) :] for name in names]
    ends = ends if len(ends) <= most else [*ends[:3], "…"]
    return f"{start}{{{','.join(ends)}}}" if start else ", ".join(ends)
