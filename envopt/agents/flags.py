"""The options that every pipeline shares."""

from typing import Annotated

from envopt.core.choices import CLI_HARNESS, Backend
from envopt.core.flags import Flag, Flags, absolute

Texts = tuple[str, ...]

VerifierHosts = Annotated[Texts, Flag("A host that only a Harbor task's tests may reach.", "HOST")]

WAIT_SECONDS = 60.0
"""For a turn, in `external next`."""


class SettingsFlags(Flags):
    budget: Annotated[float | None, Flag("The hard cap on spend. A paid agent needs it.", "USD", ge=0)] = None
    price: Annotated[
        Texts, Flag("A model's price in dollars a million tokens.", "MODEL=IN,OUT[,CACHE_READ[,CACHE_WRITE]]")
    ] = ()
    jobs: Annotated[int, Flag("Sessions at a time.", ge=1)] = 4
    max_output_tokens: Annotated[
        int | None,
        Flag("The most in one model reply.  [default: 8192, or more for a model that thinks]", ge=1),
    ] = None
    harness_tokens: Annotated[
        int, Flag("The harness's own prompt, in estimates for `probe` and `external`.", ge=1, le=1_000_000)
    ] = CLI_HARNESS
    allow_model: Annotated[Texts, Flag("Another model that a harness may call, as for subagents.")] = ()
    provider_tools: Annotated[bool, Flag("Allow tools that run at the provider, such as search.")] = False
    agent_home: Annotated[
        str | None, Flag("A home folder with your agent's instructions and skills.", "DIR", read=absolute)
    ] = None
    agent_command: Annotated[str | None, Flag("The program that `command` agents run.", "COMMAND")] = None
    sandbox: Annotated[Backend, Flag("What isolates the agent.")] = "auto"
    tool: Annotated[Texts, Flag("A program, folder or virtualenv for sandboxes.", "PATH", read=absolute)] = ()
    image: Annotated[str | None, Flag("The Docker image for sandboxes.")] = None
    memory: Annotated[int, Flag("For each sandbox.", "MB", ge=16)] = 4096
    allow_host: Annotated[Texts, Flag("A host that sandboxes may reach.", "HOST")] = ()
    allow_unisolated: Annotated[bool, Flag("Let any agent run where there is no isolation.")] = False
