import asyncio
import socket
import sys
import threading
import time
from contextlib import closing

import httpx2
import pytest
from fastapi import BackgroundTasks, FastAPI
from starlette.middleware.gzip import GZipMiddleware

from progress_adapters import DeliveryError, ProgressResponse, PublicError, watch
from progress_adapters.testing import assert_run, replay
from tests.emitter.serving import served
from tests.support import wait_until


@pytest.fixture(scope="module")
def serve():
    """Gives the URL of a new endpoint. The middlewares are those that are known to upset streams."""
    app = FastAPI()
    app.add_middleware(GZipMiddleware, minimum_size=1)

    @app.middleware("http")
    async def passing_through(request, call_next):
        return await call_next(request)

    def add(work, *arguments, then=None, plain=False, **options):
        def endpoint(tasks: BackgroundTasks):
            if then:
                tasks.add_task(then)
            return ProgressResponse(work, *arguments, **options)

        target, base = (plain_app, plain_url) if plain else (app, url)
        path = f"/{len(target.routes)}"
        target.add_api_route(path, endpoint, methods=["GET", "HEAD"])
        return base + path

    plain_app = FastAPI()
    with served(app) as url, served(plain_app) as plain_url:
        yield add


def fetch(url, method="GET", **headers):
    return httpx2.request(method, url, headers=headers, trust_env=False, timeout=30)


def test_events_arrive_while_the_work_goes_on(serve):
    seen = threading.Event()

    def work(emit, word):
        with emit.stage("query"):
            assert seen.wait(30)
        return [word]

    for view in watch(serve(work, "商品")):
        if view.stages:
            seen.set()
    assert_run(view, stages={"query": "done"}, result=["商品"])


def test_the_headers_and_the_pings(serve):
    pinged = threading.Event()
    url = serve(lambda emit: pinged.wait(30), ping=0.01, headers={"X-Run": "7"})
    with httpx2.stream("GET", url, trust_env=False) as response:
        lines = response.iter_lines()
        assert next(lines).startswith(": ping")
        pinged.set()
        assert "event: result" in list(lines)
    assert response.headers["content-type"] == "text/event-stream; charset=utf-8"
    assert response.headers["x-accel-buffering"] == "no"
    assert response.headers["cache-control"] == "no-store, no-transform"
    assert response.headers["x-run"] == "7"


async def raises(emit, error):
    raise error


@pytest.mark.parametrize(
    ("work", "arguments", "code", "logged"),
    [
        (raises, [OSError("hunter2")], "internal_error", "OSError: hunter2"),
        (lambda emit: raises(emit, PublicError("Closed", code="closed")), [], "closed", "Closed"),
        (lambda emit: sys.exit("hunter2"), [], "internal_error", "SystemExit: hunter2"),
        (lambda emit: next(iter([])), [], "internal_error", "StopIteration"),
        (lambda emit: None, [], "no_result", "without a result"),
        (lambda emit: "hunter2", [], "invalid_result", "valid integer"),
    ],
)
def test_work_that_goes_wrong_fails_the_run(serve, caplog, work, arguments, code, logged):
    response = fetch(serve(work, *arguments, result_type=int))
    assert_run(replay(response), "failed", error=code)
    assert "hunter2" not in response.text
    wait_until(lambda: logged in caplog.text)


@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize("kind", ["async", "sync"])
def test_the_work_is_cancelled_when_the_client_leaves(serve, kind, plain):
    stopped_by = []

    async def waits(emit):
        with emit.stage("query"):
            try:
                await asyncio.Event().wait()
            except asyncio.CancelledError as error:
                await asyncio.sleep(0.01)  # it may tidy up without being cancelled again
                stopped_by.append(type(error))
                raise

    def loops(emit):
        try:
            with emit.stage("query") as stage:
                while True:
                    stage.update("Still here")
                    time.sleep(0.01)
        except BaseException as error:
            stopped_by.append(type(error))
            raise

    with closing(watch(serve(waits if kind == "async" else loops, plain=plain))) as views:
        next(view for view in views if view.stages)
    assert wait_until(lambda: stopped_by) == [asyncio.CancelledError]


def test_work_after_the_ending_outlives_the_client_and_background_tasks_follow(serve):
    left, steps = threading.Event(), []

    async def work(emit):
        emit.result(1)
        await asyncio.to_thread(left.wait, 30)
        await asyncio.sleep(0.2)
        steps.append("saved")

    *_, view = watch(serve(work, then=lambda: steps.append("background")))
    assert (view.result, steps) == (1, [])
    left.set()
    wait_until(lambda: len(steps) == 2)
    assert steps == ["saved", "background"]


def test_a_client_that_does_not_read_costs_bounded_memory(serve):
    sent, failures = [], []

    async def work(emit):
        try:
            while len(sent) < 5000:
                emit.text("x" * 2**16)
                sent.append(1)
                await asyncio.sleep(0.001)
        except DeliveryError as failure:
            failures.append(str(failure))
        return "a result that must not be sent"

    url = httpx2.URL(serve(work, max_backlog_bytes=2**20, plain=True))
    with socket.create_connection((url.host, url.port)) as client:
        client.sendall(f"GET {url.path} HTTP/1.0\r\n\r\n".encode())
        assert "1,048,576 bytes behind" in wait_until(lambda: failures)[0]
        view = replay(client.makefile("rb").read())
    assert_run(view, "failed", error="delivery_failed")
    assert len(view.text) == len(sent) * 2**16


def test_a_reconnect_or_a_head_request_does_not_start_the_work_again(serve):
    calls = []
    url = serve(lambda emit: calls.append(1) or "done")
    assert fetch(url, **{"Last-Event-ID": "3"}).status_code == 204
    assert fetch(url, "HEAD").status_code == 200
    assert_run(replay(fetch(url)), result="done")
    assert calls == [1]


def test_calling_the_function_by_mistake_is_explained():
    with pytest.raises(TypeError, match="the function itself"):
        ProgressResponse("a result")


def test_a_generator_is_refused():
    def plain(emit):
        yield "Hello"

    async def awaited(emit):
        yield "Hello"

    for work in plain, awaited:
        with pytest.raises(TypeError, match=r"emit\.text"):
            ProgressResponse(work)


def test_it_can_be_a_routes_response_class():
    app = FastAPI()
    app.add_api_route("/", lambda: ProgressResponse(lambda emit: 1), response_class=ProgressResponse)
    assert "200" in app.openapi()["paths"]["/"]["get"]["responses"]


def test_frames_carry_their_times_in_a_field_that_other_readers_ignore(serve):
    def work(emit):
        with emit.stage("query"):
            emit.text("Found one")
        return 1

    before, response = time.time(), fetch(serve(work))
    times = [float(line.removeprefix("at:")) for line in response.text.splitlines() if line.startswith("at:")]
    assert times == [pytest.approx(before, abs=30)] * 3
    assert_run(replay(response, strict=True), stages={"query": "done"}, text="Found one", result=1)
