"""Await blocking calls that may never return."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, Self, TypeVar

T = TypeVar("T")


class Worker:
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
    with Worker() as worker:
        return await worker.call(function, *arguments)
