"""The options that every pipeline shares. Each field is the command-line option of its name."""

import os
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError

from envopt.core.errors import BadInput
from envopt.core.values import Value
from envopt.gateway.output_limit import DEFAULT_MAX_OUTPUT_TOKENS
from envopt.sandbox.base import Backend, SandboxSettings
from envopt.trajectory.model import CLI_HARNESS

AbsolutePath = Annotated[str, BeforeValidator(lambda path: os.path.abspath(os.path.expanduser(path)))]
"""So that a run can be resumed from any folder."""


class Limits(Value):
    """What one session may use."""

    seconds: float = 1800
    """For each `send`."""
    turns: int | None = 100
    """Model calls in the whole session."""
    command_seconds: float = 120
    """For each command of `shell`, `probe` and `external`."""


class Settings(Value):
    budget: float | None = Field(None, ge=0)
    price: tuple[str, ...] = ()
    jobs: int = Field(4, ge=1)
    max_output_tokens: int | None = Field(None, ge=1)
    """Without it, the limit grows with each agent's model and effort."""
    harness_tokens: int = Field(CLI_HARNESS, ge=1, le=1_000_000)
    allow_model: tuple[str, ...] = ()
    provider_tools: bool = False
    agent_home: AbsolutePath | None = None
    agent_command: str | None = None
    sandbox: Backend = "auto"
    tool: tuple[AbsolutePath, ...] = ()
    image: str | None = None
    memory: int = Field(4096, ge=16)
    allow_host: tuple[str, ...] = ()
    allow_unisolated: bool = False
    hidden: tuple[AbsolutePath, ...] = ()
    """Host paths that no sandbox may see, such as the task file."""

    @property
    def least_output_tokens(self) -> int:
        """The limit on a reply that a call must have the money for."""
        return self.max_output_tokens or DEFAULT_MAX_OUTPUT_TOKENS

    @classmethod
    def parse(cls, **options: Any) -> Self:
        """None stands for an option's default. A complaint names the option as the command line does."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            flag = str(problem["loc"][0]).replace("_", "-")
            raise BadInput(f"--{flag} {problem['input']}: {problem['msg'].lower()}") from error

    def sandbox_settings(self) -> SandboxSettings:
        return SandboxSettings(
            backend=self.sandbox,
            tools=self.tool,
            image=self.image,
            memory_mb=self.memory,
            allow_hosts=self.allow_host,
            allow_unisolated=self.allow_unisolated,
        )
