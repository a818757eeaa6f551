"""What a person can ask of a running pipeline, from the page or the terminal alike."""

from pydantic import ValidationError

from envopt.core.errors import BadInput, explain
from envopt.core.values import Json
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


def act(run: Run, fields: Json) -> Control:
    """Hand a control to the coordinator. Bad input if it could have no effect."""
    if not read_status(run).live:
        raise BadInput(f"nothing is working on this run: use `envopt resume {run.path}`")
    action, target = fields.get("action"), str(fields.get("target") or "")
    if action == "answer":
        target = _one_of([question.id for question in open_questions(run)], target, "open question")
    elif action in ("message", "stop") and target:
        target = _one_of([a.id for a in Assignment.every(run) if a.open], target, "research agent at work")
    try:
        control = Control.model_validate(fields | {"target": target})
    except ValidationError as error:
        raise BadInput(explain(error)) from error
    send_control(run.path, control)
    return control


def _one_of(ids: list[str], start: str, what: str) -> str:
    found = [start] if start in ids else [id for id in ids if id.startswith(start)]
    if len(found) != 1:
        raise BadInput(f"name one {what}: {', '.join(ids)}" if ids else f"there is no {what}")
    return found[0]


def _first_word(text: str) -> tuple[str, str]:
    first, _, rest = text.strip().partition(" ")
    return first, rest.strip()
