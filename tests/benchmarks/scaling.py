"""Time and memory as the input grows."""

import tracemalloc
from functools import partial

from tests.benchmarks.measure import at_most, in_chunks, ratio
from tests.benchmarks.native import ours, stream
from tests.support import sse

RESULT = ("result", "ok")


def events(count):
    return in_chunks(stream(count))


def stages(count):
    updates = [{"stage": str(n), "status": status} for status in ("running", "done") for n in range(count)]
    return in_chunks(sse(*(("progress", update) for update in updates), RESULT))


def frame(size):
    return in_chunks(sse(("text", {"delta": "x" * size}), RESULT), 512)


def peak_bytes(work):
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def rows():
    for what, make, size in (
        ("events", events, 100_000),
        ("stages", stages, 10_000),
        ("frame bytes", frame, 10**6),
    ):
        small, large = partial(ours, make(size)), partial(ours, make(10 * size))
        work = f"{10 * size:,} {what} against {size:,}"
        yield at_most(f"{work}: time", 13, ratio(large, small, rounds=5))
        yield at_most(f"{work}: peak memory", 13, peak_bytes(large) / peak_bytes(small))
    chunks = in_chunks(sse(*[("text", {"delta": "word "})] * 10**6, RESULT))
    growth = peak_bytes(partial(ours, chunks)) / len("word " * 10**6)
    yield at_most("A million text deltas: peak memory against the size of the text", 5, growth)
