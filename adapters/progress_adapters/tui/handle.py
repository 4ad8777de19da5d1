"""One run in a `RunPanel`, as the app that started it holds it."""

from asyncio import Task
from collections.abc import Callable

from progress_adapters.watching.feed import Feed
from progress_core import EndOfInput, RunView


class RunHandle:
    """What `RunPanel.start` returns. Once the run has ended or another has started, its methods do nothing.

    Call it from the app's thread. The panel paints ten times a second, however often it is fed.
    """

    def __init__(self, feed: Feed, reader: Task[None] | None) -> None:
        self._feed = feed
        self._reader = reader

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
        self._end(lambda: self._feed.take(EndOfInput()))

    def fail(self, message: str) -> None:
        """End the run as `failed`, because something went wrong on this side."""
        self._end(lambda: self._feed.abort(EndOfInput(str(message), code="local_error")))

    def cancel(self) -> None:
        """End the run as `cancelled`, and close its source."""
        self._end(self._feed.abandon)

    def _end(self, end_run: Callable[[], object]) -> None:
        if self._feed.finished:  # its reader is closing the source, and must not be cut short
            return
        end_run()
        if self._reader:
            self._reader.cancel()
