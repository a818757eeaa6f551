"""Each module here that has a click command named `main` is a benchmark."""

import importlib
import pkgutil

import click

import benchmarks

group = click.Group(help=benchmarks.__doc__)
for module in pkgutil.iter_modules(benchmarks.__path__):
    if module.name != "__main__":
        command = getattr(importlib.import_module(f"benchmarks.{module.name}"), "main", None)
        if command:
            group.add_command(command, module.name.replace("_", "-"))
group()
