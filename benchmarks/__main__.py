"""Each module here that has a click command named `main` is a benchmark."""

import importlib
import os
import pkgutil
import subprocess
import sys
import time

import click

import benchmarks

NEED_A_MODEL = ("local-model", "tenacity", "trial")

if sys.argv[1:2] != ["trial"]:
    os.environ["ENVOPT_NO_READ_CACHE"] = "1"  # A build that is timed reads its files.

group = click.Group(help=benchmarks.__doc__)
for module in pkgutil.iter_modules(benchmarks.__path__):
    if module.name != "__main__":
        command = getattr(importlib.import_module(f"benchmarks.{module.name}"), "main", None)
        if command:
            group.add_command(command, module.name.replace("_", "-"))
names = [name for name in group.commands if name not in NEED_A_MODEL]


@group.command("all")
@click.option("--skip", multiple=True, type=click.Choice(names), help="Leave this one out.")
def run_all(skip: tuple[str, ...]) -> None:
    """Every benchmark that needs no real model, one after another, each in a process of its own."""
    failed = []
    for name in (name for name in names if name not in skip):
        click.echo(f"== {name}")
        started = time.monotonic()
        if subprocess.run([sys.executable, "-m", "benchmarks", name]).returncode:
            failed.append(name)
        click.echo(f"({time.monotonic() - started:.0f} s)\n")
    if failed:
        raise click.ClickException(f"these did not finish: {', '.join(failed)}")


group()
