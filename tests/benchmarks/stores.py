"""The stores: how soon a worker hears a viewer, many viewers, a long history, and a cluster's pace."""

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
from progress_adapters.stores.summary import Selection
from tests.benchmarks.measure import at_most, ratio
from tests.benchmarks.relay import Load, cpu_seconds, spread, watch_all
from tests.redis_streams.processes import RedisServer, RelayServer
from tests.stores.cluster import redis_cluster
from tests.stores.postgres import PostgresServer
from tests.stores.runs import end, state_when

ONE_RUN = Load(runs=1, seconds=10)
DELTA = b'{"event":"text","data":{"delta":"1700000000.000000 "},"at":1700000000.0}'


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


def viewers_row(name, url, load):
    with RelayServer(url) as relay:
        whole, delays, _ = asyncio.run(watch_all(url, relay, load))
    work = f"{name}, {load}: from emit to view: median, 99th percentile"
    measured = spread(delays) + ("" if whole == load.viewers else f"; only {whole:,} got every event once")
    return work, "median under 100 ms", measured, median(delays) < 0.1 and whole == load.viewers


COPY_IN_REDIS = """
local prefix, state = 'agent-progress:{index}:', 'agent-progress:v1:state:'
local record = redis.call('HGET', state .. 'other', 'record')
for number = tonumber(ARGV[1]), tonumber(ARGV[2]) do
  local id = 'other-' .. number
  local score = string.format('%.0f', redis.call('HINCRBY', prefix .. 'counters', 'latest', 1))
  redis.call('HSET', state .. id, 'count', 2, 'record', (record:gsub('"other"', '"' .. id .. '"')))
  redis.call('ZADD', prefix .. 'ids', 0, id)
  for _, index in ipairs({'all', 'status:succeeded', 'label:["user","bob"]'}) do
    redis.call('ZADD', prefix .. index, score, id)
  end
end
"""


def copy_other(store, first, last):
    """Copies of another user's run, made inside the store, since writing each would take minutes."""
    if store.address.kind == "redis":
        store._client.call("", "EVAL", COPY_IN_REDIS, 0, first, last)
        return
    with store._transaction() as db:
        [newest] = db.execute("SELECT max(place) FROM runs").fetchone()
        db.execute(
            "WITH RECURSIVE numbers (n) AS"
            f" (SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})"
            " INSERT INTO runs (id, record, search, count, sent, heard_at) SELECT 'other-' || n,"
            """ replace(record, '"other"', '"other-' || n || '"'), search, count, sent, heard_at"""
            " FROM numbers, runs WHERE id = 'other'"
        )
        db.execute(
            "INSERT INTO indexes SELECT name, runs.place FROM runs CROSS JOIN indexes"
            f" WHERE runs.place > {newest} AND indexes.place = 1"
        )


def listing_row(name, long_url, short_url, kept):
    """The user's runs are spread evenly among the others."""
    own, user = min(100, kept // 200), Selection(labels={"user": "ann"})
    with open_store(long_url) as long, open_store(short_url) as short:
        for store, count in (long, kept), (short, kept // 100):
            end(store, "other", labels={"user": "bob"})
            for number in range(0, count, count // own):
                end(store, f"own-{number}", title="Find a lamp", labels=user.labels)
                copy_other(store, number + 1, number + count // own - 1)
            assert len(store.summaries(user, kept)) == own
            assert store.summaries(limit=1)[0].run_id == f"other-{count - 1}"

        def first_page(store):
            return lambda: [store.summaries(user, 50) for _ in range(20)]

        measured = ratio(first_page(long), first_page(short), clock=wall_seconds)
    return at_most(
        f"{name}: a user's first page among {kept:,} runs, against among {kept // 100:,}", 2, measured
    )


def wall_seconds(work):
    """The work of a server is another process's."""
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
                [entry] = store.read({run: place}, 0)[run]
                places[run] = entry.offset
        used = sum(map(cpu_seconds, cluster.primaries)) - before
    work = "A cluster of three primaries: events written and read in a second of one primary's CPU time"
    return work, "", f"{events / used:,.0f}", None


def rows(live_runs=100, load=ONE_RUN, kept=100_000, cluster_events=20_000):
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as server, PostgresServer() as postgres:
        stores = {
            "SQLite": [f"sqlite:///{folder}/{number}.db" for number in range(5)],
            "Redis": [f"{server.url.removesuffix('0')}{number}" for number in range(4)],
            "PostgreSQL": [postgres.url(postgres.new_database()) for _ in range(4)],
        }
        for name, urls in stores.items():
            yield from control_rows(name, urls[0], live_runs)
            yield listing_row(name, urls[1], urls[2], kept)
            yield viewers_row(name, urls[3], load)
        many_runs = replace(load, runs=load.viewers // 5, worker_processes=min(4, load.viewers // 5))
        yield viewers_row("SQLite, written by four processes", stores["SQLite"][4], many_runs)
        yield cluster_row(folder, cluster_events)
