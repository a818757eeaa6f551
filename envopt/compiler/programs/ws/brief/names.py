"""Several names in few tokens."""

from __future__ import annotations

import os
import re


def braced(names: list[str], most: int = 12) -> str:
    """With their common start said once, as a shell would take it: `rain_{leeds,york}`."""
    start = re.sub(r"[^_/]*$", "", os.path.commonprefix(names)) if len(names) > 1 else ""
    ends = [name[len(start) :] for name in names]
    ends = ends if len(ends) <= most else [*ends[:3], "…"]
    return f"{start}{{{','.join(ends)}}}" if start else ", ".join(ends)
