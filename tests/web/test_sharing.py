import asyncio
import socket
import tracemalloc
from contextlib import asynccontextmanager, nullcontext

from starlette.exceptions import HTTPException

from progress_adapters.watching.feed import Settings
from progress_adapters.web.catalog import Catalog
from progress_adapters.web.served import ServedFeed
from progress_core import EndOfInput
from tests.support import sse, wait_until
from tests.web.serving import DONE, RESULT, RUNNING, Tap, frames, serving, serving_runs


class OnDemand(Catalog):
    """Reads a run from its start for each request, as a relay does for a run's first viewer."""

    def __init__(self, *deliveries):
        self.deliveries = deliveries
        self.readers = 0

    def serving(self):
        return nullcontext()

    async def summaries(self, *selected):
        raise HTTPException(503, "The store is away.")

    @asynccontextmanager
    async def open(self, run_id):
        tap = Tap()
        tap.send(*self.deliveries)
        feed = ServedFeed(tap, Settings())
        reader = asyncio.create_task(feed.follow())
        self.readers += 1
        try:
            yield feed.first
        finally:
            reader.cancel()
            self.readers -= 1


def test_a_run_is_open_until_its_viewer_leaves():
    runs = OnDemand(sse(RUNNING))
    with serving_runs(runs) as client:
        with client.stream("GET", "/runs/any/events") as response:
            events = frames(response)
            assert next(events)["id"] == "1"
            assert runs.readers == 1
        wait_until(lambda: runs.readers == 0)
        assert client.get("/runs").json() == {"detail": "The store is away."}


def test_a_fresh_reader_tells_a_client_that_has_it_all_to_stop():
    with serving_runs(OnDemand(sse(RUNNING), sse(DONE, first_id=2), EndOfInput())) as client:
        assert client.get("/runs/any/events", headers={"last-event-id": "3"}).status_code == 204
        assert client.get("/runs/any/events", headers={"last-event-id": "1"}).text.startswith("id: 2\n")


async def test_many_viewers_share_each_snapshot():
    tap, serialised = Tap(), []
    feed = ServedFeed(tap, Settings())

    def serialise(run):
        serialised.append(run.view.counts.applied)
        return run.view.status

    async def view():
        return [frame async for frame in feed.first.snapshots(serialise)]

    tap.send(*(sse(("text", {"delta": "x"}), first_id=n) for n in range(500)), sse(RESULT, first_id=500))
    *seen, _ = await asyncio.gather(*(view() for _ in range(100)), feed.follow())
    assert len(serialised) == len(set(serialised)) < 250
    assert {frames[-1] for frames in seen} == {b"id: end\ndata: succeeded\n\n"}


def test_stalled_viewers_cost_little_and_hold_up_nobody():
    tap = Tap()
    tap.send(sse(*[("text", {"delta": "x" * 10_000})] * 2000))
    with serving(tap) as client:
        wait_until(lambda: client.get("/runs/1/view").json()["counts"]["applied"] == 2000)
        tracemalloc.start()
        stalled = [socket.create_connection(("127.0.0.1", client.base_url.port)) for _ in range(10)]
        try:
            for viewer in stalled:
                viewer.sendall(b"GET /runs/1/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
                assert viewer.recv(12) == b"HTTP/1.1 200"
            with client.stream("GET", "/runs/1/events") as response:
                assert any(frame["id"] == "2000" for frame in frames(response))
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
            for viewer in stalled:
                viewer.close()
    assert held < 5_000_000  # of the 200 MB that they have not read
