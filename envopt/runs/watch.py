"""`watch`: a run's live page on loopback, and a person's actions on the run."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from envopt.core.concurrency import run_to_completion
from envopt.core.display import plain
from envopt.core.errors import BadInput
from envopt.core.loopback import serve_on_loopback
from envopt.report.document import Section, Text
from envopt.report.live.snapshot import overview, write_snapshot
from envopt.report.live.status import Status, one_moment
from envopt.report.page import asset, page
from envopt.report.text import terminal
from envopt.research.records import Assignment, Question, open_questions, ranked
from envopt.runs.orders import BelowSpend, act, give_orders
from envopt.runs.pipelines import board_of
from envopt.store.run import Run

REFRESH_SECONDS = 1.0
TERMINAL_ROWS = 12
LOOPBACK = ("127.0.0.1", "localhost")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "script-src 'self'; connect-src 'self'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


class Glance(Status):
    questions: tuple[Question, ...]
    """Those that wait for an answer."""
    assignments: tuple[Assignment, ...]
    best_score: float | None
    text: str
    """The page in brief."""
    url: str | None = None
    """Of the live page, with the token that lets it act."""
    unread: str = ""
    """Why the last read failed. All else is then as it was at the read before."""


def watch(
    run: str | Path,
    *,
    do: Sequence[str] = (),
    yes: bool = True,
    snapshot: str | Path | None = None,
    port: int | None = None,
    each: Callable[[Glance], bool] | None = None,
) -> Glance:
    """Say where a run stands, after carrying out the orders in `do` and writing any `snapshot`.

    If one order is bad, none is sent. With `yes=False`, a budget at or below the spend is bad too.
    With a `port` (0 for a free one), first serve the live page. `each` is then called every second, and
    serving ends when it returns false.
    """
    with Run.open(Path(run)) as opened:
        give_orders(opened, do, confirmed=yes)
        if snapshot:
            try:
                with one_moment(opened):
                    write_snapshot(opened, board_of(opened), Path(snapshot))
            except OSError as error:
                raise BadInput(f"cannot write {snapshot}: {error.strerror}") from error
        if port is not None:
            run_to_completion(_follow(opened, port, each or (lambda _: True)))
        return _glance(opened)


@asynccontextmanager
async def serve(run: Run, port: int = 0) -> AsyncIterator[str]:
    """Gives the page's address. The token is its fragment, which a browser sends nowhere by itself."""
    token = secrets.token_urlsafe(24)
    async with serve_on_loopback(_application(run, token), port) as address:
        yield f"{address}/#token={token}"


async def _follow(run: Run, port: int, each: Callable[[Glance], bool]) -> None:
    async with serve(run, port) as url:
        glance = _glance(run, url)
        while each(glance):
            await asyncio.sleep(REFRESH_SECONDS)
            try:
                glance = _glance(run, url)
            except Exception as error:  # The page and its orders must outlast it.
                glance = glance.model_copy(update={"unread": _unread(error)})


def _unread(error: Exception) -> str:
    return f"The run could not be read just now ({type(error).__name__}: {error}). Trying again."


def _glance(run: Run, url: str | None = None) -> Glance:
    with one_moment(run) as status:
        board, leaders = board_of(run), ranked(run)
        questions, assignments = open_questions(run), Assignment.every(run)
    document = overview(status, board)
    figures = Text("; ".join(f"{tile.label}: {tile.value}" for tile in document.tiles))
    lead = [
        figures,
        *document.lead,
        *(Text(f"Question: {q.text} {' / '.join(q.options)}") for q in questions),
    ]
    rows = board.table.rows[-TERMINAL_ROWS:] if assignments else board.table.rows[:TERMINAL_ROWS]
    listed = [Section(board.listed, [replace(board.table, rows=rows)])] if rows else []
    return Glance(
        **dict(status),
        questions=tuple(questions),
        assignments=tuple(assignments),
        best_score=next((leader.score for leader in leaders), None),
        text=terminal(replace(document, lead=lead, sections=[*document.sections, *listed])),
        url=url,
    )


def _live_page(run: Run, status: Status, chosen: str) -> str:
    """`chosen` is the id of the row whose detail is shown."""
    board = board_of(run)
    chosen = chosen if chosen in board.ids else ""
    return page(
        overview(status, board),
        "watch.html",
        status=status,
        questions=open_questions(run),
        board=board,
        chosen=chosen,
        detail=board.detail(chosen) if chosen else [],
        steerable=status.live and any(one.id == chosen and one.open for one in Assignment.every(run)),
    )


def _application(run: Run, token: str) -> web.Application:
    async def live(request: web.Request) -> web.Response:
        try:
            with one_moment(run) as status:
                html = _live_page(run, status, request.query.get("show", ""))
        except Exception as error:
            return web.Response(status=503, text=plain(_unread(error)), headers={"Refresh": "2"})
        return web.Response(body=html.encode(errors="replace"), content_type="text/html", charset="utf-8")

    async def script(_: web.Request) -> web.Response:
        return web.Response(text=asset("watch.js"), content_type="text/javascript")

    async def control(request: web.Request) -> web.Response:
        if request.headers.get("Origin") != f"http://{request.host}":
            return web.Response(status=403, text="Only the page itself may act on the run.")
        offered = request.headers.get("X-Watch-Token", "").encode(errors="replace")
        if not secrets.compare_digest(offered, token.encode()):
            return web.Response(
                status=403, text="To act, open the whole address that `envopt watch` printed."
            )
        try:
            if not isinstance(fields := await request.json(), dict):
                raise BadInput("send a JSON object")
            act(run, fields, confirmed=fields.pop("confirmed", True) is True)
        except BelowSpend as question:
            return web.Response(status=409, text=str(question))
        except (BadInput, ValueError, RecursionError) as error:
            return web.Response(status=400, text=str(error))
        return web.Response(text="Sent.")

    application = web.Application(middlewares=[_only_by_a_loopback_name])
    application.add_routes([web.get("/", live), web.get("/watch.js", script), web.post("/control", control)])
    return application


@web.middleware
async def _only_by_a_loopback_name(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site can point its own name at 127.0.0.1, and would then count as the same origin."""
    if request.host.partition(":")[0] not in LOOPBACK:
        return web.Response(status=403, text="Open this page at 127.0.0.1.")
    response = await handler(request)
    response.headers.update(HEADERS)
    return response
