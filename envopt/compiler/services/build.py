"""Adding a workspace's services to its compiled layer. It learns of them only what an agent could."""

import json
from pathlib import Path

from envopt.compiler.guide import GUIDE as CATALOG_GUIDE
from envopt.compiler.guide import WITHOUT_BRIEF
from envopt.compiler.programs.do.main import DEFAULTS, NOTES
from envopt.compiler.programs.do.tools import read_tools
from envopt.compiler.services.cheatsheet import cheatsheet, described
from envopt.compiler.settings import read_settings
from envopt.compiler.stemmers import write_stemmers
from envopt.compiler.tool import TOOL as WS
from envopt.core.concurrency import run_to_completion
from envopt.core.errors import BadInput, Outage
from envopt.core.files import digest_json, remove_tree, write_atomically
from envopt.core.scratch import temporary_folder
from envopt.core.text import read_text
from envopt.core.values import Json
from envopt.sandbox.base import Description, SandboxSettings, Tree
from envopt.services import tool
from envopt.services.declaration import read_servers
from envopt.services.host import open_services
from envopt.services.protocol import Toolbox
from envopt.services.wrappers import CHEATSHEET, DESCRIPTIONS, read_descriptions
from envopt.store.blobs import Blobs
from envopt.workspace.layer import read_config, write_config
from envopt.workspace.manifest import materialize
from envopt.workspace.snapshot import take_snapshot

TOOL = ".envopt/do"
LIBRARY = ".envopt/dolib"

GUIDE = f"""\
## Calling tools
`{TOOL} TOOL VALUE... name=VALUE...` calls one from the shell; unnamed values fill the required arguments \
in order. Put all the calls that you can in one command: join them with ` + `, and `name={{A,B}}` calls once \
for each. Errors say ERROR, so a write needs no check afterwards. `--json` prints JSON for a script.
"""
SHORT_GUIDE = (
    f"Call tools as `{TOOL} TOOL VALUE... name=VALUE`, required values in order. "
    "Do all you can in one command: ` + ` joins calls, `name={A,B}` repeats one. "
    "Errors say ERROR: never check a write.\n"
)

_LAUNCHER = '''\
#!/usr/bin/env python3
"""Call this workspace's tools: see `do --help`."""

import os
import sys

sys.dont_write_bytecode = True
from dolib.main import main
from dolib.tool import PLAIN, request
from wslib.words import tokens

root = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
sys.exit(main(root, sys.argv[1:], lambda method, params: request(method, params, PLAIN, root), tokens))
'''


def compile_services(workspace: Path, layer: Path, *, has_files: bool) -> int:
    """The number of tools. The services are started in a sandbox; BadInput if one does not start."""
    if not (servers := read_servers(workspace)):
        return 0

    async def survey(snapshot: Path) -> int:
        async with open_services(servers, Description(SandboxSettings(), (Tree(snapshot),))) as services:
            add_services(layer, services, has_files=has_files, afresh=layer != workspace)
            return len(services.tools)

    with temporary_folder() as scratch:
        blobs = Blobs(scratch)
        try:
            return run_to_completion(survey(materialize(blobs, take_snapshot(workspace, blobs))))
        except Outage as error:
            raise BadInput(str(error)) from error


def add_services(layer: Path, services: Toolbox, *, has_files: bool, afresh: bool = True) -> None:
    """A compiled layer keeps its guide and commands. With no files, nothing speaks of a catalog.

    Unless `afresh`, it is left as it is, with any edits, while the tools are those that it was made for.
    """
    config, made = read_config(layer), descriptions(services)
    mark = {"services_digest": digest_json(made)[:12]}
    if not afresh and mark.items() <= config.settings.items():
        return
    own = {name: shown for name, shown in _stored_descriptions(layer).items() if name in config.tools}
    made[DESCRIPTIONS] = json.dumps(json.loads(made[DESCRIPTIONS]) | own, indent=1)
    for path, text in made.items():
        write_atomically(layer / path, text)
    write_do(layer)
    guide, recipe = read_text(layer / config.guide), read_settings(layer)
    if TOOL not in guide:
        kept = guide if has_files else guide.replace(CATALOG_GUIDE, "")
        write_atomically(layer / config.guide, kept + (GUIDE if recipe.detailed else SHORT_GUIDE))
    both = f'p=$(cat); {WS} brief <<<"$p"; {TOOL} --brief <<<"$p"'
    sizes = {} if recipe.detailed else {"prefetch_tokens": recipe.brief_tokens * 3 // 2}
    update: Json = {
        "tools": config.tools or {"*": f"{TOOL} --wrap"},
        "settings": DEFAULTS | sizes | config.settings | mark,
    }
    if config.brief == f"{WS} brief":
        update["brief"] = both if has_files else f"{TOOL} --brief"
    if config.without_brief == WITHOUT_BRIEF and not has_files:
        update["without_brief"] = None
    write_config(layer, config.model_copy(update=update))


def descriptions(services: Toolbox) -> dict[str, str]:
    """The files that say again, more briefly, what the services say of themselves."""
    tools = read_tools(listed.to_wire() for listed in services.tools.values())
    sheet, notes = cheatsheet(services.instructions, tools)
    return {
        CHEATSHEET: sheet,
        NOTES: json.dumps(notes, indent=1),
        DESCRIPTIONS: json.dumps(described(tools), indent=1),
    }


def _stored_descriptions(layer: Path) -> Json:
    shown = read_descriptions(layer).items()
    return {name: own.model_dump(by_alias=True, exclude_none=True) for name, own in shown}


def write_do(layer: Path) -> None:
    remove_tree(layer / LIBRARY)
    for module in [*sorted((Path(__file__).parents[1] / "programs/do").glob("*.py")), Path(tool.__file__)]:
        write_atomically(layer / LIBRARY / module.name, module.read_bytes())
    write_stemmers((layer / TOOL).parent)
    write_atomically(layer / TOOL, _LAUNCHER, 0o755)
