"""The routes that any frontend may use: the runs, their views and events, and the way back to a worker."""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager

from sse_starlette import EventSourceResponse
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from progress_adapters.stores.control import MAX_ANSWER_BYTES
from progress_adapters.stores.errors import (
    AnswerTooLargeError,
    InvalidAnswerError,
    NotOpenError,
    StoreError,
)
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.web.access import permitted, require
from progress_adapters.web.catalog import Catalog, unknown_run
from progress_adapters.web.live import LAST_SNAPSHOT_ID, LiveRun
from progress_core.json_values import fix_surrogates, load

PING_SECONDS = 10
LARGEST_BODY_BYTES = MAX_ANSWER_BYTES + 4096  # with room for the stage's key


class _RunId(PathConvertor):
    regex = "(?s:.+)"  # slashes and line breaks too


register_url_convertor("run_id", _RunId())


def run_route(path: str, answer: Callable[[Request, LiveRun], Awaitable[Response]]) -> Route:
    """A route whose run stays open for as long as its response lasts."""

    async def endpoint(request: Request) -> ASGIApp:
        runs: Catalog = request.app.state.runs
        await require(request, request.path_params["id"], "read")

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            async with runs.open(request.path_params["id"]) as live:
                response = await answer(request, live)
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


async def listing(request: Request) -> Response:
    runs: Catalog = request.app.state.runs
    await require(request, None, "list")
    ids = list(await runs.listed())
    statuses = {summary.run_id: summary.status for summary in await runs.summaries()}
    readable = await permitted(request, ids, "read")
    listed = [{"id": run_id, "status": statuses.get(run_id)} for run_id in ids if run_id in readable]
    return JSONResponse({"runs": listed})


async def view(request: Request, live: LiveRun) -> Response:
    return Response(_view_json(live.run), media_type="application/json")


async def views(request: Request, live: LiveRun) -> Response:
    if request.headers.get("last-event-id") == LAST_SNAPSHOT_ID:
        return Response(status_code=204)
    return event_stream(live.snapshots(_view_json))


async def events(request: Request, live: LiveRun) -> Response:
    sent = request.headers.get("last-event-id", "")
    if not re.fullmatch("[0-9]{0,18}", sent):
        raise HTTPException(400, "Last-Event-ID must be the id of one of this run's events: a whole number.")
    cursor = int(sent or 0)
    if sent:  # a reader that has only just begun cannot tell yet whether anything is left to send
        await live.catch_up(cursor)
    if live.ended and cursor >= live.last_id:
        return Response(status_code=204)
    frames = live.events(cursor, timed=request.query_params.get("times") == "1")
    # With a cursor, a client can resume, and be told to stop, even if no event ever comes.
    return event_stream(frames, "" if sent or live.last_id else "id: 0\n\n")


async def stop(request: Request) -> Response:
    runs: Catalog = request.app.state.runs
    await require(request, request.path_params["id"], "stop")
    with store_refusals():
        return Response(status_code=202 if await runs.stop(request.path_params["id"]) else 204)


async def answer(request: Request) -> Response:
    await require(request, request.path_params["id"], "answer")
    return await take_answer(request, request.app.state.runs)


async def take_answer(request: Request, runs: Catalog) -> Response:
    """For a request that has been allowed to answer."""
    sent = load(await request.body())
    if not (
        isinstance(sent, dict) and "value" in sent and isinstance(stage := sent.get("stage"), str | None)
    ):
        raise HTTPException(400, 'Send JSON such as {"stage": "KEY", "value": true}.')
    with store_refusals():
        await runs.answer(request.path_params["id"], stage and fix_surrogates(stage), sent["value"])
    return Response(status_code=204)


@contextmanager
def store_refusals() -> Iterator[None]:
    """Turns what a store raises into an `HTTPException`."""
    try:
        yield
    except KeyError:
        raise unknown_run() from None
    except NotOpenError as error:
        raise HTTPException(409, fix_surrogates(str(error))) from None
    except InvalidAnswerError as error:
        status = 413 if isinstance(error, AnswerTooLargeError) else 422
        raise HTTPException(status, fix_surrogates(str(error))) from None
    except StoreError as error:  # its message names the store, which is not the viewer's business
        raise HTTPException(503, "The relay cannot reach its store.") from error


def _view_json(run: WatchedRun) -> str:
    return run.view.model_dump_json()


ROUTES = [
    Route("/runs", listing),
    run_route("/runs/{id:run_id}/view", view),
    run_route("/runs/{id:run_id}/views", views),
    run_route("/runs/{id:run_id}/events", events),
    Route("/runs/{id:run_id}/stop", stop, methods=["POST"], max_body_size=LARGEST_BODY_BYTES),
    Route("/runs/{id:run_id}/answer", answer, methods=["POST"], max_body_size=LARGEST_BODY_BYTES),
]
