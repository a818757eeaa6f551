"""The docs agree with the code. `make docs` writes the command reference again."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import click
import pytest

from envopt.cli.main import cli
from envopt.cli.research import init
from tests import commands
from tests.analysis.test_profile import reply, said
from tests.depot import make_depot, script
from tests.model_server import ModelServer
from tests.workspace.trees import write

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]

OPENING = """\
# Commands

Made from `envopt COMMAND --help` by `make docs`.

`--json` prints one JSON object on stdout, and progress goes to stderr. The exit code is 0 for done, 1 for
failed and 2 for bad input. Any option can stand in `envopt.toml` in the current folder: at the top for every
command that has it, or under `[COMMAND]`. `NO_COLOR` is honoured. For shell completion, add
`eval "$(_ENVOPT_COMPLETE=bash_source envopt)"` to `~/.bashrc` (likewise `zsh_source`, `fish_source`).
"""


def all_commands(command=cli, name="envopt"):
    if not isinstance(command, click.Group):
        return {name: command} | ({f"{name} init": init} if name == "envopt research" else {})
    context = click.Context(command)
    found = {}
    for child in command.list_commands(context):
        found |= all_commands(command.get_command(context, child), f"{name} {child}")
    return found


def reference():
    """An option that several commands share is explained once."""
    options = {
        name: [
            param.get_help_record(click.Context(command))
            for param in command.params
            if isinstance(param, click.Option)
        ]
        for name, command in all_commands().items()
    }
    every = [record for records in options.values() for record in records]
    shared = [record for record in dict.fromkeys(every) if every.count(record) > 1]
    parts = [OPENING]
    for name, command in all_commands().items():
        usage = " ".join([name, *command.collect_usage_pieces(click.Context(command))[1:]])
        parts += [f"## {usage}\n", " ".join(command.help.split()) + "\n"]
        parts += table([record for record in options[name] if record not in shared])
        if also := [f"`{record[0].split()[0]}`" for record in options[name] if record in shared]:
            parts.append(f"[Shared options](#shared-options): {', '.join(also)}\n")
    return "\n".join([*parts, "## Shared options\n", *table(shared)])


def table(records):
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in record] for record in records]
    rows = "".join(f"| `{flag}` | {text} |\n" for flag, text in cells)
    return [f"| Option | |\n|---|---|\n{rows}"] if rows else []


def shell_lines(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    return [line.strip() for block in blocks for line in block.replace("\\\n", " ").splitlines()]


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_and_options_in_a_page_exist(page):
    known = all_commands()
    for line in (line.partition(" #")[0] for line in shell_lines(page) if line.startswith("envopt ")):
        name = max((name for name in known if line.startswith(name)), key=len)
        flags = {flag for param in known[name].params for flag in param.opts + param.secondary_opts}
        assert set(re.findall(r" (--[a-z-]+)", re.sub(r"'[^']*'", "", line))) <= flags, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.+)", linked.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], anchor


@pytest.mark.isolation
@pytest.mark.long
def test_the_commands_in_the_readme_run(tmp_path):
    workspace, tasks = make_depot(tmp_path)
    tasks.rename(tmp_path / "tasks.jsonl")
    workspace.rename(tmp_path / "my-folder")
    log = "".join(json.dumps(line) + "\n" for line in (said("Hello"), reply("first")))
    home = {"HOME": str(write(tmp_path / "home", {".claude/projects/shop/s.jsonl": log}))}
    with ModelServer(script()) as server:
        for line in shell_lines(ROOT / "README.md"):
            program, *arguments = shlex.split(line, comments=True)
            if program == "make":
                recipe = subprocess.check_output(["make", "--dry-run", *arguments], cwd=ROOT, text=True)
                program, *arguments = shlex.split(recipe.splitlines()[-1])
            if os.path.basename(program) == "envopt":
                done = commands.run(*arguments, cwd=tmp_path, env=server.env | home)
                assert done.returncode == 0, f"{line}\n{done.stderr}"
    assert server.requests and list(tmp_path.glob("envopt-runs/*/report/report.html"))
    assert "envopt:begin" in (tmp_path / "my-folder/CLAUDE.md").read_text()


if __name__ == "__main__":
    (ROOT / "docs/commands.md").write_text(reference())
