"""An author's function as one run, which lives only as long as somebody reads it."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable
from typing import Any, Concatenate

from progress_adapters.emitter.backlog import Backlog
from progress_adapters.emitter.emitter import Emitter
from progress_adapters.sources.threads import in_thread
from progress_core import RunState

Function = Callable[Concatenate[Emitter, ...], Any]


class Work:
    """What the function returns is the result. What it raises ends the run, and is kept in `raised`."""

    def __init__(self, function: Function, arguments: tuple[Any, ...], result_type: Any) -> None:
        if not callable(function):
            raise TypeError("Give the function itself, then its arguments: it is called with the emitter.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("The function cannot yield. Send text with emit.text(), and return the result.")
        RunState(result_type=result_type)  # a wrong call should fail before anything is sent
        self.raised: BaseException | None = None
        self._function = function
        self._arguments = arguments
        self._result_type = result_type
        self._started: tuple[Emitter, asyncio.Task[None]] | None = None

    async def chunks(self, max_backlog_bytes: int) -> AsyncGenerator[bytes, None]:
        """Start the work, and yield its server-sent events. `stop` must follow."""
        backlog = Backlog(max_backlog_bytes)
        emit = Emitter(backlog, result_type=self._result_type)
        self._started = emit, asyncio.create_task(self._perform(emit))
        while chunk := await backlog.take():
            yield chunk

    async def stop(self) -> None:
        """Nobody reads any more. Work that has sent its ending is left to tidy up."""
        if self._started:
            emit, task = self._started
            if not emit._outlet.ended:
                task.cancel()
            await asyncio.wait([task])

    async def _perform(self, emit: Emitter) -> None:
        try:
            with emit:
                is_async = inspect.iscoroutinefunction(self._function)
                returned = self._call(emit) if is_async else await in_thread(self._call, emit)
                if inspect.isawaitable(returned):
                    returned = await returned
                if returned is not None and not emit.ended:
                    emit.result(returned)
        except (Exception, SystemExit) as error:
            self.raised = error

    def _call(self, emit: Emitter) -> Any:
        try:
            return self._function(emit, *self._arguments)
        except StopIteration as error:  # no future can carry it, so the run would hang
            raise RuntimeError("The function raised StopIteration.") from error
