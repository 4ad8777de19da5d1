"""The routes that any frontend may use: the runs, their views and events, and the way back to a worker."""

import hashlib
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import get_args

from sse_starlette import EventSourceResponse
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from progress_adapters.stores.fitting import MAX_ANSWER_BYTES
from progress_adapters.stores.summary import RunSummary, Selection
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.web.access import filters_each_run, may_read, require, scope_of
from progress_adapters.web.catalog import Catalog, unknown_run
from progress_adapters.web.served import LAST_SNAPSHOT_ID, ServedRun
from progress_adapters.web.store_runs import store_refusals
from progress_core import RunStatus
from progress_core.json_values import dump, fix_surrogates, load

PING_SECONDS = 10
MOST_LISTED = 1000
LARGEST_BODY_BYTES = MAX_ANSWER_BYTES + 4096  # with room for the stage's key


class _RunId(PathConvertor):
    regex = "(?s:.+)"  # slashes and line breaks too

    def convert(self, value: str) -> str:
        """No client can send `.` or `..` as part of a path, so such an id is written with one more `~`."""
        return value[1:] if re.fullmatch(r"~+\.\.?", value) else value


register_url_convertor("run_id", _RunId())


def run_route(path: str, answer: Callable[[Request, ServedRun], Awaitable[Response]]) -> Route:
    """A route whose run stays open for as long as its response lasts."""

    async def endpoint(request: Request) -> ASGIApp:
        runs: Catalog = request.app.state.runs
        await require(request, request.path_params["id"], "read")

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            async with runs.open(request.path_params["id"]) as served:
                response = await answer(request, served)
                await response(scope, receive, send)

        return respond

    return Route(path, endpoint)


def event_stream(frames: AsyncGenerator[bytes, None], opening: str = "") -> Response:
    async def opened() -> AsyncGenerator[bytes, None]:
        async with aclosing(frames):
            yield opening.encode()
            async for frame in frames:
                yield frame

    return EventSourceResponse(opened() if opening else frames, ping=PING_SECONDS, sep="\n")


async def visible_runs(
    request: Request, selection: Selection, limit: int, before: str | None = None
) -> tuple[list[RunSummary], bool]:
    """A page of the selected runs that the request may see, and whether there are more."""
    return await _readable(request, await _candidates(request, selection, limit, before), limit)


async def _candidates(
    request: Request, selection: Selection, limit: int, before: str | None
) -> list[RunSummary]:
    runs: Catalog = request.app.state.runs
    return await runs.summaries(
        selection, (max(limit, MOST_LISTED) if filters_each_run(request) else limit) + 1, before
    )


async def _readable(request: Request, found: list[RunSummary], limit: int) -> tuple[list[RunSummary], bool]:
    visible: list[RunSummary] = []
    for summary in found:
        if len(visible) <= limit and (
            not filters_each_run(request) or await may_read(request, summary.run_id)
        ):
            visible.append(summary)
    return visible[:limit], len(visible) > limit


async def _selection(request: Request) -> Selection:
    query = request.query_params
    status = next((status for status in get_args(RunStatus) if status == query.get("status")), None)
    waiting = {"1": True, "true": True, "0": False, "false": False}.get(query.get("waiting", ""))
    if (query.get("status") and not status) or (query.get("waiting") and waiting is None):
        raise HTTPException(400, f"waiting is 1 or 0, and status one of: {', '.join(get_args(RunStatus))}.")
    labels = await scope_of(request)
    return Selection(labels=labels, status=status, waiting=waiting, search=query.get("search", "").strip())


def _limit(request: Request) -> int:
    if not re.fullmatch("[1-9][0-9]{0,8}", limit := request.query_params.get("limit", str(MOST_LISTED))):
        raise HTTPException(400, "limit must be a whole number above 0.")
    return min(int(limit), MOST_LISTED)


