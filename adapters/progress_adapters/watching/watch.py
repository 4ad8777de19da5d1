"""`watch` and `awatch`: a source in, views out."""

import time
from collections.abc import AsyncGenerator, Generator, Mapping
from contextlib import aclosing, closing
from typing import Any, Unpack, cast

from progress_adapters.sources.base import Request
from progress_adapters.sources.choosing import Watchable, source_for
from progress_adapters.watching.feed import Feed, RunOptions, Settings, WatchedRun
from progress_core import RunView
from progress_core.reducer import Outcome
from progress_core.view import T

# A view holds a copy of the whole text. Past this length, views that bring only text are spaced out.
_LONG_TEXT = 200_000
_SECONDS_PER_CHARACTER = 1e-8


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
    return _views(feed_for(source, options))


def awatch(source: Watchable, **options: Unpack[WatchOptions[T]]) -> AsyncGenerator[RunView[T], None]:
    """`watch`, for `async for`."""
    return _async_views(feed_for(source, options))


def feed_for(source: Watchable, options: Mapping[str, Any]) -> Feed:
    """A feed for the arguments of `watch`. Raises if one is wrong."""
    rest = dict(options)
    request = Request(**_take(rest, "method", "headers", "json", "content", "client"))
    clocks = _take(rest, "timings", "timeout", "idle_timeout")
    return Feed(source_for(source, request), Settings(options=cast(RunOptions[Any], rest), **clocks))


def _take(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options.pop(name) for name in names if name in options}


def _views(feed: Feed) -> Generator[RunView, None, None]:
    due: dict[WatchedRun, float] = {}
    with closing(feed.read_blocking()) as batches:
        for updates in batches:
            for run, outcomes in updates:
                if view := _view_if_due(run, outcomes, due):
                    yield view


async def _async_views(feed: Feed) -> AsyncGenerator[RunView, None]:
    due: dict[WatchedRun, float] = {}
    async with aclosing(feed.read()) as batches:
        async for updates in batches:
            for run, outcomes in updates:
                if view := _view_if_due(run, outcomes, due):
                    yield view


def _view_if_due(run: WatchedRun, outcomes: list[Outcome], due: dict[WatchedRun, float]) -> RunView | None:
    """`due` says when a run with a long text may next yield for text alone, or for part of a file."""
    is_early = due and time.monotonic() < due.get(run, 0) and not run.ended
    if is_early and (not run.source.may_wait or all(outcome.event.name == "text" for outcome in outcomes)):
        return None
    view = run.view
    if len(view.text) > _LONG_TEXT:
        due[run] = time.monotonic() + len(view.text) * _SECONDS_PER_CHARACTER
    return view
