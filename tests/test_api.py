"""`envopt.api` can be explored from Python, and the command line stays quick to start."""

import inspect
import pydoc
import re
import subprocess
import sys
import types
import typing

import pytest

from envopt import api
from envopt.core.flags import declared
from tests import commands, keywords
from tests.analysis.test_profile import reply, write
from tests.depot import AGENT, make_depot
from tests.model_server import PRICE
from tests.test_docs import all_commands

FUNCTIONS = {name: found for name in api.__all__ if inspect.isfunction(found := getattr(api, name))}


def test_help_shows_every_function_and_its_options():
    text = pydoc.plain(pydoc.render_doc(api))
    for name, function in FUNCTIONS.items():
        assert f"\n    {name}(" in text and inspect.getdoc(function)
    assert "max_turns: int = 100" in text and "max_turns: Model calls in a rollout." in text
    assert "hook" in inspect.signature(api.apply).parameters


def test_every_result_class_is_exported():
    results = {typing.get_type_hints(function)["return"].__name__ for function in FUNCTIONS.values()}
    assert results - set(api.__all__) == {"str", "Value"}


def test_type_checkers_know_each_option():
    assert keywords.FILE.read_text() == keywords.source(), "run `make docs`"
    for function in (function for function in FUNCTIONS.values() if "__signature__" in vars(function)):
        spec = inspect.getfullargspec(types.FunctionType(function.__code__, {}))
        (known,) = typing.get_args(function.__annotations__[spec.varkw])
        shown = inspect.signature(function).parameters.keys() - {spec.varkw, *spec.args, *spec.kwonlyargs}
        assert known.__optional_keys__ == shown


@pytest.mark.parametrize("name", ["optimize", "evaluate", "research", "traverse"])
def test_a_command_and_its_function_have_the_same_options_and_defaults(name):
    options = getattr(api, f"{name.capitalize()}Options")
    parameters = inspect.signature(FUNCTIONS[name]).parameters
    assert {param.name for param in all_commands()[f"envopt {name}"].params} >= declared(options).keys()
    assert {name: parameters[name].default for name in declared(options)} == options.parse().model_dump(
        exclude={"hidden", "review"}
    )


@pytest.mark.parametrize("arguments", [["--help"], ["optimize", "--help"]])
def test_help_on_the_command_line_loads_no_pydantic(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "envopt", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imports and "pydantic" not in imports


@pytest.mark.isolation
def test_a_run_and_a_profile_load_no_extra_and_no_library_of_the_reports(tmp_path, server):
    def loaded(*arguments):
        with commands.start(*arguments, "--json", env={"PYTHONPROFILEIMPORTTIME": "1"}) as process:
            imports = process.communicate()[1]
        assert process.returncode == 0, imports
        return set(re.findall(r"\| +(\w+)\.\w+$", imports, re.MULTILINE))

    workspace, tasks = make_depot(tmp_path, ["test"])
    paid = ["--target", AGENT, "--price", PRICE, "--budget", 1]
    found = loaded("evaluate", workspace, "--tasks", tasks, *paid, "--out", tmp_path / "run")
    write(tmp_path / "logs/s.jsonl", reply("a"))
    found |= loaded("profile", tmp_path / "logs")
    assert "sqlite_utils" in found and not found & {"botocore", "google", "matplotlib", "numpy", "pandas"}
