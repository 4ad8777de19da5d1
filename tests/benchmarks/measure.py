"""How every benchmark measures: rounds that take turns, CPU time, and ratios within one run."""

import gc
import time
from statistics import median

ROUNDS = 11


def cpu_seconds(work):
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def ratio(work, against, *, clock=cpu_seconds, rounds=ROUNDS):
    """The median, over rounds, of the cost of `work` divided by the cost of `against`."""
    clock(work), clock(against)  # to warm up
    return median(clock(work) / clock(against) for _ in range(rounds))


def at_least(work, target, measured):
    return work, f"at least {target}×", f"{measured:.2f}×", measured >= target


def at_most(work, target, measured):
    return work, f"at most {target}×", f"{measured:.2f}×", measured <= target


def in_chunks(data, size=4096):
    return [data[start : start + size] for start in range(0, len(data), size)]
