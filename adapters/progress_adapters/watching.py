"""`watch` and `awatch`: a source in, views out."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing
from typing import Any, TypedDict, TypeVar, Unpack

from progress_adapters.feed import Feed, Settings, Update
from progress_adapters.reading import read, read_blocking
from progress_adapters.sources import source_at
from progress_adapters.sources.base import BlockingSource, Source
from progress_adapters.sources.files import File
from progress_adapters.sources.iterables import AsyncItems, Items
from progress_adapters.sources.request import Request
from progress_core import Dialect, Limits, RunView

T = TypeVar("T")
Watchable = str | os.PathLike[str] | bytes | Iterable[object] | AsyncIterable[object]


class RunOptions(TypedDict, total=False):
    """Those of `Tracker`."""

    result_type: Any
    stages: Iterable[str] | None
    strict: bool
    limits: Limits | None
    run_id: str | None
    dialect: str | type[Dialect] | None
    tool_details: bool


class WatchOptions(RunOptions, total=False):
    # For a URL
    method: str | None
    headers: Mapping[str, str]
    json: Any
    content: bytes | str | None
    client: Any
    # Clocks
    timings: bool
    timeout: float | None
    idle_timeout: float | None


def watch(source: Watchable, **options: Unpack[WatchOptions]) -> Generator[RunView, None, None]:
    """Yield a run's view each time it changes. The last view has ended, whatever happened.

    `source` is a URL, a path, or an iterable of bytes or events. Leaving the loop closes it. If it holds
    several runs, their views are interleaved; `run_id` picks one. Only a wrong argument raises.
    """
    feed = feed_for(source, options)
    untimed = options.get("timeout") is None and options.get("idle_timeout") is None
    return _views(
        read_blocking(feed) if isinstance(feed.source, BlockingSource) and untimed else _driven(feed)
    )


def awatch(source: Watchable, **options: Unpack[WatchOptions]) -> AsyncGenerator[RunView, None]:
    """`watch`, for `async for`."""
    return _async_views(feed_for(source, options))


def feed_for(source: Watchable, options: Mapping[str, Any]) -> Feed:
    rest = dict(options)
    request = Request(**_take(rest, "method", "headers", "json", "content", "client"))
    clocks = _take(rest, "timings", "timeout", "idle_timeout")
    return Feed(_source(source, request), Settings(options=rest, **clocks))


def _take(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options.pop(name) for name in names if name in options}


def _source(source: Watchable, request: Request) -> Source:
    match source:
        case str():
            return source_at(source, request)
        case os.PathLike():
            return File(os.fspath(source))
        case bytes():
            return Items([source])
        case AsyncIterable():
            return AsyncItems(source)
        case Iterable():
            return Items(source)
    raise TypeError(f"Cannot watch a {type(source).__name__}. Give a URL, a path or an iterable.")


def _views(batches: Generator[list[Update], None, None]) -> Generator[RunView, None, None]:
    with closing(batches):
        for updates in batches:
            yield from (run.view for run, _ in updates)


async def _async_views(feed: Feed) -> AsyncGenerator[RunView, None]:
    async with aclosing(read(feed)) as batches:
        async for updates in batches:
            for run, _ in updates:
                yield run.view


def _driven(feed: Feed) -> Generator[list[Update], None, None]:
    """Step the async reader on a loop of its own, which runs only while the caller waits for a view."""
    runner, batches = asyncio.Runner(loop_factory=asyncio.new_event_loop), read(feed)

    async def step() -> list[Update] | None:
        return await anext(batches, None)

    try:
        while (updates := _outside_any_loop(lambda: runner.run(step()))) is not None:
            yield updates
    finally:
        _outside_any_loop(lambda: runner.run(batches.aclose()))
        _outside_any_loop(runner.close)


def _outside_any_loop(call: Callable[[], T]) -> T:
    """A notebook's thread is running a loop already."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(call).result()
    return call()
