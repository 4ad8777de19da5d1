"""Call an author's function with an emitter, as one run."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate

from progress_adapters.emitter.backlog import Backlog
from progress_adapters.emitter.destinations import Destination
from progress_adapters.emitter.emitter import Emitter, run_of
from progress_adapters.emitter.errors import StoppedError
from progress_adapters.emitter.sink import Sink
from progress_adapters.sources.threads import in_thread
from progress_core import RunState

Function = Callable[Concatenate[Emitter, ...], Any]


class Work:
    """`function(emit, *arguments)`, sync or async, to be run once: by `run`, `run_async` or `chunks`.

    What the function returns is the result. What it raises ends the run, and is kept in `raised`, as is a
    `DeliveryError`. With `can_ask`, the reader of `chunks` undertakes to `answer` its questions.
    """

    def __init__(
        self, function: Function, arguments: tuple[Any, ...], result_type: Any, *, can_ask: bool = False
    ) -> None:
        if not callable(function):
            raise TypeError("Give the function itself, then its arguments: it is called with the emitter.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("The function cannot yield. Send text with emit.text(), and return the result.")
        RunState(result_type=result_type)  # a wrong call should fail before anything is sent
        self.raised: BaseException | None = None
        self._function = function
        self._arguments = arguments
        self._result_type = result_type
        self._can_ask = can_ask
        self._streaming: tuple[Emitter, asyncio.Task[None]] | None = None

    def emitter_for(self, to: Destination | Sink | Emitter, run_id: str | None = None) -> Emitter:
        """A caller that needs the emitter before the work begins gets it here, and gives it as `to`."""
        return to if isinstance(to, Emitter) else Emitter(to, result_type=self._result_type, run_id=run_id)

    def run(self, to: Destination | Sink | Emitter, *, run_id: str | None = None) -> None:
        """Do the work on an event loop of its own, and return once its run has ended and is delivered."""
        asyncio.run(self._perform(self.emitter_for(to, run_id)))

    async def run_async(self, to: Destination | Sink | Emitter, *, run_id: str | None = None) -> None:
        """`run`, on the caller's loop. Cancelling this cancels the run."""
        emit = self.emitter_for(to, run_id)
        with self._keeping_exceptions():
            async with emit:
                await self._call(emit)

    async def chunks(self, max_backlog_bytes: int) -> AsyncGenerator[bytes, None]:
        """Start the work, and yield its server-sent events. `stop` must follow."""
        backlog = Backlog(max_backlog_bytes, has_way_back=self._can_ask)
        emit = self.emitter_for(backlog)
        self._streaming = emit, asyncio.create_task(self._perform(emit))
        while chunk := await backlog.take():
            yield chunk

    def answer(self, stage_key: str, value: Any) -> None:
        """Answer a question seen in `chunks`, with a JSON value, from any thread.

        Raises `ValueError` if the value does not fit, or the question is not open.
        """
        if not self._streaming:
            raise ValueError(f"The question {stage_key!r} is not open.")
        run_of(self._streaming[0]).questions.answer(stage_key, value)

    async def stop(self) -> None:
        """Cancel the work, since nobody reads `chunks` any more. If it has sent its ending, wait for it."""
        if self._streaming:
            emit, task = self._streaming
            if not run_of(emit).sender.ended:
                task.cancel()
            await asyncio.wait([task])

    async def _perform(self, emit: Emitter) -> None:
        run_of(emit).shared_loop = asyncio.get_running_loop()
        with self._keeping_exceptions(), emit:
            await self._call(emit)

    @contextmanager
    def _keeping_exceptions(self) -> Iterator[None]:
        try:
            yield
        except StoppedError:
            pass
        except (Exception, SystemExit) as error:
            self.raised = error

    async def _call(self, emit: Emitter) -> None:
        if emit.ended:  # stopped before it began
            return
        if inspect.iscoroutinefunction(self._function):
            returned = self._function(emit, *self._arguments)
        else:
            returned = await self._call_in_thread(emit)
        if inspect.isawaitable(returned):
            returned = await returned
        if returned is not None and not emit.ended:
            emit.result(returned)

    async def _call_in_thread(self, emit: Emitter) -> Any:
        def call() -> tuple[Any, BaseException | None]:
            try:
                return self._function(emit, *self._arguments), None
            except BaseException as error:  # a task would let SystemExit end the loop
                return None, error

        thread = asyncio.ensure_future(in_thread(call))
        try:
            returned, error = await asyncio.shield(thread)
        except asyncio.CancelledError:
            if run_of(emit).sender.stopping:  # viewers are not told `cancelled` while the thread still works
                _, error = await thread
                if isinstance(error, Exception):
                    raise error from None
            raise
        finally:
            thread.cancel()
        if error:  # a StopIteration becomes a RuntimeError here
            raise error
        return returned
