"""The page, and the routes under /page/ that it alone uses.

The page polls. A browser has six connections for a host, so a stream for each tab would lock the seventh out.
"""

import secrets
import time
from weakref import WeakKeyDictionary

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from progress_adapters.sources.scenarios import ALL_SCENARIOS, DISCLAIMER
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.web import run_routes
from progress_adapters.web.access import Action, require
from progress_adapters.web.catalog import Catalog
from progress_adapters.web.demo_runs import DemoRuns
from progress_adapters.web.document import document, policy
from progress_adapters.web.listing import listing
from progress_adapters.web.live import LiveRun
from progress_adapters.web.markdown import GrowingText
from progress_adapters.web.run_routes import LARGEST_BODY_BYTES, run_route, take_answer
from progress_adapters.web.screen import live_screen
from progress_core.json_values import dump

_HOLD_SECONDS = 1  # how long a request for a screen waits for a change
_PIECES_AT_ONCE = 48  # parsing more would hold up other requests
_PROCESS = secrets.token_hex(8)
_texts: WeakKeyDictionary[LiveRun, GrowingText] = WeakKeyDictionary()


async def page(request: Request) -> Response:
    await require(request, None, "list")
    demos = {"scenarios": ALL_SCENARIOS, "note": DISCLAIMER}
    setup = {
        "token": request.app.state.access.token,  # which this request has just shown that it knows
        **(demos if isinstance(request.app.state.runs, DemoRuns) else {}),
    }
    headers = {"content-security-policy": f"{policy('served')}; frame-ancestors 'none'"}
    return HTMLResponse(document("served", setup), headers=headers)


async def runs_listed(request: Request) -> Response:
    """The page asks for an ended run again if its entry or `process` has changed."""
    runs: Catalog = request.app.state.runs
    summaries, held = (await run_routes.listed(request)).runs or [], runs.held()
    listed = listing(summaries, {run_id: live.run for run_id, live in held.items()})
    for entry in listed["runs"]:
        if entry["status"] == "incomplete" and entry["id"] in held:
            entry["can_retry"] = held[entry["id"]].may_read_differently
    listed |= {"process": _PROCESS if held else None, "problems": runs.problems(), "now": time.time()}
    return Response(dump(listed), media_type="application/json")


async def screen(request: Request, live: LiveRun) -> Response:
    """What has changed since the edition, and the pieces of text, that the query says the page has."""
    runs: Catalog = request.app.state.runs
    run_id, edition = request.path_params["id"], request.query_params.get("edition")
    if "wait" in request.query_params:
        await live.outlast(edition, _HOLD_SECONDS)
    drawn = "null" if edition == live.edition else live.snapshot(_screen_json)
    count, mark = _number(request, "count"), _number(request, "mark")
    update = {
        "id": runs.id_of(live) or run_id,
        "edition": live.edition,
        "clock": time.monotonic(),  # screens are shared, so one may be old when it is sent
        "can_retry": live.may_read_differently,
        "text": _texts.setdefault(live, GrowingText()).after(
            live.view.text, count, mark, most=_PIECES_AT_ONCE
        ),
    }
    if edition is None:
        update["actions"] = await _actions(request, run_id)
    return Response(f'{{"screen":{drawn},{dump(update)[1:]}', media_type="application/json")


async def start(request: Request) -> Response:
    demos = _demos(request)
    if (scenario := request.path_params["scenario"]) not in ALL_SCENARIOS:
        raise HTTPException(404, f"The scenarios are: {', '.join(ALL_SCENARIOS)}.")
    return JSONResponse({"id": await demos.start(scenario, http=request.query_params.get("via") == "http")})


async def stop(request: Request) -> Response:
    await _demos(request).cancel(request.path_params["id"])
    return Response(status_code=204)


async def answer(request: Request) -> Response:
    return await take_answer(request, _demos(request))


async def retry(request: Request) -> Response:
    runs: Catalog = request.app.state.runs
    await require(request, request.path_params["id"], "read")
    return JSONResponse({"id": await runs.retry(request.path_params["id"])})


async def _actions(request: Request, run_id: str) -> list[Action]:
    """Those for which the page shows controls."""
    if isinstance(request.app.state.runs, DemoRuns):
        return ["answer"]  # a demo has a Stop of its own
    allowed: list[Action] = []
    action: Action
    for action in ("stop", "answer"):
        try:
            await require(request, run_id, action)
        except HTTPException:
            continue
        allowed.append(action)
    return allowed


def _demos(request: Request) -> DemoRuns:
    if not isinstance(runs := request.app.state.runs, DemoRuns):
        raise HTTPException(404, "This server plays no demos, since it has sources instead.")
    return runs


def _number(request: Request, name: str) -> int:
    given = request.query_params.get(name, "")
    return int(given) if given.isdecimal() and len(given) < 12 else 0


def _screen_json(run: WatchedRun) -> str:
    return dump(live_screen(run))


ROUTES = [
    Route("/", page),
    Route("/page/runs", runs_listed),
    Route("/page/demos/{scenario}", start, methods=["POST"]),
    Route("/page/runs/{id:run_id}/stop", stop, methods=["POST"]),
    Route("/page/runs/{id:run_id}/answer", answer, methods=["POST"], max_body_size=LARGEST_BODY_BYTES),
    Route("/page/runs/{id:run_id}/retry", retry, methods=["POST"]),
    run_route("/page/runs/{id:run_id}/screen", screen),
]
