"""The stores: how soon a worker hears a viewer, a relay on SQLite, a long history, and a cluster's pace."""

import asyncio
import multiprocessing
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from statistics import median

from progress_adapters import Emitter
from progress_adapters.emitter.errors import StoppedError
from progress_adapters.stores import control
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.state import Batch
from progress_adapters.stores.summary import RunSummary
from tests.benchmarks.measure import at_most, ratio
from tests.benchmarks.relay import Load, cpu_seconds, spread, watch_all
from tests.redis_streams.processes import RedisServer, RelayServer
from tests.stores.cluster import redis_cluster
from tests.stores.runs import state_when

SQLITE_LOAD = Load(worker_processes=4)
DELTA = b'{"event":"text","data":{"delta":"1700000000.000000 "},"at":1700000000.0}'
RESULT = b'{"event":"result","data":"ok","at":2.0}'


def wait_to_be_told(url, runs, delays):
    """One process with many live runs. Each is answered with the time, and then stopped."""

    def one_run(run):
        with suppress(StoppedError), Emitter(url, run_id=run) as emit:
            sent_at = emit.ask("What time is it?", answer_type=float)
            delays.put(time.time() - sent_at)
            try:
                emit.ask("Anything else?")
            finally:
                delays.put(time.time())

    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(one_run, runs))


def control_rows(name, url, live_runs):
    spawning, runs = multiprocessing.get_context("spawn"), [f"run-{n}" for n in range(live_runs)]
    heard, delays = spawning.Queue(), {"answer": [], "stop": []}
    worker = spawning.Process(target=wait_to_be_told, args=(url, runs, heard))
    worker.start()
    with open_store(url) as store:
        for run in runs:
            state_when(store, run, lambda state: state.questions)
        for run in runs:
            time.sleep(random.uniform(0, 0.05))  # out of step with any polling
            control.answer(store, run, None, time.time())
            delays["answer"].append(heard.get(timeout=60))
        for run in runs:
            time.sleep(random.uniform(0, 0.05))
            sent_at = time.time()
            control.stop(store, run)
            delays["stop"].append(heard.get(timeout=60) - sent_at)
    worker.join()
    for verb, seconds in delays.items():
        yield (
            f"{name}: from `{verb}` to a worker with {live_runs} runs: median, longest",
            "under 200 ms, 1 s",
            f"{median(seconds) * 1000:,.0f} ms, {max(seconds) * 1000:,.0f} ms",
            median(seconds) < 0.2 and max(seconds) < 1,
        )


def sqlite_relay_rows(url, load, lighter_url):
    with RelayServer(url) as relay:
        whole, delays, _ = asyncio.run(watch_all(url, relay, load))
    work = f"SQLite, {load.worker_processes} worker processes, {load}"
    yield f"{work}: viewers who got every event once", "all", f"{whole:,}", whole == load.viewers
    work = "Its delay from emit to view: median, 99th percentile"
    yield work, "median under 100 ms", spread(delays), median(delays) < 0.1
    lighter = replace(load, runs=load.runs // 2, viewers=load.viewers // 2)
    with RelayServer(lighter_url) as relay:
        _, delays, _ = asyncio.run(watch_all(lighter_url, relay, lighter))
    yield "The same with half the runs and half the viewers", "", spread(delays), None


def listing_row(name, long_url, short_url, kept):
    with open_store(long_url) as long, open_store(short_url) as short:
        for store, count in (long, kept), (short, kept // 100):
            for number in range(count):
                summary = RunSummary(f"kept-{number}", "succeeded", 1.0, 2.0)
                store.append(Batch(summary.run_id, "writer", True, 0, [DELTA, RESULT], True, summary))

        def newest(store):
            return lambda: [store.summaries(limit=50) for _ in range(20)]

        measured = ratio(newest(long), newest(short), clock=wall_seconds)
    return at_most(f"{name}: the newest 50 of {kept:,} kept runs, against 50 of {kept // 100:,}", 2, measured)


def wall_seconds(work):
    """The work of Redis is another process's."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cluster_row(folder, events):
    """Each event is written alone and read once, as in a live run. A primary uses one core at most."""
    places = {f"run-{number}": None for number in range(200)}
    with redis_cluster(folder) as cluster, open_store(f"{cluster.url}?run=one-at-a-time") as store:
        before = sum(map(cpu_seconds, cluster.primaries))
        for sent in range(events // len(places)):
            for run, place in places.items():
                store.append(Batch(run, "writer", True, sent, [DELTA]))
                [entry] = store.read({run: place}, None, 0).entries[run]
                places[run] = entry.place
        used = sum(map(cpu_seconds, cluster.primaries)) - before
    work = "A cluster of three primaries: events written and read in a second of one primary's CPU time"
    return work, "", f"{events / used:,.0f}", None


def rows(live_runs=200, load=SQLITE_LOAD, kept=100_000, cluster_events=40_000):
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as server:
        sqlite = [f"sqlite:///{folder}/{number}.db" for number in range(5)]
        redis = [f"{server.url.removesuffix('0')}{number}" for number in range(3)]
        for name, urls in {"SQLite": sqlite, "Redis": redis}.items():
            yield from control_rows(name, urls[0], live_runs)
            yield listing_row(name, urls[1], urls[2], kept)
        yield from sqlite_relay_rows(sqlite[3], load, sqlite[4])
        yield cluster_row(folder, cluster_events)
