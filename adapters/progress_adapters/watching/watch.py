"""`watch` and `awatch`: a source in, views out."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing
from typing import Any, Generic, TypedDict, TypeVar, Unpack

from typing_extensions import TypeForm

from progress_adapters.sources.base import BlockingSource
from progress_adapters.sources.choosing import Watchable, source_for
from progress_adapters.sources.request import Request
from progress_adapters.watching.feed import Feed, Settings, Update, WatchedRun
from progress_adapters.watching.reading import read, read_blocking
from progress_core import Dialect, EndOfInput, Limits, RunView, Tracker
from progress_core.reducer import Outcome
from progress_core.view import T

R = TypeVar("R")

# A view holds a copy of the whole text. Past this length, views that bring only text are spaced out.
_LONG_TEXT = 200_000
_SECONDS_PER_CHARACTER = 1e-8


class RunOptions(TypedDict, Generic[T], total=False):
    """Those of `Tracker`."""

    result_type: TypeForm[T]
    stages: Iterable[str] | None
    strict: bool
    allow: Iterable[str]
    limits: Limits | None
    run_id: str | None
    dialect: str | type[Dialect] | None
    tool_details: bool
    text_from: Iterable[str] | None


class WatchOptions(RunOptions[T], total=False):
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


def watch(source: Watchable, **options: Unpack[WatchOptions[T]]) -> Generator[RunView[T], None, None]:
    """Yield a run's view each time it changes. The last view has ended, whatever happened.

    `source` is a URL, a path, an iterable of bytes or events, or what an agent framework returns. Leaving the
    loop closes it. If it holds several runs, their views are interleaved; `run_id` picks one. Only a wrong
    argument raises.
    """
    feed = feed_for(source, options)
    return _views(feed, updates_of(feed, options))


def awatch(source: Watchable, **options: Unpack[WatchOptions[T]]) -> AsyncGenerator[RunView[T], None]:
    """`watch`, for `async for`."""
    return _async_views(feed_for(source, options))


def feed_for(source: Watchable, options: Mapping[str, Any]) -> Feed:
    """A feed for the arguments of `watch`. Raises if one is wrong."""
    rest = dict(options)
    request = Request(**_take(rest, "method", "headers", "json", "content", "client"))
    clocks = _take(rest, "timings", "timeout", "idle_timeout")
    return Feed(source_for(source, request), Settings(options=rest, **clocks))


def updates_of(feed: Feed, options: Mapping[str, Any]) -> Generator[list[Update], None, None]:
    """Read any source from blocking code."""
    untimed = options.get("timeout") is None and options.get("idle_timeout") is None
    return read_blocking(feed) if isinstance(feed.source, BlockingSource) and untimed else _driven(feed)


def _take(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options.pop(name) for name in names if name in options}


def _views(feed: Feed, batches: Generator[list[Update], None, None]) -> Generator[RunView, None, None]:
    due: dict[WatchedRun, float] = {}
    with closing(batches):
        for updates in batches:
            for run, outcomes in updates:
                if view := _view_if_due(run, outcomes, due):
                    yield view
    yield from missing_run(feed)


async def _async_views(feed: Feed) -> AsyncGenerator[RunView, None]:
    due: dict[WatchedRun, float] = {}
    async with aclosing(read(feed)) as batches:
        async for updates in batches:
            for run, outcomes in updates:
                if view := _view_if_due(run, outcomes, due):
                    yield view
    for view in missing_run(feed):
        yield view


def _view_if_due(run: WatchedRun, outcomes: list[Outcome], due: dict[WatchedRun, float]) -> RunView | None:
    """`due` says when a run with a long text may next yield for text alone."""
    is_early = due and time.monotonic() < due.get(run, 0) and not run.ended
    if is_early and all(outcome.event.name == "text" for outcome in outcomes):
        return None
    view = run.view
    if len(view.text) > _LONG_TEXT:
        due[run] = time.monotonic() + len(view.text) * _SECONDS_PER_CHARACTER
    return view


def missing_run(feed: Feed) -> Iterator[RunView]:
    """An `incomplete` view if the source broke off between runs, so that success is not the last view."""
    loss = feed.names_its_runs and feed.possible_loss
    if loss and all(run.view.status == "succeeded" for run in feed.runs.values()):
        tracker = Tracker()
        tracker.push(EndOfInput(loss, code="lost_data"))
        yield tracker.view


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


def _outside_any_loop(call: Callable[[], R]) -> R:
    """A notebook's thread is running a loop already."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(call).result()
    return call()