async def listing(request: Request) -> Response:
    """The runs that the request may see, by its `status`, `waiting`, `search`, `before` and `limit`."""
    await require(request, None, "list")
    selection, limit = await _selection(request), _limit(request)
    found = await _candidates(request, selection, limit, request.query_params.get("before") or None)
    is_filtered = filters_each_run(request)
    viewer = [request.headers.get(name) for name in ("authorization", "cookie")] if is_filtered else None
    revision = hashlib.sha256(ascii([found, limit, viewer]).encode()).hexdigest()[:16]
    if request.query_params.get("revision") == revision:
        return Response(status_code=304)
    visible, has_more = await _readable(request, found, limit)
    entries = [
        {"id": run.run_id, "status": run.status, "title": run.title, "waiting": run.waiting}
        for run in visible
    ]
    if not (entries or request.query_params.keys() - {"token"}) and (
        to_come := request.app.state.runs.awaited()
    ):
        entries = [{"id": to_come, "status": None, "title": None, "waiting": False}]
    return json_response({"runs": entries, "has_more": has_more, "revision": revision})


async def questions(request: Request) -> Response:
    """What a view cannot tell: a paused run's question, and the answers and stop that are under way."""
    await require(request, request.path_params["id"], "read")
    if not (standing := await request.app.state.runs.standing(request.path_params["id"])):
        raise unknown_run()
    return json_response(
        {
            "questions": {stage: vars(question) for stage, question in standing.questions.items()},
            "answered": sorted(standing.answered),
            "stopping": standing.is_stopping,
            "next_run": standing.summary.next_run,
        }
    )


def json_response(value: object, status: int = 200) -> Response:
    return Response(dump(value), status, media_type="application/json")


async def view(request: Request, served: ServedRun) -> Response:
    return Response(_view_json(served.run), media_type="application/json")


async def views(request: Request, served: ServedRun) -> Response:
    if request.headers.get("last-event-id") == LAST_SNAPSHOT_ID:
        return Response(status_code=204)
    return event_stream(served.snapshots(_view_json))


async def events(request: Request, served: ServedRun) -> Response:
    sent = request.headers.get("last-event-id", "")
    if not re.fullmatch("[0-9]{0,18}", sent):
        raise HTTPException(400, "Last-Event-ID must be the id of one of this run's events: a whole number.")
    cursor = int(sent or 0)
    if sent:  # a reader that has only just begun cannot tell yet whether anything is left to send
        await served.catch_up(cursor)
    if served.ended and cursor >= served.last_id:
        return Response(status_code=204)
    frames = served.events(cursor, timed=request.query_params.get("times") == "1")
    # With a cursor, a client can resume, and be told to stop, even if no event ever comes.
    return event_stream(frames, "" if sent or served.last_id else "id: 0\n\n")


async def stop(request: Request) -> Response:
    runs: Catalog = request.app.state.runs
    await require(request, request.path_params["id"], "stop")
    with store_refusals():
        return Response(status_code=202 if await runs.stop(request.path_params["id"]) else 204)


async def answer(request: Request) -> Response:
    runs: Catalog = request.app.state.runs
    await require(request, request.path_params["id"], "answer")
    sent = load(await request.body())
    if not (
        isinstance(sent, dict) and "value" in sent and isinstance(stage := sent.get("stage"), str | None)
    ):
        raise HTTPException(400, 'Send JSON such as {"stage": "KEY", "value": true}.')
    with store_refusals():
        next_run = await runs.answer(
            request.path_params["id"], stage and fix_surrogates(stage), sent["value"]
        )
    return JSONResponse({"run_id": next_run}) if next_run else Response(status_code=204)


def _view_json(run: WatchedRun) -> str:
    return run.view.model_dump_json()


ROUTES = [
    Route("/runs", listing),
    Route("/runs/{id:run_id}/questions", questions),
    run_route("/runs/{id:run_id}/view", view),
    run_route("/runs/{id:run_id}/views", views),
    run_route("/runs/{id:run_id}/events", events),
    Route("/runs/{id:run_id}/stop", stop, methods=["POST"], max_body_size=LARGEST_BODY_BYTES),
    Route("/runs/{id:run_id}/answer", answer, methods=["POST"], max_body_size=LARGEST_BODY_BYTES),
]
