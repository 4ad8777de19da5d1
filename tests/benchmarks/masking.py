"""What it costs to look for secrets, and to mask them."""

from collections import deque
from functools import partial

from progress_adapters.sources.iterables import Items
from progress_adapters.watching.feed import Feed, Settings
from progress_core.masking import Secrets
from tests.benchmarks.measure import at_most, in_chunks, ratio
from tests.benchmarks.native import stream
from tests.support import sse

KEY = "sk-live-0123456789abcdef"
OF_A_CI_JOB = Secrets([KEY, "ghs_0123456789abcdef", "AKIA0123456789ABCDEF", "wJalrXUtnFEMI/K7MDENG"])


def read(chunks, secrets):
    feed = Feed(Items(chunks), Settings(secrets=secrets))
    deque(feed.read_blocking(), maxlen=0)
    assert feed.verdict.status == "succeeded"
    assert not secrets or KEY not in feed.verdict.text


def leaky(keys):
    """Each key is cut over five deltas."""
    return in_chunks(
        sse(*(("text", {"delta": delta}) for delta in in_chunks(f"{KEY} " * keys, 5)), ("result", 1))
    )


def rows():
    chunks = in_chunks(stream(50_000))
    cost = ratio(partial(read, chunks, OF_A_CI_JOB), partial(read, chunks, Secrets()))
    yield at_most("Four secrets that the stream does not hold: time against none", 1.05, cost)
    cost = ratio(partial(read, leaky(20_000), OF_A_CI_JOB), partial(read, leaky(2000), OF_A_CI_JOB), rounds=5)
    yield at_most("Masking 20,000 keys against 2,000: time", 13, cost)
