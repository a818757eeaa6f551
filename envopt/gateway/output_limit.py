"""The default limit on a reply's tokens. Providers count thinking toward it, so it grows with the effort."""

import re

DEFAULT_MAX_OUTPUT_TOKENS = 8192

_BY_EFFORT = {"medium": 16_000, "high": 32_000, "xhigh": 64_000, "max": 64_000, "ultra": 64_000}
_OWN_EFFORTS = {
    "high": re.compile(r"claude-[a-z]+-(4-[5-9]|[5-9])|gemini-(2\.5|[3-9])|gpt-[5-9][\d.]*-pro"),
    "medium": re.compile(r"gpt-([5-9]|oss)|(^|/)o\d"),
}
"""The effort at which a model thinks where the agent names none."""


def scaled_limit(model: str, effort: str | None) -> int:
    effort = effort or next((name for name, models in _OWN_EFFORTS.items() if models.search(model)), "")
    return _BY_EFFORT.get(effort, DEFAULT_MAX_OUTPUT_TOKENS)
