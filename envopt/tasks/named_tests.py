"""Runs named tests in a check's sandbox, and exits 0 only if every one of them ran and passed.

It is copied there alone, and runs on the project's Python, which may be old. Its argument is a JSON file
with the tests' `names`, and the `files` in which to look for those whose names have no path.
"""

import json
import os
import re
import subprocess
import sys
from typing import Any, List, Set  # noqa: UP035


class Outcomes:
    """A pytest plugin that runs only the wanted tests. Where a name was cut at a space, its start counts."""

    def __init__(self, names: List[str]) -> None:  # noqa: UP006
        self.wanted = set(names)
        self.unseen = set(names)
        self.failed = False

    def names_of(self, node: str) -> Set[str]:  # noqa: UP006
        return self.wanted & {node, node.split()[0], node.rpartition("::")[2]}

    def pytest_collection_modifyitems(self, items: Any) -> None:
        items[:] = [item for item in items if self.names_of(item.nodeid)]

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.failed |= report.failed
        if report.when == "call" and (report.passed or hasattr(report, "wasxfail")):
            self.unseen -= self.names_of(report.nodeid)


def main() -> Any:
    with open(sys.argv[1]) as file:
        tests = json.load(file)
    names = tests["names"]
    # As unittest prints them: "test_add (shop.tests.Basket)". One that goes by its docstring cannot be run.
    found = filter(None, (re.fullmatch(r"(\w+) \(([\w.]+?)(?:\.\1)?\)", name) for name in names))
    labels = [f"{one.group(2)}.{one.group(1)}" for one in found]
    sys.path[0] = os.getcwd()
    if labels:
        runner = ["tests/runtests.py"] if os.path.isfile("tests/runtests.py") else ["-m", "unittest"]
        path = os.pathsep.join(filter(None, [os.getcwd(), os.environ.get("PYTHONPATH")]))
        return subprocess.call([sys.executable, *runner, *labels], env=dict(os.environ, PYTHONPATH=path))

    import pytest

    files = {name.partition("::")[0] for name in names if "::" in name} or set(tests["files"])
    outcomes = Outcomes(names)
    pytest.main(["-xq", "--tb=line", *sorted(path for path in files if path.endswith(".py"))], [outcomes])
    if outcomes.failed or outcomes.unseen:
        return 1 if outcomes.failed else f"{len(outcomes.unseen)} tests did not run: {min(outcomes.unseen)}"
    return 0


if __name__ == "__main__":
    sys.exit(main())
