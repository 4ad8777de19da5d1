"""Await blocking calls that may never return, and iterate async code from blocking code."""

import asyncio
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from concurrent.futures import Future
from contextlib import aclosing, suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, Self, TypeVar

T = TypeVar("T")


class CallThread:
    """One thread for a series of calls. Unlike an executor's, it never keeps the program from exiting.

    It calls `afterwards` when its last call has returned, which may be after that call was cancelled.
    """

    def __init__(self, afterwards: Callable[[], object] = lambda: None) -> None:
        self._afterwards = afterwards
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def __enter__(self) -> Self:
        threading.Thread(target=copy_context().run, args=(self._work,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._calls.put(None)

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        self._calls.put((future, partial(function, *arguments)))
        return await asyncio.wrap_future(future)

    def _work(self) -> None:
        for future, call in iter(self._calls.get, None):
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)
        self._afterwards()


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    with CallThread() as thread:
        return await thread.call(function, *arguments)


def iterated_in_thread(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """Step `items` on demand, in one task on a loop of its own, since the caller's may be running."""
    runner, wanted = asyncio.Runner(loop_factory=asyncio.new_event_loop), asyncio.Event()
    handed: SimpleQueue[tuple[T] | None] = SimpleQueue()

    async def hand_over() -> None:
        async with aclosing(items):
            async for item in items:
                handed.put((item,))
                await wanted.wait()
                wanted.clear()

    def run() -> None:
        with suppress(BaseException), runner:  # the task keeps it for the caller
            loop.run_until_complete(task)
        handed.put(None)

    loop = runner.get_loop()
    task = loop.create_task(hand_over())
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        while got := handed.get():
            yield got[0]
            loop.call_soon_threadsafe(wanted.set)
        task.result()
    finally:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(task.cancel)
        if not sys.is_finalizing():
            thread.join()
