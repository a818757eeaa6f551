"""`report`: a run as a terminal summary, an HTML page, Markdown, JSON and CSV."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from envopt.core.errors import BadInput
from envopt.core.files import write_atomically
from envopt.report.content import Content, Report, masked
from envopt.report.live.status import one_moment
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
        with one_moment(opened):
            found = resolve_name(PIPELINES[opened.pipeline].page)(opened, str(run), redact)
    content: Content = masked(found)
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


def _paths(out: Path) -> dict[str, Path]:
    kind = out.suffix.lower().removeprefix(".")
    if kind in _FORMATS and not out.is_dir():
        return {kind: out}
    return {kind: out / f"report.{kind}" for kind in _FORMATS}
