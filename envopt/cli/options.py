"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


out_option = click.option(
    "--out", metavar="RUN", help="A new folder for the run.  [default: under ./envopt-runs]"
)

settings_options = together(
    click.option("--budget", type=float, metavar="USD", help="The hard cap on spend. A paid agent needs it."),
    click.option(
        "--price",
        multiple=True,
        metavar="MODEL=IN,OUT[,CACHE_READ[,CACHE_WRITE]]",
        help="A model's price in dollars a million tokens.",
    ),
    click.option("--jobs", type=int, help="Sessions at a time.  [default: 4]"),
    click.option(
        "--max-output-tokens",
        type=int,
        help="The most in one model reply.  [default: 8192, or more for a model that thinks]",
    ),
    click.option(
        "--harness-tokens",
        type=int,
        help="The harness's own prompt, in estimates for `probe` and `external`.  [default: 15000]",
    ),
    click.option(
        "--allow-model", multiple=True, help="Another model that a harness may call, as for subagents."
    ),
    click.option(
        "--provider-tools", is_flag=True, help="Allow tools that run at the provider, such as search."
    ),
    click.option(
        "--agent-home", metavar="DIR", help="A home folder with your agent's instructions and skills."
    ),
    click.option("--agent-command", metavar="COMMAND", help="The program that the `command` harness runs."),
    click.option(
        "--sandbox", type=click.Choice(["auto", "bubblewrap", "docker", "copy"]), help="[default: auto]"
    ),
    click.option(
        "--tool", multiple=True, metavar="PATH", help="A program, folder or virtualenv for the agent."
    ),
    click.option("--image", help="The Docker image for sandboxes."),
    click.option("--memory", type=int, metavar="MB", help="For each sandbox.  [default: 4096]"),
    click.option("--allow-host", multiple=True, metavar="HOST", help="A host that sandboxes may reach."),
    click.option("--allow-unisolated", is_flag=True, help="Let any agent run where there is no isolation."),
)
"""The fields of `agents.settings.Settings`."""

selection_options = together(
    click.option(
        "--include", multiple=True, metavar="PATTERN", help="Take only these files of the workspace."
    ),
    click.option("--exclude", multiple=True, metavar="PATTERN", help="Leave these out, as in .gitignore."),
)

cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="A Dask scheduler to run the rollouts, or `local`.  [default: local]"
)


def comparison_options(*, control: bool) -> Callable[[Command], Command]:
    return together(
        click.option(
            "--control/--no-control", default=control, help="Whether to measure the advice alone as well."
        ),
        click.option(
            "--max-pass-drop", type=float, metavar="POINTS", help="The loss that is allowed.  [default: 2]"
        ),
    )


repository_options = together(
    click.option("--ref", metavar="COMMIT", help="Take the workspace's files from this Git commit."),
    click.option(
        "--scope",
        multiple=True,
        metavar="FOLDER",
        help="Take only this part of a monorepo, and the files above it.",
    ),
)

rollout_options = together(
    click.option("--target", metavar="AGENT", help="The agent that does the tasks.  [default: probe]"),
    click.option(
        "--judge", metavar="AGENT", help="The agent that scores `rubric` tasks and unclear replies."
    ),
    click.option("--timeout", type=float, metavar="SECONDS", help="For each rollout.  [default: 1800]"),
    click.option("--max-turns", type=int, help="Model calls in a rollout.  [default: 100]"),
    click.option("--max-rollout-cost", type=float, metavar="USD", help="The cap on one rollout."),
    click.option("--brief/--no-brief", default=True, help="Whether tasks come with the layer's brief."),
    click.option("--seed", type=int, help="For the splits and batches.  [default: 0]"),
    selection_options,
    repository_options,
    cluster_option,
)
"""The further fields of `rollout.options.RolloutOptions`."""
