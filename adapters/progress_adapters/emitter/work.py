"""Call an author's function with an emitter, as one run."""

import asyncio
import inspect
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate

from progress_adapters.emitter.destinations import Destination
from progress_adapters.emitter.emitter import Emitter, run_of
from progress_adapters.emitter.errors import StoppedError
from progress_adapters.emitter.sink import Sink, ends_the_run
from progress_adapters.sources.threads import in_thread
from progress_adapters.sse import sse_event
from progress_core import Event, RunState

BACKLOG_BYTES = 16 * 2**20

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
        self.is_async = any(map(inspect.iscoroutinefunction, [function, type(function).__call__]))
        self._function = function
        self._arguments = arguments
        self._result_type = result_type
        self._can_ask = can_ask
        self._streaming: tuple[Emitter, asyncio.Task[None]] | None = None

    def emitter_for(self, to: Destination | Sink | Emitter, run_id: str | None = None) -> Emitter:
        """A caller that needs the emitter before the work begins gets it here, and gives it as `to`."""
        return to if isinstance(to, Emitter) else Emitter(to, result_type=self._result_type, run_id=run_id)

    def run(self, to: Destination | Sink | Emitter, *, run_id: str | None = None) -> None:
        """Do the work in this thread, and return once its run has ended and is delivered."""
        emit = self.emitter_for(to, run_id)
        if self.is_async:
            asyncio.run(self._perform(emit))
            return
        with self._keeping_exceptions(), emit:
            returned = self._function(emit, *self._arguments)
            if inspect.isawaitable(returned):  # as from a lambda
                returned = asyncio.run(_awaited(returned, emit))
            if returned is not None and not emit.ended:
                emit.result(returned)

    async def run_async(self, to: Destination | Sink | Emitter, *, run_id: str | None = None) -> None:
        """`run`, on the caller's loop. Cancelling this cancels the run."""
        emit = self.emitter_for(to, run_id)
        with self._keeping_exceptions():
            async with emit:
                await self._call(emit)

    async def chunks(self, max_backlog_bytes: int) -> AsyncGenerator[bytes, None]:
        """Start the work, and yield its server-sent events. `stop` must follow."""
        backlog = _Backlog(max_backlog_bytes, has_way_back=self._can_ask)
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
        if self.is_async:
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


async def _awaited(returned: Awaitable[Any], emit: Emitter) -> Any:
    run_of(emit).shared_loop = asyncio.get_running_loop()
    run_of(emit).enter()  # a stop is to cancel this task
    return await returned


class _Backlog(Sink):
    """Server-sent events, on their way from any thread to a reader in an event loop.

    A write never waits for room: it may be on the reader's loop.
    """

    def __init__(self, max_bytes: int, *, has_way_back: bool = False) -> None:
        self.has_way_back = has_way_back
        self._max_bytes = max_bytes
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._filled = asyncio.Event()
        self._frames = bytearray()
        self._ended = False

    def write(self, event: Event) -> None:
        # Text is most of a stream, and a view takes a time from it only if it starts the run.
        frame = sse_event(event, timed=event.name != "text" or event.id == 1)
        is_ending = ends_the_run(event)
        with self._lock:
            if len(self._frames) > self._max_bytes and not is_ending:
                raise BufferError(f"the reader is over {self._max_bytes:,} bytes behind (max_backlog_bytes)")
            if not self._frames:
                self._loop.call_soon_threadsafe(self._filled.set)
            self._frames += frame
            self._ended = is_ending

    async def take(self) -> bytes:
        """All that has gathered since the last call. Empty once the run's ending has been taken."""
        if not self._ended:
            await self._filled.wait()
        with self._lock:
            self._filled.clear()
            chunk = bytes(self._frames)
            self._frames.clear()
        return chunk
