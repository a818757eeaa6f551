"""An agent: a harness, a model and a reasoning effort."""

import re
from typing import Self

from envopt.core.choices import Surface
from envopt.core.errors import BadInput
from envopt.core.values import Value

_SPEC = re.compile(
    r"(?P<harness>[\w.-]+)(:(?P<provider>[\w.-]+)/(?P<model>\S+?)(@(?P<effort>[a-z]+))?)?",
)


class Agent(Value):
    harness: str
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    surface: Surface = "default"
    version: str = ""
    """The harness's own, so that results are never reused across an upgrade."""

    @classmethod
    def parse(cls, spec: str) -> Self:
        match = _SPEC.fullmatch(spec.strip())
        if not match:
            raise BadInput(
                f"cannot read the agent {spec!r}: write HARNESS[:PROVIDER/MODEL[@EFFORT]], "
                "such as shell:openai/gpt-5.5@low"
            )
        return cls.model_validate(match.groupdict())

    def __str__(self) -> str:
        model = f":{self.provider}/{self.model}" if self.model else ""
        return self.harness + model + (f"@{self.effort}" if self.effort else "")
