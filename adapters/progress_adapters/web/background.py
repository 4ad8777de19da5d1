"""Tasks that outlive the request that started them."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class Background:
    """Leaving it cancels its tasks. Unlike in a `TaskGroup`, one that fails does not end the others."""

    def __init__(self) -> None:
        self.tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *error: object) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
