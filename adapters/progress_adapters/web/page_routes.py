"""The page, and the routes under /page/ that it alone uses."""

import time

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from progress_adapters.sources.scenarios import DISCLAIMER, SCENARIOS
from progress_adapters.watching.feed import WatchedRun
from progress_adapters.web.catalog import Catalog
from progress_adapters.web.demo_runs import DemoRuns
from progress_adapters.web.document import document, policy
from progress_adapters.web.live import LiveRun
from progress_adapters.web.run_routes import PING_SECONDS, event_stream, run_route
from progress_adapters.web.screen import live_screen
from progress_core.json_values import dump


async def page(request: Request) -> Response:
    demos = {"scenarios": SCENARIOS, "note": DISCLAIMER}
    setup = {"ping_seconds": PING_SECONDS, **(demos if isinstance(request.app.state.runs, DemoRuns) else {})}
    headers = {"content-security-policy": f"{policy('served')}; frame-ancestors 'none'"}
    return HTMLResponse(document("served", setup), headers=headers)


async def screens(request: Request, live: LiveRun) -> Response:
    # Screens are shared, so one may be old when it is sent. The page counts seconds from this instead.
    return event_stream(live.snapshots(_screen_json), f"data: {dump({'clock': time.monotonic()})}\n\n")


async def start(request: Request) -> Response:
    if (scenario := request.path_params["scenario"]) not in SCENARIOS:
        raise HTTPException(404, f"The scenarios are: {', '.join(SCENARIOS)}.")
    run_id = await _demos(request).start(scenario, http=request.query_params.get("via") == "http")
    return JSONResponse({"id": run_id})


async def stop(request: Request) -> Response:
    await _demos(request).stop(request.path_params["id"])
    return Response(status_code=204)


async def retry(request: Request) -> Response:
    runs: Catalog = request.app.state.runs
    return JSONResponse({"id": await runs.retry(request.path_params["id"])})


def _demos(request: Request) -> DemoRuns:
    if not isinstance(runs := request.app.state.runs, DemoRuns):
        raise HTTPException(
            404, "Only demos can be started and stopped, and this server has sources instead."
        )
    return runs


def _screen_json(run: WatchedRun) -> str:
    return dump(live_screen(run))


ROUTES = [
    Route("/", page),
    Route("/page/demos/{scenario}", start, methods=["POST"]),
    Route("/page/runs/{id:run_id}/stop", stop, methods=["POST"]),
    Route("/page/runs/{id:run_id}/retry", retry, methods=["POST"]),
    run_route("/page/runs/{id:run_id}/screens", screens),
]
