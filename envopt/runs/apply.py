"""`apply`: install a layer, and make its catalog agree with what the workspace leaves out."""

from collections.abc import Sequence
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.values import Json
from envopt.workspace import apply as installing
from envopt.workspace.apply import Applied
from envopt.workspace.layer import find_layer, read_config


def apply(
    layer: str | Path | None,
    workspace: str | Path,
    *,
    undo: bool = False,
    to: str | Path | None = None,
    hook: bool | None = None,
    mcp: bool | None = None,
    shared: bool | None = None,
    harnesses: Sequence[str] = (),
    ws_mcp: bool | None = None,
    home: bool | None = None,
) -> Applied:
    """Install a layer, or a run's final layer, in place of any applied before. It runs none of its commands.

    `undo` needs no layer. `to` leaves the workspace alone and makes a copy of it under the layer.
    `hook` delivers the brief with each new task. `shared` lets Git see the layer, less its derived files.
    `mcp` serves the workspace's services through the layer's wrappers. `harnesses` names those to set up.
    `ws_mcp` serves `ws` over MCP. `home` adds the hook to the user's own settings, for subfolders.
    A choice that is left out stays as it was last made, and so do the user's settings and edited guide.
    """
    if undo:
        if to is not None:
            raise BadInput("--undo restores the workspace itself, so it cannot take --to")
        return installing.take_out(workspace)
    if layer is None:
        raise BadInput("name the layer or the run to apply")
    choices = {"hook": hook, "mcp": mcp, "shared": shared, "harnesses": tuple(harnesses) or None}
    return install(layer, workspace, choices | {"ws_mcp": ws_mcp, "home": home, "by_init": False}, to)


def install(layer: str | Path, workspace: str | Path, choices: Json, to: str | Path | None = None) -> Applied:
    """`choices` are fields of `Wiring`, or None for no new choice."""

    def finish(root: Path) -> None:
        given, now = read_config(find_layer(layer)), read_config(root)
        if now.build:
            from envopt.compiler.build import BUILD_COMMAND, accept_left_out, recompile

            differs = any(
                given.settings.get(key) != now.settings.get(key) for key in ("include", "exclude", "parts")
            )
            if differs and BUILD_COMMAND in now.build:
                recompile(root)
            accept_left_out(root)

    made = {key: value for key, value in choices.items() if value is not None}
    return installing.apply(layer, workspace, made, finish, to)
