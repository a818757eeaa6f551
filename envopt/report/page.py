"""A document as one HTML page that loads nothing else."""

import base64
import functools
import hashlib
import re
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape
from pydantic_core import to_json

from envopt.core.display import plain
from envopt.report.document import Document, Explorer, Prose


def page(document: Document, template: str = "page.html", **context: object) -> str:
    """`template` may extend page.html, and finds `context` beside `document`."""
    script = asset("explorer.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return (
        _templates()
        .get_template(template)
        .render(
            document=document,
            style=Markup(asset("style.css")),
            script=Markup(script),
            script_hash=digest,
            **context,
        )
    )


def asset(name: str) -> str:
    return files("envopt.report").joinpath("templates", name).read_text(encoding="utf-8")


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("envopt.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["explorer_data"] = _explorer_data
    return templates


def _visible(value: object) -> object:
    """Control characters are spelt out, so that none can hide or reorder text."""
    if isinstance(value, Prose):
        return Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(value))))
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _explorer_data(explorer: Explorer) -> Markup:
    """JSON that cannot end the script element that holds it."""
    table = vars(explorer.table) | {"rows": [list(map(plain, row)) for row in explorer.table.rows]}
    data = table | {"arms": explorer.arms, "transcripts": explorer.transcripts}
    return Markup(to_json(data).decode().replace("<", "\\u003c"))
