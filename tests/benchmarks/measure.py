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


class Median(float):
    """The median of some rounds, which prints with the lowest and the highest."""

    def __new__(cls, rounds):
        self = super().__new__(cls, median(rounds))
        self.spread = f" ({min(rounds):.2f} to {max(rounds):.2f})"
        return self


def ratio(work, against, *, clock=cpu_seconds, rounds=ROUNDS):
    """The median, over rounds, of the cost of `work` divided by the cost of `against`."""
    clock(work), clock(against)  # to warm up
    return Median([clock(work) / clock(against) for _ in range(rounds)])


def at_least(work, target, measured):
    return work, f"at least {target}×", _printed(measured), measured >= target


def at_most(work, target, measured):
    return work, f"at most {target}×", _printed(measured), measured <= target


def _printed(ratio):
    return f"{ratio:.2f}×{getattr(ratio, 'spread', '')}"


def in_chunks(data, size=4096):
    return [data[start : start + size] for start in range(0, len(data), size)]
