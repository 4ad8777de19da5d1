"""LangGraph: what `stream_events` and `astream_events` give with `version="v3"`."""

from collections.abc import AsyncGenerator, Generator
from contextlib import suppress
from typing import Any

from progress_adapters.sources.frameworks import afterword


def events_of(run: Any) -> Generator[object, None, None]:
    last = afterword(getattr(run, "_graph_iter", None))
    with suppress(AttributeError, KeyError):
        _ask_for_more(run._graph_iter.gi_frame)
    with run:
        yield from run
    yield from last


async def async_events_of(run: Any) -> AsyncGenerator[object, None]:
    last = afterword(getattr(run, "_graph_aiter", None))
    with suppress(AttributeError, KeyError):
        _ask_for_more(run._graph_aiter.ag_frame)
    async with run:
        async for event in run:
            yield event
    for event in last:
        yield event


def _ask_for_more(frame: Any) -> None:
    """Add to the modes of the graph's stream, which has not begun. Its default ones hide a breakpoint.

    LangGraph has no public way to do so. If this one stops working, the run says which transformer to add.
    """
    modes = frame.f_locals["stream_mode"]
    modes.extend({"updates", "custom"}.difference(modes))
