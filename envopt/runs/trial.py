"""The field trial in `status`: the hook's draws, joined with the agents' own logs."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from envopt.analysis.trial import ArmFigures, FieldTrial, Figures, Spent, judge, read_figures
from envopt.core.errors import BadInput
from envopt.core.files import digest_json, write_atomically
from envopt.core.values import Json, Value
from envopt.workspace.install.trial import running_trial
from envopt.workspace.layer import LOCAL

COSTS = f"{LOCAL}/trial-costs.json"
"""Agents delete old logs (Claude Code after 30 days), and a trial may last longer."""


class _Known(Value):
    log_bytes: int
    spent: Spent


_KNOWN = TypeAdapter(dict[str, _Known])


def field_trial(
    root: Path | None, firings: Sequence[Json], pool: Sequence[str | Path], export: str | Path | None
) -> FieldTrial | None:
    """The trial that is running in the workspace, or else its last one, pooled with teammates' figures."""
    figures = read_figures(pool)
    running = running_trial(root) if root else ""
    name = running or next((one["trial"] for one in reversed(firings) if "trial" in one), "")
    if root and name:
        figures.insert(0, _own_figures(root, name, firings))
        if export:
            _export(figures[0], Path(export).expanduser())
    elif export:
        raise BadInput("there is no field trial to export: `envopt init --trial` starts one")
    return judge(figures, bool(running)) if figures else None


def _own_figures(root: Path, name: str, firings: Sequence[Json]) -> Figures:
    """Every conversation counts in the arm that it drew, whether or not it got a brief or called `ws`."""
    draws: dict[str, Json] = {}
    for one in firings:
        if one.get("trial") == name and one.get("first") and one["conversation"]:
            draws.setdefault(one["conversation"], one)
    known = _costs(root, draws)

    def arm(which: str) -> ArmFigures:
        drawn = [conversation for conversation, draw in draws.items() if draw["arm"] == which]
        costs = sorted((known[one].spent for one in drawn if one in known), key=lambda spent: spent.reference)
        return ArmFigures(costs=tuple(costs), without_log=len(drawn) - len(costs))

    source = digest_json([name, next(iter(draws), "")])[:16]
    return Figures(source=source, layer=arm("layer"), control=arm("control"))


def _costs(root: Path, draws: dict[str, Json]) -> dict[str, _Known]:
    """Only logs that have grown are read again."""
    from envopt.analysis.spent import spent_since
    from envopt.budget.prices import Prices
    from envopt.trajectory.logs.places import LogFinder

    try:
        earlier = _KNOWN.validate_json((root / COSTS).read_bytes())
    except (OSError, ValueError):
        earlier = {}
    known, prices = dict(earlier), Prices()
    finder = LogFinder(min((draw["time"] for draw in draws.values()), default=0))
    for conversation, draw in draws.items():
        files = finder.logs_of(draw["harness"], conversation, draw.get("transcript"))
        size = sum(file.stat().st_size for file in files)
        has_grown = size > (known[conversation].log_bytes if conversation in known else 0)
        if has_grown and (spent := spent_since(files, draw["time"], prices)):
            known[conversation] = _Known(log_bytes=size, spent=spent)
    if known != earlier:
        with suppress(OSError):  # A read-only workspace still has a status.
            write_atomically(root / COSTS, _KNOWN.dump_json(known), 0o600)
    return known


def _export(figures: Figures, file: Path) -> None:
    if file.exists():
        try:
            read_figures([file] if file.is_file() else [])[0]
        except (BadInput, IndexError):
            raise BadInput(f"--export would replace {file}, which is not a file of figures") from None
    try:
        write_atomically(file, figures.model_dump_json() + "\n")
    except OSError as error:
        raise BadInput(f"cannot write {file} ({error.strerror})") from error
