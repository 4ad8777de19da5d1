"""What one relay holds. Redis, the relay, the workers and the viewers are four processes on this machine."""

import asyncio
import multiprocessing
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import quantiles
from urllib.parse import urlsplit

import psutil

from progress_adapters import Emitter
from progress_core import Tracker
from tests.redis_streams.processes import RedisServer, RelayServer

EVENTS_A_SECOND = 5  # of each run


@dataclass(frozen=True)
class Load:
    runs: int = 200
    viewers: int = 1000
    seconds: int = 20
    worker_processes: int = 1

    @property
    def deltas(self):
        return EVENTS_A_SECOND * self.seconds

    def __str__(self):
        runs = "of one run" if self.runs == 1 else f"over {self.runs} live runs"
        return f"{self.viewers:,} viewers {runs} of {EVENTS_A_SECOND} events a second"


def work(url, load, share, all_ready):
    """One process's runs take turns at an even pace. Each delta says when it was emitted."""
    numbers = range(share, load.runs, load.worker_processes)
    with ExitStack() as stack:
        emitters = [stack.enter_context(Emitter(url, run_id=f"run-{number}")) for number in numbers]
        all_ready.wait()
        time.sleep(2)  # for all to connect
        start = time.monotonic()
        for turn in range(load.deltas * len(emitters)):
            time.sleep(max(0, start + turn / (EVENTS_A_SECOND * len(emitters)) - time.monotonic()))
            emitters[turn % len(emitters)].text(f"{time.time():.6f} ")
        for emit in emitters:
            emit.result("ok")


async def connect(relay, number):
    """A bare socket, since an HTTP client would take more of the machine than the relay does."""
    address = urlsplit(relay.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    writer.write(f"GET /runs/run-{number}/events HTTP/1.0\r\nhost: {address.netloc}\r\n\r\n".encode())
    await reader.readuntil(b"\r\n\r\n")
    return reader, writer


async def view(reader, writer, deltas, delays):
    tracker = Tracker()
    while chunk := await reader.read(65536):
        texts = [event.data.delta for event in tracker.feed(chunk) if event.name == "text"]
        delays += [time.time() - float(text) for text in texts]
    writer.close()
    final = tracker.view
    return final.status == "succeeded" and len(final.text.split()) == deltas and not final.counts.duplicate


async def watch_all(url, relay, load):
    """Gives how many viewers got every event once, each delivery's delay, and the relay's memory."""
    connections, delays = [await connect(relay, number % load.runs) for number in range(load.viewers)], []
    spawning = multiprocessing.get_context("spawn")
    all_ready = spawning.Barrier(load.worker_processes)
    workers = [
        spawning.Process(target=work, args=(url, load, share, all_ready))
        for share in range(load.worker_processes)
    ]
    for worker in workers:
        worker.start()
    viewers = asyncio.gather(*(view(*connection, load.deltas, delays) for connection in connections))
    await asyncio.sleep(load.seconds)
    memory = psutil.Process(relay.process.pid).memory_info().rss
    whole = sum(await viewers)
    for worker in workers:
        worker.join()
    return whole, delays, memory


def spread(delays):
    """The median and the 99th percentile."""
    percentiles = quantiles(delays, n=100)
    return ", ".join(f"{percentiles[index] * 1000:,.0f} ms" for index in (49, 98))


def cpu_seconds(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def rows(load=Load()):
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer(folder, "--appendonly", "yes") as server,
        RelayServer(server.url) as relay,
    ):
        idle_memory, idle_cpu = psutil.Process(relay.process.pid).memory_info().rss, cpu_seconds(relay)
        whole, delays, memory = asyncio.run(watch_all(server.url, relay, load))
        relay_cpu, redis_cpu = cpu_seconds(relay) - idle_cpu, cpu_seconds(server)
        stored = sum(server.client.memory_usage(key, samples=0) for key in server.client.scan_iter())
    events = load.runs * (load.deltas + 1)
    yield f"One relay, {load}: viewers who got every event once", "all", f"{whole:,}", whole == load.viewers
    for what, measured in {
        "Delay from emit to view: median, 99th percentile": spread(delays),
        "The relay's memory: idle, under this load": f"{idle_memory / 1e6:.0f} MB, {memory / 1e6:.0f} MB",
        "The relay's CPU time for each event sent to a viewer": f"{relay_cpu / len(delays) * 1e6:.0f} µs",
        "Redis, an event: memory, CPU time": f"{stored / events:.0f} B, {redis_cpu / events * 1e6:.0f} µs",
    }.items():
        yield what, "", measured, None
