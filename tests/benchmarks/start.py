"""How long the command takes to start."""

import os
import subprocess
import sys
from pathlib import Path

from tests.benchmarks.measure import at_most, ratio
from tests.support import FIXTURES


def cpu_seconds_of(arguments):
    """An installed package has its bytecode, so the first run may write it."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    before = sum(os.times()[2:4])
    for _ in range(5):  # the clock ticks only every 10 ms
        subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL, env=environment)
    return sum(os.times()[2:4]) - before


def rows():
    ours = [Path(sys.executable).with_name("agent-progress"), "watch", FIXTURES / "normal.sse", "-f", "json"]
    pydantic = [sys.executable, "-c", "from pydantic import BaseModel"]
    cost = ratio(ours, pydantic, clock=cpu_seconds_of)
    yield at_most("Cold start of `watch FILE --format json`: time against importing `BaseModel`", 2, cost)
