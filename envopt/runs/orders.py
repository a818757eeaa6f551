"""What a person can ask of a running pipeline, from the page or the terminal alike."""

from collections.abc import Sequence

from pydantic import ValidationError

from envopt.core.errors import BadInput, explain
from envopt.core.values import Json
from envopt.report.figures import money
from envopt.report.live.status import read_status
from envopt.research.records import Assignment, open_questions
from envopt.store.controls import Control, send_control
from envopt.store.run import Run

ORDERS = "pause | continue | budget USD | message ID TEXT | stop ID | answer TEXT"


def read_order(line: str) -> Json:
    """A control's fields, from words such as `budget 20`."""
    action, rest = _first_word(line)
    if action in ("pause", "continue") and not rest:
        return {"action": action}
    if action == "budget":
        return {"action": action, "usd": rest.removeprefix("$")}
    if action == "answer":
        return {"action": action, "text": rest}
    if action in ("message", "stop"):
        return {"action": action, **dict(zip(("target", "text"), _first_word(rest), strict=True))}
    raise BadInput(f"cannot read {line.strip()!r}: write {ORDERS}")


class BelowSpend(BadInput):
    """A budget that would end all paid work at once. Its text is the question to ask."""


def act(run: Run, fields: Json, *, confirmed: bool) -> Control:
    """Hand a control to the coordinator."""
    send_control(run.path, control := check_order(run, fields, confirmed))
    return control


def give_orders(run: Run, lines: Sequence[str], confirmed: bool) -> None:
    """All of them, or none."""
    controls = []
    for line in lines:
        try:
            controls.append(check_order(run, read_order(line), confirmed))
        except BadInput as error:
            if len(lines) == 1 or isinstance(error, BelowSpend):
                raise
            raise BadInput(f"no order was sent, because of {line.strip()!r}: {error}") from error
    for control in controls:
        send_control(run.path, control)


def check_order(run: Run, fields: Json, confirmed: bool) -> Control:
    """Bad input if it could have no effect."""
    if not (status := read_status(run)).live:
        more = " --budget USD" * (fields.get("action") == "budget")
        raise BadInput(f"nothing is working on this run: use `envopt resume {run.path}{more}`")
    action, target = fields.get("action"), str(fields.get("target") or "")
    if action == "answer":
        target = _one_of([question.id for question in open_questions(run)], target, "open question")
    elif action in ("message", "stop") and target:
        target = _one_of([a.id for a in Assignment.every(run) if a.open], target, "research agent at work")
    try:
        control = Control.model_validate(fields | {"target": target})
    except ValidationError as error:
        raise BadInput(explain(error)) from error
    if control.action == "budget" and (control.usd or 0) <= status.spent_usd and not confirmed:
        raise BelowSpend(
            f"The run has spent {money(status.spent_usd)}, so a budget of {money(control.usd)} "
            "stops every paid agent. Set it all the same?"
        )
    return control


def _one_of(ids: list[str], start: str, what: str) -> str:
    found = [start] if start in ids else [id for id in ids if id.startswith(start)]
    if len(found) != 1:
        raise BadInput(f"name one {what}: {', '.join(ids)}" if ids else f"there is no {what}")
    return found[0]


def _first_word(text: str) -> tuple[str, str]:
    first, _, rest = text.strip().partition(" ")
    return first, rest.strip()
