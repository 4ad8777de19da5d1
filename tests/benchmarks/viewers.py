"""What one `serve` process spends on 1,000 viewers over 200 live runs.

python -m tests.benchmarks.viewers
"""

import asyncio
import json
import re
import resource
import statistics
import subprocess
import time

import psutil

from tests.web.serving import serve_command

RUNS, VIEWERS, EVENTS, EVENTS_A_SECOND = 200, 1000, 50, 2
STAMP = re.compile(rb'"detail":"([\d.]+)"')


async def view(port, path, joined, delays):
    """The number of stamped frames that came. HTTP/1.0 has no chunks to undo."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
    assert b" 200 " in await reader.readline()
    await joined.wait()
    stamps = set()
    async for line in reader:
        if (stamp := STAMP.search(line)) and stamp[1] not in stamps:
            stamps.add(stamp[1])
            delays.append(time.monotonic() - float(stamp[1]))
    writer.close()
    return len(stamps)


async def measure(route, process, port):
    def emit(run, number, event, data):
        line = {"run": f"r{run}", "id": number, "event": event, "data": data}
        process.stdin.write(json.dumps(line).encode() + b"\n")

    for run in range(RUNS):
        emit(run, 0, "progress", {"stage": "work", "status": "running"})
    await asyncio.sleep(2)
    server, joined, delays = psutil.Process(process.pid), asyncio.Barrier(VIEWERS + 1), []
    alone = server.memory_info().rss
    async with asyncio.TaskGroup() as tasks:
        paths = [f"/runs/r{number % RUNS}/{route}" for number in range(VIEWERS)]
        viewers = [tasks.create_task(view(port, path, joined, delays)) for path in paths]
        await joined.wait()
        began, cpu = time.monotonic(), sum(server.cpu_times()[:2])
        for step in range(RUNS * EVENTS):
            await asyncio.sleep(began + step / (RUNS * EVENTS_A_SECOND) - time.monotonic())
            progress = {"stage": "work", "status": "running", "detail": f"{time.monotonic():.6f}"}
            emit(step % RUNS, step + 1, "progress", progress)
        share = (sum(server.cpu_times()[:2]) - cpu) / (time.monotonic() - began)
        memory = server.memory_info().rss
        for run in range(RUNS):
            emit(run, RUNS * EVENTS + 1, "result", "done")
    cuts = statistics.quantiles(delays, n=100)
    print(
        f"{route}: {sum(viewer.result() for viewer in viewers):,} of {VIEWERS * EVENTS:,} updates seen, "
        f"{share:.0%} of a core, {memory / 1e6:.0f} MB ({alone / 1e6:.0f} MB with no viewer), "
        f"delay {cuts[49] * 1000:.1f} ms (median), {cuts[98] * 1000:.0f} ms (99th percentile)"
    )


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * VIEWERS, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    for route in ("events", "views"):
        with serve_command("-", stdin=subprocess.PIPE, bufsize=0) as (process, url):
            asyncio.run(measure(route, process, int(url.rpartition(":")[2])))
