"""Pydantic AI: what `async with agent.run_stream_events(…)` gives."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any


async def events_of(run: Any) -> AsyncGenerator[object, None]:
    """A run's events, with its usage so far between them. Without a result, no event reports usage."""
    async with aclosing(run):  # this cancels the run
        try:
            async for event in run:
                yield event
                if event.event_kind == "function_tool_call":
                    yield run.usage
        except Exception:
            with suppress(RuntimeError):  # it never started, so it has no usage
                yield run.usage
            raise
