"""Questions and stop requests, through a real SQLite store."""

import asyncio
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import pytest

from progress_adapters import Emitter, watch
from progress_adapters.emitter.work import Work
from progress_adapters.stores import control
from progress_adapters.stores.opening import open_store
from progress_adapters.testing import assert_run
from tests.support import wait_until


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/runs.db"


def watched(url, at_stage, act):
    """The final view of the run "r". `act(store)` is called once the stage has appeared."""
    for view in watch(f"{url}?run=r", timeout=60):
        if act and any(at_stage in stage.key for stage in view.stages):
            with open_store(url) as store:
                act(store)
            act = None
    return view


def stop(store):
    assert control.stop(store, "r")


def asks(emit):
    return emit.ask("How many?", answer_type=int, timeout=60)


async def asks_async(emit):
    return await emit.ask_async("How many?", answer_type=int, timeout=60)


def asks_in_a_part(emit, url):
    with Emitter(url, run_id="r", part="east") as part:
        return asks(part)


def loops(emit):
    with emit.stage("busy") as stage:
        for _ in range(6000):
            stage.update("Still here")
            time.sleep(0.01)


async def sleeps(emit):
    with emit.stage("busy"):
        await asyncio.sleep(60)


def loops_in_a_part(url):
    with Emitter(url, run_id="r", part="east") as part:
        loops(part)


def plain_sync(url):
    with Emitter(url, run_id="r") as emit:
        loops(emit)


def plain_async(url):
    async def job():
        async with Emitter(url, run_id="r") as emit:
            await sleeps(emit)

    asyncio.run(job())


def with_a_part_in_a_process(url):
    with Emitter(url, run_id="r"), ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(loops_in_a_part, url).result()


def started(pool, tmp_path, call, *arguments, **options):
    future = pool.submit(call, *arguments, **options)
    wait_until((tmp_path / "runs.db").exists)
    return future


@pytest.mark.parametrize("function", [asks, asks_async, asks_in_a_part])
def test_a_viewer_answers(url, tmp_path, function):
    def answer(store):
        with pytest.raises(ValueError, match="integer"):
            control.answer(store, "r", None, "many")
        control.answer(store, "r", None, 3)

    work = Work(function, (url,) if function is asks_in_a_part else (), int)
    with ThreadPoolExecutor() as pool:
        started(pool, tmp_path, work.run, url, run_id="r")
        view = watched(url, "question", answer)
    assert (view.result, [stage.status for stage in view.stages], work.raised) == (3, ["done"], None)


def test_a_viewer_stops_a_question(url, tmp_path):
    with ThreadPoolExecutor() as pool:
        started(pool, tmp_path, Work(asks, (), None).run, url, run_id="r")
        assert_run(watched(url, "question", stop), "cancelled", stages={"question-1": "unfinished"})


@pytest.mark.parametrize(
    "worker", [plain_sync, plain_async, pytest.param(with_a_part_in_a_process, marks=pytest.mark.slow)]
)
def test_a_viewer_stops_any_emitter(url, tmp_path, worker):
    with ThreadPoolExecutor() as pool:
        working = started(pool, tmp_path, worker, url)
        assert watched(url, "busy", stop).status == "cancelled"
        assert isinstance(working.exception(30), asyncio.CancelledError)


def test_a_result_that_fails_its_type_is_never_stored(url):
    with suppress(ValueError), Emitter(url, run_id="r", result_type=int) as emit:
        emit.result("many")
    assert_run(watched(url, None, None), "failed", error="invalid_result")
