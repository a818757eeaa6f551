"""The options that every pipeline shares, validated."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ValidationError

from envopt.agents.flags import SettingsFlags
from envopt.core.errors import BadInput
from envopt.core.flags import absolute
from envopt.core.values import Value
from envopt.gateway.output_limit import DEFAULT_MAX_OUTPUT_TOKENS
from envopt.sandbox.base import SandboxSettings


class Limits(Value):
    """What one session may use."""

    seconds: float = 1800
    """For each `send`."""
    turns: int | None = 100
    """Model calls in the whole session."""
    command_seconds: float = 120
    """For each command of `shell`, `probe` and `external`."""


class Settings(SettingsFlags, Value):
    hidden: Annotated[tuple[str, ...], BeforeValidator(absolute)] = ()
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


class TaskSettings(Settings):
    """Of the commands that can run Harbor tasks."""

    verifier_host: tuple[str, ...] = ()

    def sandbox_settings(self) -> SandboxSettings:
        return super().sandbox_settings().model_copy(update={"verifier_hosts": self.verifier_host})
