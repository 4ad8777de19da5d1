"""The live view of one run, for other people's Textual apps."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass
from typing import Unpack

from textual.message import Message
from textual.timer import Timer

from progress_adapters.sources.choosing import Watchable
from progress_adapters.tui.handle import RunHandle
from progress_adapters.tui.run_display import RunDisplay, show_run
from progress_adapters.watching.feed import Feed, WatchedRun
from progress_adapters.watching.reading import read
from progress_adapters.watching.session import PAINT_SECONDS
from progress_adapters.watching.watch import WatchOptions, feed_for
from progress_core import RunView


class RunPanel(RunDisplay):
    """Shows one run at a time. It fills the height that it is given."""

    @dataclass
    class Ended(Message):
        """A run has ended. None is sent for a run that `start` replaced."""

        handle: RunHandle
        view: RunView

    def __init__(self, *, name: str | None = None, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(name=name, id=id, classes=classes)
        self._current: tuple[RunHandle, WatchedRun] | None = None
        self._timer: Timer | None = None

    def start(self, source: Watchable | None = None, **options: Unpack[WatchOptions]) -> RunHandle:
        """Clear the last run, cancelling it if it is open, and show a new one.

        `source` and `options` are those of `awatch`. Without a source, give the events to the handle.
        """
        feed = feed_for(() if source is None else source, {"timings": True, **options})
        self._cancel_current()
        handle = RunHandle(feed, None if source is None else asyncio.create_task(_drain(feed)))
        self._current = handle, feed.first_run
        self._timer = self._timer or self.set_interval(PAINT_SECONDS, self._tick)
        show_run(self, feed.first_run)
        return handle

    def on_unmount(self) -> None:
        self._cancel_current()

    def _cancel_current(self) -> None:
        if self._current:
            self._current[0].cancel()

    def _tick(self) -> None:
        if self._current:
            handle, run = self._current
            show_run(self, run)
            if not handle.alive:
                self._current = None
                handle.close()
                self.post_message(self.Ended(handle, handle.view))


async def _drain(feed: Feed) -> None:
    async with aclosing(read(feed)) as batches:
        async for _ in batches:
            pass
