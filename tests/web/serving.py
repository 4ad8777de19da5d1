"""Servers to test against, and a source that a test writes to as it goes."""

import asyncio
import json
import queue
import subprocess
from contextlib import contextmanager

import httpx2

from progress_adapters.sources.base import Source
from progress_adapters.watching.feed import Settings
from progress_adapters.web.access import Access
from progress_adapters.web.server import in_background, listen, server_for
from progress_adapters.web.source_runs import SourceRuns
from tests.support import COMMAND

RUNNING = ("progress", {"stage": "query", "status": "running"})
DONE = ("progress", {"stage": "query", "status": "done"})
RESULT = ("result", {"answer": 42})
ERROR = ("error", {"message": "It broke."})


class Tap(Source):
    name = "tap"

    def __init__(self):
        self._deliveries = queue.SimpleQueue()

    def send(self, *deliveries):
        for delivery in deliveries:
            self._deliveries.put(delivery)

    async def read(self, position):
        while True:
            try:
                yield self._deliveries.get_nowait()
            except queue.Empty:
                await asyncio.sleep(0.005)


def tap_with(*deliveries):
    tap = Tap()
    tap.send(*deliveries)
    return tap


def lines(*envelopes):
    """JSON Lines, from (run, (name, data)) pairs."""
    return "".join(
        json.dumps({"id": number, "run": run, "event": name, "data": data}) + "\n"
        for number, (run, (name, data)) in enumerate(envelopes, 1)
    )


def client_of(url, **options):
    return httpx2.Client(base_url=url, trust_env=False, timeout=30, **options)


@contextmanager
def serving_runs(runs, *, port=0, **access):
    """A client of a server in this process."""
    server = server_for(runs, Access(**access))
    server.config.timeout_graceful_shutdown = 0.01  # an open page always has a request under way
    with (
        listen("127.0.0.1", port) as listener,
        in_background(server, listener) as url,
        client_of(url) as client,
    ):
        yield client


def serving(*sources, **options):
    return serving_runs(SourceRuns(sources, Settings()), **options)


@contextmanager
def serve_command(*arguments, port=0, **options):
    """The real command, and its URL. It must never show a traceback."""
    call = [*COMMAND, "serve", "--port", str(port), *map(str, arguments)]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        try:
            yield process, process.stdout.readline().decode().removeprefix("Serving on ").strip()
        finally:
            process.terminate()
            errors = process.stderr.read().decode()
            assert "Traceback" not in errors, errors


def frames(response):
    """Each SSE frame that has data, as its fields."""
    fields = {}
    for line in response.iter_lines():
        name, _, value = line.partition(": ")
        if line:
            fields[name] = json.loads(value) if name == "data" else value
        else:
            if "data" in fields:
                yield fields
            fields = {}


def statuses(client):
    return {run["id"]: run["status"] for run in client.get("/runs").json()["runs"]}
