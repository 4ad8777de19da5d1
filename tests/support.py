"""What tests in several folders need."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import pytest

from progress_core import Tracker

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"
COMMAND = [sys.executable, "-m", "progress_adapters"]


def require(program):
    """The path of a program that the test needs. Without it the test skips, except in CI."""
    path = shutil.which(program)
    if path is None:
        lacking(f"{program} is not installed")
    return path


def require_module(name):
    """A package of the `integrations` extra. Without it the test skips, except in CI."""
    try:
        return import_module(name)
    except ModuleNotFoundError:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"{name} is not installed", allow_module_level=True)


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def command(*arguments, stdin=b"", **options):
    """Run the real command to its end. It must never show a traceback."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, timeout=60, **options
    )
    assert b"Traceback" not in done.stderr, done.stderr.decode()
    return done


def sse(*events, first_id=1):
    """Native frames with consecutive ids, from (name, data) pairs."""
    return "".join(
        f"id: {number}\nevent: {name}\ndata: {json.dumps(data)}\n\n"
        for number, (name, data) in enumerate(events, first_id)
    ).encode()


def view_of(*chunks, **options):
    """The final view of a stream that arrives in these chunks."""
    tracker = Tracker(**options)
    for chunk in chunks:
        tracker.feed(chunk)
    tracker.close()
    return tracker.view


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value
