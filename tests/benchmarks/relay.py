"""What one relay holds. Redis, the relay, the workers and the viewers are four processes on this machine."""

import asyncio
import multiprocessing
import tempfile
import time
from contextlib import ExitStack
from statistics import quantiles
from urllib.parse import urlsplit

import psutil

from progress_adapters import Emitter
from progress_core import Tracker
from tests.redis_streams.processes import RedisServer, RelayServer

RUNS = 200
VIEWERS = 1000
EVENTS_A_SECOND = 5  # of each run
SECONDS = 20
DELTAS = EVENTS_A_SECOND * SECONDS


def work(url):
    """The runs take turns at an even pace. Each delta says when it was emitted."""
    with ExitStack() as stack:
        emitters = [stack.enter_context(Emitter(url, run_id=f"run-{number}")) for number in range(RUNS)]
        time.sleep(2)  # for all to connect
        start = time.monotonic()
        for turn in range(DELTAS * RUNS):
            time.sleep(max(0, start + turn / (EVENTS_A_SECOND * RUNS) - time.monotonic()))
            emitters[turn % RUNS].text(f"{time.time():.6f} ")
        for emit in emitters:
            emit.result("ok")


async def connect(relay, number):
    """A bare socket, since an HTTP client would take more of the machine than the relay does."""
    address = urlsplit(relay.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    writer.write(f"GET /runs/run-{number % RUNS}/events HTTP/1.0\r\nhost: {address.netloc}\r\n\r\n".encode())
    await reader.readuntil(b"\r\n\r\n")
    return reader, writer


async def view(reader, writer, delays):
    tracker = Tracker()
    while chunk := await reader.read(65536):
        texts = [event.data.delta for event in tracker.feed(chunk) if event.name == "text"]
        delays += [time.time() - float(text) for text in texts]
    writer.close()
    final = tracker.view
    return final.status == "succeeded" and len(final.text.split()) == DELTAS and not final.counts.duplicate


async def watch_all(server, relay):
    connections, delays = [await connect(relay, number) for number in range(VIEWERS)], []
    workers = multiprocessing.get_context("spawn").Process(target=work, args=(server.url,))
    workers.start()
    viewers = asyncio.gather(*(view(*connection, delays) for connection in connections))
    await asyncio.sleep(SECONDS)
    memory = psutil.Process(relay.process.pid).memory_info().rss
    whole = sum(await viewers)
    workers.join()
    return whole, delays, memory


def cpu_seconds(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def rows():
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer(folder, "--appendonly", "yes") as server,
        RelayServer(server.url) as relay,
    ):
        idle_memory, idle_cpu = psutil.Process(relay.process.pid).memory_info().rss, cpu_seconds(relay)
        whole, delays, memory = asyncio.run(watch_all(server, relay))
        relay_cpu, redis_cpu = cpu_seconds(relay) - idle_cpu, cpu_seconds(server)
        stored = sum(server.client.memory_usage(key, samples=0) for key in server.client.scan_iter())
    events, percentiles = RUNS * (DELTAS + 1), quantiles(delays, n=100)
    load = f"{VIEWERS:,} viewers over {RUNS} live runs of {EVENTS_A_SECOND} events a second"
    yield f"One relay, {load}: viewers who got every event once", "all", f"{whole:,}", whole == VIEWERS
    for what, measured in {
        "Delay from emit to view: median, 99th percentile": ", ".join(
            f"{percentiles[index] * 1000:,.0f} ms" for index in (49, 98)
        ),
        "The relay's memory: idle, under this load": f"{idle_memory / 1e6:.0f} MB, {memory / 1e6:.0f} MB",
        "The relay's CPU time for each event sent to a viewer": f"{relay_cpu / len(delays) * 1e6:.0f} µs",
        "Redis, an event: memory, CPU time": f"{stored / events:.0f} B, {redis_cpu / events * 1e6:.0f} µs",
    }.items():
        yield what, "", measured, None
