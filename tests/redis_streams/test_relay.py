from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle

import httpx2
import pytest

from progress_adapters import Emitter
from progress_adapters.stores.redis_streams.store import EVENTS
from progress_core import Tracker
from tests.redis_streams.processes import RelayServer, Worker
from tests.redis_streams.test_writing import final, write
from tests.support import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def http():
    with httpx2.Client(trust_env=False, timeout=60) as client:
        yield client


def test_a_relay_lists_and_serves_the_runs_that_it_covers(server, http):
    with Emitter(server.url, run_id="job-long") as emit:
        for _ in range(1200):
            emit.text("x")
        emit.result("ok")
    write(server.url, "secret")
    write(server.url + "?keep=0.001", "job-expired")
    with RelayServer(server.url + "?run=job-*&wait=0.5") as relay:
        assert [run["id"] for run in http.get(f"{relay.url}/runs").json()["runs"]] == ["job-long"]
        view = http.get(f"{relay.url}/runs/job-long/view").json()
        assert (view["status"], view["text"]) == ("succeeded", "x" * 1200)
        assert http.get(f"{relay.url}/runs/secret/view").status_code == 404
        assert http.get(f"{relay.url}/runs/job-*/view").status_code == 404
        assert final(f"{relay.url}/runs/job-expired/events").status == "incomplete"
        assert "expired" in http.get(f"{relay.url}/runs/job-expired/view").json()["error"]["message"]

        write(server.url, "job-expired")
        assert http.post(f"{relay.url}/page/runs/job-expired/retry").json() == {"id": "job-expired"}
        assert http.get(f"{relay.url}/runs/job-expired/view").json()["status"] == "succeeded"


def test_pages_that_ask_together_share_one_listing(server, http):
    with RelayServer(server.url) as relay:
        for _ in range(50):
            assert http.get(f"{relay.url}/runs").json()["runs"] == []
        assert server.client.info("commandstats")["cmdstat_zrevrangebyscore"]["calls"] < 25
        write(server.url, "a")
        wait_until(lambda: http.get(f"{relay.url}/runs").json()["runs"])


def test_viewers_share_one_reader_which_stops_after_the_last(server, http):
    def readers():
        return sum(client["cmd"] == "xread" for client in server.client.client_list())

    with RelayServer(server.url, "--limit", "open_runs=1") as relay:
        with ExitStack() as viewers:
            for _ in range(5):
                viewers.enter_context(http.stream("GET", f"{relay.url}/runs/a/events"))
            assert wait_until(readers) == 1
            assert http.get(f"{relay.url}/runs/b/view").status_code == 503
        wait_until(lambda: not readers())


def test_a_viewer_who_only_polls_learns_that_the_worker_is_dead(server, http):
    with Worker(server.url + "?run=a&silence=0.2"):
        wait_until(lambda: server.client.xlen(EVENTS + "a"))
    with RelayServer(server.url) as relay:
        assert http.get(f"{relay.url}/runs/a/view").json()["status"] == "incomplete"


def view_through(relays, run_id, tracker, http):
    """A viewer behind a load balancer: each new connection goes to the next relay."""
    for relay in cycle(relays):
        headers = {"last-event-id": cursor} if (cursor := tracker.reconnect()) else {}
        url = f"{relay.url}/runs/{run_id}/events"
        with suppress(httpx2.TransportError), http.stream("GET", url, headers=headers) as response:
            if response.status_code == 204:
                tracker.close()
            for chunk in response.iter_bytes():
                tracker.feed(chunk)
        if tracker.view.ended or all(relay.process.poll() is not None for relay in relays):
            return


def test_killing_a_relay_a_worker_and_redis_leaves_every_viewer_with_the_truth(server, http):
    with ThreadPoolExecutor(4) as pool, ExitStack() as stack:
        relays = [stack.enter_context(RelayServer(server.url)) for _ in range(2)]
        workers = {run: stack.enter_context(Worker(f"{server.url}?run={run}&silence=2")) for run in "ab"}
        viewers = {(run, first): Tracker() for run in workers for first in (0, 1)}
        viewing = [
            pool.submit(view_through, relays[::-1] if first else relays, run, tracker, http)
            for (run, first), tracker in viewers.items()
        ]
        said = dict.fromkeys(workers, "")

        def say(runs, phase, then=lambda: None):
            """`then` strikes while the words are on their way."""
            for run in runs:
                lines = "".join(f"{run} {phase} {number}\n" for number in range(300))
                workers[run].say(lines)
                said[run] += lines
            then()
            watching = [(said[run], tracker) for (run, _), tracker in viewers.items() if run in runs]
            wait_until(lambda: all(len(tracker.view.text) >= len(text) for text, tracker in watching), 60)

        say("ab", "at first")
        say("ab", "as a relay dies", relays[0].kill)
        say("a", "as the other worker dies", workers["b"].kill)
        say("a", "as Redis dies", lambda: (server.kill(), server.start()))
        assert workers["a"].finish() == 0
        for viewer in viewing:
            viewer.result(60)

    for (run, _), tracker in viewers.items():
        view = tracker.view
        assert (view.status, view.text) == ({"a": "succeeded", "b": "incomplete"}[run], said[run])
        assert (view.counts.duplicate, view.warnings) == (0, ())
