"""What this version offers to other programs: a set of names for each command, function and class.

`version-1.txt` is what `python -m tests.formats.offers` printed at the first release.
"""

import dataclasses
import inspect
import json
import pkgutil
import subprocess
import sys
import tempfile
import typing
from pathlib import Path

import click
from pydantic import BaseModel

from envopt import api
from tests.repositories import SHOP, commit
from tests.test_docs import all_commands

OPTIONS = {
    "apply": "envopt.workspace.apply:apply",
    "audit": "envopt.agents.settings:Settings",
    "evaluate": "envopt.optimize.evaluate:EvaluateOptions",
    "forecast_optimize": "envopt.optimize.options:OptimizeOptions",
    "grade": "envopt.research.options:GradeOptions",
    "import_fixes": "envopt.optimize.git_tasks:GitOptions",
    "init_problem": "envopt.research.options:GradeOptions",
    "optimize": "envopt.optimize.options:OptimizeOptions",
    "research": "envopt.research.options:ResearchOptions",
    "serve": "envopt.traverse.config:TraverseOptions",
    "synth_tasks": "envopt.optimize.synth:SynthOptions",
    "transfer": "envopt.optimize.transfer:TransferOptions",
    "traverse": "envopt.traverse.config:TraverseOptions",
}
"""What declares the `**options` of each function."""

NAMED = {
    "envopt.agents.clis.base": "Cli Launch",
    "envopt.agents.harness": "Harness",
    "envopt.compiler.content": "Content Unreadable",
    "envopt.core.errors": "BadInput EnvoptError",
    "envopt.report.model": "LayerReport",
    "envopt.report.research_page": "ResearchReport",
    "envopt.report.traverse_page": "TraverseReport",
    "envopt.traverse.contract": "Environment InvalidAction Observation Opening Score",
}
"""The classes that no signature leads to: those that the docs name, and each pipeline's report."""

WS_FILES = SHOP | {
    "stock.csv": "part,code\nbolt,7\nnut,9\n",
    "notes.md": "# Depot\n\nThe spare key hangs behind the boiler.\n",
    "models/cheap.sql": "create table cheap as select part from stock where code < 8;\n",
}
WS_CALLS = [
    ["find", "spare", "key"],
    ["sql", "select * from stock", "--seconds", "5"],
    ["tables", "--all"],
    ["read", "notes.md", "--from", "2"],
    ["brief", "code of the bolt in stock"],
    ["lineage"],
    ["locate", "discounted", "price"],
    ["symbols", "discounted"],
    ["test", "--verbose"],
]


def commands():
    for name, command in all_commands().items():
        arguments = [param for param in command.params if isinstance(param, click.Argument)]
        flags = {f"argument-{place}" for place in range(1, len(arguments) + 1)}
        for option in (param for param in command.params if isinstance(param, click.Option)):
            flags |= {*option.opts, *option.secondary_opts}
            flags |= {f"{option.opts[0]}={choice}" for choice in getattr(option.type, "choices", ())}
            flags |= {f"{option.opts[0]}..."} if option.multiple else set()
        yield name, flags
        required = (param for param in command.params if param.required)
        yield (
            f"{name} requires",
            {f"argument-{arguments.index(one) + 1}" if one in arguments else one.opts[0] for one in required},
        )


def functions(names, classes):
    for name in names:
        function = getattr(api, name)
        offered, required = parameters(function)
        if "**" in offered and name in OPTIONS:
            offered = offered - {"**"} | keywords(pkgutil.resolve_name(OPTIONS[name]))
        yield f"api.{name}", offered
        yield f"api.{name} requires", required
        if is_model(result := hints(function, classes)["return"]) and result.model_fields:
            schema = result.model_json_schema(mode="serialization")
            yield f"api.{name} JSON", set(schema_keys(schema, schema.get("$defs", {})))


def members(classes):
    for path, cls in classes.items():
        ours = (base for base in cls.__mro__ if base.__module__.startswith("envopt."))
        names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
        offered = {name for name in names if not name.startswith(("_", "model_config"))}
        if is_model(cls) or dataclasses.is_dataclass(cls):
            arguments, required = parameters(cls)
            offered |= arguments - {"**"}
            yield f"{path} requires", required
        yield path, offered


def ws_verbs(folder):
    workspace = folder / "shop"
    commit(workspace, "Open the shop", WS_FILES)
    api.build(workspace, folder / "layer")
    api.apply(folder / "layer", workspace)
    for call in WS_CALLS:
        command = [sys.executable, "-S", ".envopt/ws", *call, "--json"]
        reply = subprocess.check_output(command, cwd=workspace, stdin=subprocess.DEVNULL)
        yield f"ws {' '.join(call)} --json", set(json_keys(json.loads(reply)))


def parameters(function):
    """Those that it takes, a positional one also as PLACE=NAME, and those that it requires."""
    if is_model(function):
        fields = function.model_fields
        return set(fields), {name for name, field in fields.items() if field.is_required()}
    offered, required = set(), set()
    for place, one in enumerate(inspect.signature(function).parameters.values(), 1):
        offered.add("**" if one.kind is one.VAR_KEYWORD else one.name)
        if one.kind is one.POSITIONAL_OR_KEYWORD:
            offered.add(f"{place}={one.name}")
        if one.default is one.empty and one.kind is not one.VAR_KEYWORD:
            required.add(one.name)
    return offered, required


def keywords(declaration):
    return {name for name in parameters(declaration)[0] if name.isidentifier()}


def hints(annotated, classes):
    return typing.get_type_hints(annotated, localns={cls.__name__: cls for cls in classes.values()})


def is_model(annotation):
    return inspect.isclass(annotation) and issubclass(annotation, BaseModel)


def schema_keys(schema, definitions, prefix=""):
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    for key, child in schema.get("properties", {}).items():
        yield prefix + key
        yield from schema_keys(child, definitions, f"{prefix}{key}.")
    for child in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(child, dict):
            yield from schema_keys(child, definitions, prefix)


def json_keys(value, prefix=""):
    if isinstance(value, list):
        for item in value:
            yield from json_keys(item, prefix)
    elif isinstance(value, dict):
        for key, child in value.items():
            yield prefix + key
            yield from json_keys(child, f"{prefix}{key}.")


def public_classes(names):
    """Those that the docs name or a function takes or returns, and the classes of their fields."""
    paths = [f"{module}:{name}" for module, listed in NAMED.items() for name in listed.split()]
    waiting = [*map(pkgutil.resolve_name, [*paths, *OPTIONS.values()])]
    waiting += [getattr(api, name) for name in names if name != "apply"]
    found = {}
    while waiting:
        one = waiting.pop()
        waiting += one if isinstance(one, list) else typing.get_args(one)
        if inspect.isfunction(one):
            waiting += typing.get_type_hints(one).values()
        elif inspect.isclass(one) and one.__module__.startswith("envopt.") and one not in found.values():
            found[f"{one.__module__}:{one.__name__}"] = one
            if is_model(one) or dataclasses.is_dataclass(one):
                waiting += typing.get_type_hints(one).values()
    return dict(sorted(found.items()))


if __name__ == "__main__":
    classes = public_classes(dir(api))
    with tempfile.TemporaryDirectory() as scratch:
        for subject, names in (
            *commands(),
            *functions(dir(api), classes),
            *members(classes),
            *ws_verbs(Path(scratch)),
        ):
            print(f"{subject} | {' '.join(sorted(names))}".rstrip())
