"""What the tests of all frameworks ask of a run."""

import asyncio
import time
from contextlib import aclosing

from pydantic import BaseModel

from progress_adapters import awatch
from progress_adapters.testing import replay
from progress_core import Tracker

GOOD, LIMIT, UNKNOWN = ("succeeded", None), ("incomplete", "truncated"), ("incomplete", "no_result")
FAILED, RAISED, WAITS = ("failed", "remote_error"), ("failed", "local_error"), ("needs_input", "needs_input")


class Products(BaseModel):
    names: list[str]


class Endless:
    """Work that goes on until it is cancelled."""

    def __init__(self):
        self.started, self.cancelled = asyncio.Event(), asyncio.Event()

    async def work(self):
        self.started.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.cancelled.set()

    async def assert_stopped_by(self, how, source):
        """Watch until the work has begun. Then leave the loop, or cancel the task that is in it."""

        async def follow():
            async with aclosing(awatch(source)) as views:
                async for view in views:
                    if how == "leaving" and "slow" in [view.text, *(stage.label for stage in view.stages)]:
                        await self.started.wait()
                        break

        async with asyncio.timeout(20):
            task = asyncio.create_task(follow())
            await self.started.wait()
            if how == "cancelling":
                task.cancel()
            await asyncio.wait([task])
            await self.cancelled.wait()
        assert task.cancelled() if how == "cancelling" else task.result() is None


async def last_view(source, **options):
    return [view async for view in awatch(source, **options)][-1]


def ending(view):
    return view.status, view.error and view.error.code


def rows(view):
    return [("  " * stage.depth + stage.label, stage.kind, stage.status) for stage in view.stages]


def assert_no_cut_or_exception_succeeds(events, *, last_event_ends_it=False):
    assert replay(events).status == "succeeded"

    def breaking(count):
        yield from events[:count]
        raise ConnectionError("gone")

    for count in range(len(events) + 1):
        assert ending(replay(breaking(count))) == ("failed", "local_error"), count
        tracker = Tracker()
        for event in events[:count]:
            tracker.push(event)
        tracker.close()
        is_whole = last_event_ends_it and count == len(events)
        assert tracker.view.status == ("succeeded" if is_whole else "incomplete"), count


def until(get):
    deadline = time.monotonic() + 60
    while not (value := get()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def ended(runs, run_id):
    return until(lambda: (view := runs.view(run_id)).ended and view)


def question_of(runs, run_id):
    until(lambda: runs.questions(run_id) or runs.view(run_id).status == "failed")
    [question] = runs.questions(run_id).values()
    return question
