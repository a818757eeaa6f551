"""`report`: a run as a terminal summary, an HTML page, Markdown, JSON and CSV."""

from collections.abc import Callable
from dataclasses import is_dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel

from envopt.core.errors import BadInput
from envopt.core.files import write_atomically
from envopt.core.secrets import mask
from envopt.report.content import Content, Report
from envopt.report.page import page
from envopt.report.text import markdown, spreadsheet, terminal
from envopt.runs.pipelines import PIPELINES
from envopt.store.run import Run

_FORMATS: dict[str, Callable[[Content], str]] = {
    "html": lambda content: page(content.document),
    "md": lambda content: markdown(content.document),
    "json": lambda content: content.report.model_dump_json(indent=1, exclude={"files"}) + "\n",
    "csv": lambda content: spreadsheet(content.records),
}


def report(run: str | Path, *, out: str | Path | None = None, redact: bool = False) -> Report:
    """Write the report on a run, finished or not.

    `out` is a folder for every format (by default `report` or `report-redacted` in the run), or one file
    that ends in .html, .md, .json or .csv.
    """
    with Run.open(Path(run).expanduser()) as opened:
        if opened.pipeline not in PIPELINES:
            raise BadInput(f"{run} is a run of `{opened.pipeline}`, and reports cover {', '.join(PIPELINES)}")
        found = resolve_name(PIPELINES[opened.pipeline].page)(opened, str(run), redact)
    content: Content = _masked(found)
    paths = _paths(Path(out or Path(run, "report-redacted" if redact else "report")).expanduser())
    for kind, path in paths.items():
        text = _FORMATS[kind](content)
        try:
            write_atomically(path, text.encode(errors="replace"))
        except OSError as error:
            raise BadInput(
                f"cannot write {path} ({error.strerror}): choose another place with --out"
            ) from error
    files = {kind: str(path) for kind, path in paths.items()}
    return content.report.model_copy(update={"files": files, "summary": terminal(content.document)})


def _masked(value: Any) -> Any:
    """With the secrets masked in every text, since an agent may have printed or repeated an original."""
    if type(value) is str:
        return mask(value) if len(value) > 8 else value
    if type(value) in (list, tuple):
        return type(value)(map(_masked, value))
    if isinstance(value, dict):
        return {key: _masked(inner) for key, inner in value.items()}
    if isinstance(value, BaseModel):
        return value.model_copy(update=_masked(dict(value)))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **_masked(vars(value)))
    return value


def _paths(out: Path) -> dict[str, Path]:
    kind = out.suffix.lower().removeprefix(".")
    if kind in _FORMATS and not out.is_dir():
        return {kind: out}
    return {kind: out / f"report.{kind}" for kind in _FORMATS}
