"""The OpenAI Agents SDK: what `Runner.run_streamed` returns."""

from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any, Protocol

_OTHER_LOOP = (
    "This run needs the event loop that called Runner.run_streamed, which a blocking call holds up. "
    "Use awatch there, or give watch a coroutine that starts the run and returns its result."
)


class StreamedRun(Protocol):
    def stream_events(self) -> AsyncIterator[object]: ...


async def events_of(result: Any) -> AsyncGenerator[object, None]:
    """The result, for the dialect to read the ending from, and then its events."""
    import asyncio

    task = result.run_loop_task
    if task and task.get_loop() is not asyncio.get_running_loop():
        if not task.get_loop().is_closed():
            task.get_loop().call_soon_threadsafe(result.cancel)
        raise RuntimeError(_OTHER_LOOP)
    events = result.stream_events()
    try:
        yield result
        async for event in events:
            yield event
    finally:
        if not result.is_complete:
            result.cancel()  # closing the events alone would wait for the run
        await events.aclose()
