"""Imported by the process that `commands.run` forks from. It does once what each command would do first."""

import gc
from importlib import import_module

from envopt.budget.prices import Prices
from envopt.core.text import decode
from envopt.core.values import Value

for name in ("optimize.start", "research.start", "traverse.start", "runs.report", "cli.main", "cli.progress"):
    import_module(f"envopt.{name}")
for name in ("matplotlib.backends.backend_svg", "matplotlib.figure", "scipy.special", "sqlite_utils"):
    import_module(name)


def build_validators(kind):
    for child in kind.__subclasses__():
        child.model_rebuild(raise_errors=False)
        build_validators(child)


build_validators(Value)
decode(b"This loads chardet's models.")
Prices().rates("gpt-4o")
gc.freeze()  # Or a collection in a fork would copy every page.
