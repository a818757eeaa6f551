"""What `report` returns, and writes as JSON."""

from dataclasses import dataclass, is_dataclass, replace
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from envopt.core.secrets import mask
from envopt.core.values import Value
from envopt.report.document import Document

if TYPE_CHECKING:
    from pandas import DataFrame


class Report(Value):
    """What the reports of all pipelines have. Each adds its own figures in a subclass."""

    pipeline: str
    finished: bool
    redacted: bool
    verdict: tuple[str, ...]
    files: dict[str, str] = Field(default_factory=dict)
    """Where each format was written. The JSON file leaves it out, so that it holds no path."""
    summary: str = Field("", exclude=True)
    """The text for a terminal."""


class Aliases:
    """Numbered stand-ins, the same for a name wherever it turns up."""

    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, int]] = {}

    def __call__(self, kind: str, name: str) -> str:
        numbers = self._numbers.setdefault(kind, {})
        return f"{kind} {numbers.setdefault(name, len(numbers) + 1)}"


@dataclass(frozen=True)
class Content:
    """All that a pipeline supplies to get every format."""

    report: Report
    document: Document
    records: "DataFrame"
    """The CSV file."""


def masked(value: Any) -> Any:
    """With the secrets masked in every text, since an agent may have printed or repeated an original."""
    if type(value) is str:
        return mask(value) if len(value) > 8 else value
    if type(value) in (list, tuple):
        return type(value)(map(masked, value))
    if isinstance(value, dict):
        return {key: masked(inner) for key, inner in value.items()}
    if isinstance(value, BaseModel):
        return value.model_copy(update=masked(dict(value)))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **masked(vars(value)))
    return value
