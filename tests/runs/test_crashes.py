"""Workers, the server and the store are killed at random moments, while stops and answers race."""

import random
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import count

import httpx2
import pytest

from progress_adapters import Runs, watch
from tests.redis_streams.processes import Process, RedisServer
from tests.support import COMMAND, free_port, sse, view_of, wait_until
from tests.web.serving import client_of, frames

RUNS_EACH, QUESTIONS = 4, 8
WORKER = f"""
import os, sys, time
from progress_adapters import Runs

url, name, log = sys.argv[1], sys.argv[2], os.open(sys.argv[3], os.O_WRONLY | os.O_APPEND | os.O_CREAT)

def work(emit, run_id):
    answers = []
    for _ in range({QUESTIONS}):
        answers.append(emit.ask("A number?", answer_type=int))
        os.write(log, f"{{run_id}} {{answers[-1]}}\\n".encode())
        emit.text(f"{{answers[-1]}} ")
        time.sleep(0.2)
    return answers

runs = Runs(url)
for n in range({RUNS_EACH}):
    runs.start(work, f"{{name}}-{{n}}", run_id=f"{{name}}-{{n}}")
runs.shutdown(grace=None)
"""


class Viewers:
    """Each method is one viewer of one run, who carries on through any outage."""

    def __init__(self, store, server_url):
        self.store, self.server_url, self.runs = store, server_url, Runs(store)
        self.over = threading.Event()
        self.offered, self.accepted = {}, []
        self._numbers = count()

    def watch_the_store(self, run_id):
        return list(watch(f"{self.store}&run={run_id}", timeout=90))[-1]

    def watch_the_server(self, run_id):
        events = []
        with client_of(self.server_url) as client:
            while not self.over.wait(0.1):
                cursor = {"last-event-id": str(len(events))}
                with (
                    suppress(httpx2.TransportError),
                    client.stream("GET", f"/runs/{run_id}/events", headers=cursor) as response,
                ):
                    if response.status_code == 204:
                        break
                    for frame in frames(response):
                        assert frame["id"] == str(len(events) + 1)
                        events.append((frame["event"], frame["data"]))
        return view_of(sse(*events))

    def answer(self, run_id, stops_at):
        """Two rivals answer every question. Each number is offered once, so it can be traced."""
        with client_of(self.server_url) as client, ThreadPoolExecutor(1) as rival:
            while not self.over.wait(0.05):
                with suppress(ConnectionError):
                    for stage in self.runs.view(run_id).stages:
                        if stage.question:
                            posted = rival.submit(self._offer, run_id, stage.key, client)
                            self._offer(run_id, stage.key)
                            posted.result()
                            if stage.key == f"question-{stops_at}":
                                time.sleep(random.uniform(0, 0.4))
                                self.runs.stop(run_id)

    def _offer(self, run_id, stage, client=None):
        self.offered[number := next(self._numbers)] = run_id, stage
        with suppress(ValueError, httpx2.HTTPError):
            if client:
                client.post(
                    f"/runs/{run_id}/answer", json={"stage": stage, "value": number}
                ).raise_for_status()
            else:
                self.runs.answer(run_id, stage, number)
            self.accepted.append(number)


def restart(process):
    process.kill()
    process.start()


def lock_for_a_while(path):
    """SQLite has no process to kill."""
    with closing(sqlite3.connect(path, isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        time.sleep(1.2)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_every_viewer_gets_the_same_verdict_and_no_answer_counts_twice(kind, tmp_path):
    log, port = tmp_path / "answers.log", free_port()
    with ExitStack() as stack:
        if kind == "redis":
            redis = stack.enter_context(
                RedisServer(tmp_path, "--appendonly", "yes", "--appendfsync", "always")
            )
            store, upset_the_store = f"{redis.url}?silence=5", lambda: restart(redis)
        else:
            file = tmp_path / "runs.db"
            store, upset_the_store = f"sqlite:///{file}?silence=5", lambda: lock_for_a_while(file)
        serve = [*COMMAND, "serve", store, "--allow-control", "--port", port]
        server = stack.enter_context(Process(*serve, stdout=subprocess.PIPE))
        _, doomed = (
            stack.enter_context(Process(sys.executable, "-c", WORKER, store, name, log))
            for name in ("lives", "dies")
        )
        viewers = Viewers(store, f"http://127.0.0.1:{port}")
        server.process.stdout.readline()
        wait_until(lambda: len(viewers.runs.list()) == 2 * RUNS_EACH)
        ids = [run.run_id for run in viewers.runs.list()]

        pool = stack.enter_context(ThreadPoolExecutor(3 * len(ids)))
        stack.callback(viewers.over.set)
        stops_at = {"1": random.randint(1, QUESTIONS), "2": QUESTIONS}  # the last races with the result
        answering = [pool.submit(viewers.answer, run_id, stops_at.get(run_id[-1])) for run_id in ids]
        ways = viewers.watch_the_store, viewers.watch_the_server
        watching = {run_id: [pool.submit(way, run_id) for way in ways] for run_id in ids}
        for upset in random.sample([doomed.kill, upset_the_store, lambda: restart(server)], 3):
            time.sleep(random.uniform(0.1, 0.8))
            upset()
        seen = {run_id: [each.result(100) for each in views] for run_id, views in watching.items()}
        viewers.over.set()
        for each in answering:
            each.result()
        kept = {run_id: viewers.runs.view(run_id) for run_id in ids}
        listed = {run.run_id: run.status for run in viewers.runs.list()}

    assert len({viewers.offered[number] for number in viewers.accepted}) == len(viewers.accepted)
    assert (kept["lives-0"].status, kept["lives-3"].status) == ("succeeded", "succeeded")
    lines = [line.split() for line in log.read_text().splitlines()]
    for run_id, view in kept.items():
        for other in seen[run_id]:
            assert (other.status, other.text, other.result) == (view.status, view.text, view.result)
        assert listed[run_id] == view.status
        assert view.status in ("succeeded", "cancelled", "incomplete" if "dies" in run_id else None)
        applied = [int(number) for whose, number in lines if whose == run_id]
        asked = [(run_id, f"question-{n + 1}") for n in range(len(applied))]
        assert [viewers.offered[number] for number in applied] == asked
        assert view.result == (applied if view.status == "succeeded" else None)
