"""The live view of one run, for other people's Textual apps."""

import asyncio
from asyncio import Task
from dataclasses import dataclass
from typing import Unpack

from textual.message import Message
from textual.timer import Timer

from progress_adapters.sources.choosing import Watchable
from progress_adapters.tui.run_display import RunDisplay, show_run
from progress_adapters.watching.feed import Feed, WatchedRun
from progress_adapters.watching.session import PAINT_SECONDS
from progress_adapters.watching.watch import WatchOptions, feed_for
from progress_core import EndOfInput, RunView


class RunHandle:
    """What `RunPanel.start` returns. Once the run has ended or another has started, its methods do nothing.

    Call it from the app's thread. The panel paints ten times a second, however often it is fed.
    """

    def __init__(self, feed: Feed, reader: Task[None] | None) -> None:
        self._feed = feed
        self._reader = reader  # a task that nobody holds may be collected

    @property
    def view(self) -> RunView:
        """This run's view, also after the panel has moved on."""
        return self._feed.first_run.view

    @property
    def alive(self) -> bool:
        """Whether the run still takes events."""
        return not self._feed.first_run.ended

    def feed(self, chunk: bytes | str) -> None:
        """Take the next piece of the stream, cut anywhere."""
        self._feed.take(chunk)

    def push(self, event: object) -> None:
        """Take one decoded event: a dict, or an SDK's pydantic object."""
        self._feed.take(event)

    def close(self) -> None:
        """The input has ended. Without an ending, the run is `incomplete`."""
        self._feed.take(EndOfInput())
        self.cancel()

    def fail(self, message: str) -> None:
        """End the run as `failed`, because something went wrong on this side."""
        self._feed.abort(EndOfInput(str(message), code="local_error"))
        self.cancel()

    def cancel(self) -> None:
        """End the run as `cancelled`, and close its source."""
        self._feed.stop()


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
        handle = RunHandle(feed, None if source is None else asyncio.create_task(feed.follow()))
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
