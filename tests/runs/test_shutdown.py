"""What becomes of live work when its process, its loop or its `Runs` shuts down."""

import asyncio
import subprocess
import sys
import threading

import pytest

from progress_adapters import Runs
from tests.runs.works import asks, ended, endless, endless_async, running
from tests.support import ROOT

STARTS_TWO = """
import os, sys
from progress_adapters import Runs
from tests.runs.works import asks, endless_async, running

runs = Runs(sys.argv[1])
for work in asks, endless_async:
    running(runs, runs.start(work, run_id=work.__name__))
"""


def program(url, last_lines=""):
    call = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", STARTS_TWO + last_lines, url]
    return subprocess.run(call, cwd=ROOT, capture_output=True, text=True, timeout=60)


def test_shutdown_cancels_its_own_work_and_says_why(runs, url):
    release, other = threading.Event(), Runs(url)
    others = other.start(lambda emit: release.wait())
    own = [runs.start(work) for work in (asks, endless, endless_async, lambda emit: release.wait())]
    for run_id in own[:3]:
        running(runs, run_id)
    runs.shutdown(grace=0.05)
    for view in map(runs.view, own):
        assert (view.status, "shut down" in view.error.message) == ("cancelled", True)
    release.set()
    assert ended(other, others).status == "succeeded"


async def test_async_work_may_clean_up_first(runs):
    begun, cleaned = asyncio.Event(), []

    async def work(emit):
        try:
            begun.set()
            await asyncio.Future()
        finally:
            await asyncio.sleep(0.05)
            cleaned.append(True)

    await runs.start_async(work)
    await begun.wait()
    await runs.shutdown_async()
    assert (cleaned, runs.list()[0].status) == ([True], "cancelled")


def test_a_loop_that_closes_cancels_its_work(runs):
    async def main():
        await runs.start_async(endless_async)
        runs.start(endless_async)  # which the loop never gets to begin

    asyncio.run(main())
    runs.shutdown(grace=30)
    assert [run.status for run in runs.list()] == ["cancelled"] * 2


def test_a_program_that_exits_cancels_its_work(runs, url):
    done = program(url)
    assert [run.status for run in runs.list()] == ["cancelled"] * 2
    assert sorted(done.stderr.splitlines()) == [
        f"The run {name!r} was cancelled, because its process is shutting down."
        for name in ("asks", "endless_async")
    ]


def test_a_forked_child_that_exits_leaves_its_parents_work_alone(url):
    done = program(url, "if not os.fork(): sys.exit()\nos.wait()\nprint(len(runs.list('running')))")
    assert (done.stdout, len(done.stderr.splitlines())) == ("2\n", 2)


@pytest.mark.slow
def test_a_program_that_is_killed_leaves_its_runs_incomplete_for_good(runs, url):
    program(f"{url}?silence=1", "os.kill(os.getpid(), 9)")
    view = ended(runs, "asks")
    assert (view.status, view.error.code, view.text) == ("incomplete", "timeout", "Found one.")
    runs.start(lambda emit: "again", run_id="asks")
    runs.shutdown(grace=None)
    assert runs.view("asks") == view
