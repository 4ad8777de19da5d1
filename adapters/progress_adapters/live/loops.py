"""Run async code from a blocking call, also where an event loop is running already, as in a notebook."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

R = TypeVar("R")


def run_blocking(work: Coroutine[Any, Any, R]) -> R:
    """Run `work` in a loop of its own. An interrupt cancels it, and is raised once it has tidied up."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    if _running_loop() is None:
        with runner:
            return runner.run(work)
    loop = runner.get_loop()
    task = loop.create_task(work)

    def run() -> R:
        with runner:
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(run).result()
        finally:
            with suppress(RuntimeError):  # the loop has closed, unless the wait was interrupted
                loop.call_soon_threadsafe(task.cancel)


def needs_the_running_loop(source: object) -> bool:
    """Whether a source holds work that it began in this thread's loop, as `Runner.run_streamed` does."""
    loop = _running_loop()
    held = getattr(source, "__dict__", {}).values()
    return any(
        isinstance(each, asyncio.Task) and each.get_loop() is loop and not each.done() for each in held
    )


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
