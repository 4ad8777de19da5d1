"""A run that many viewers share. Each change is serialised once, and a viewer holds only its place."""

import asyncio
import os
import secrets
import time
from array import array
from bisect import bisect_left
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from math import isnan, nan

from progress_adapters.encoder import Encoder
from progress_adapters.sources.base import Delivery, Source
from progress_adapters.sources.files import File
from progress_adapters.sse import sse_event
from progress_adapters.watching.feed import Feed, Settings, Update, WatchedRun
from progress_adapters.watching.session import PAINT_SECONDS
from progress_core import Event, RunView
from progress_core.reducer import Outcome
from progress_core.tracker import applied

LAST_SNAPSHOT_ID = "end"
_BATCH_BYTES = 64 * 1024
_SNAPSHOT_BYTES_A_SECOND = 2_000_000  # so a huge view is sent less often
_CATCH_UP_SECONDS = 1

Serialiser = Callable[[WatchedRun], str]  # gives one line


class _Wakeup:
    """Wakes all who wait. `coming` is taken before looking at the run, so that no change is missed."""

    def __init__(self) -> None:
        self.coming = asyncio.Event()

    def wake(self) -> None:
        self.coming.set()
        self.coming = asyncio.Event()


class ServedRun:
    """Its streams give whole SSE frames, and finish when the run has ended."""

    def __init__(self, run: WatchedRun, declared_stages: Iterable[str] | None, stamp: object = None) -> None:
        self.run = run
        self.ended = False
        self.edition = secrets.token_hex(8)  # changes whenever the snapshots have become outdated
        self._stamp = stamp  # of its file, from before the reading
        self._encoder = Encoder(run, declared_stages, previews=True)
        self._log = bytearray()
        self._ends = array("Q", [0])  # where in the log each event ends, by its id
        self._times = array("d", [nan])  # of each event, by its id
        self._changed = _Wakeup()
        self._snapshots: dict[Serialiser, str] = {}
        self._frames: dict[Serialiser, bytes] = {}
        self._outdated = _Wakeup()
        self._fresh_until = 0.0
        self._expiry: asyncio.TimerHandle | None = None

    @property
    def view(self) -> RunView:
        return self.run.view

    @property
    def last_id(self) -> int:
        return len(self._ends) - 1

    @property
    def may_read_differently(self) -> bool:
        """Whether it is worth reading again: a stream that says it was truncated would say so again."""
        error, source = self.view.error, self.run.source
        if not can_retry(self.run) or (error and error.code == "truncated"):
            return False
        return not isinstance(source, File) or _stamp(source) != self._stamp

    def take(self, outcomes: list[Outcome]) -> None:
        """The run has changed, by these outcomes or otherwise."""
        if self.ended:
            return
        for event in self._encoder.following(outcomes):
            self._log += sse_event(event, timed=False)
            self._ends.append(len(self._log))
            self._times.append(nan if event.at is None else event.at)
        self.ended = self.run.ended
        self._changed.wake()
        if self.ended:
            self._expire()
        elif self._snapshots and self._expiry is None:
            delay = self._fresh_until - time.monotonic()
            self._expiry = asyncio.get_running_loop().call_later(delay, self._expire)

    async def changed(self) -> None:
        await self._changed.coming.wait()

    async def catch_up(self, cursor: int) -> None:
        """Wait until the run has passed the cursor, has ended, or has gone quiet."""
        with suppress(TimeoutError):
            while self.last_id <= cursor and not self.ended:
                async with asyncio.timeout(_CATCH_UP_SECONDS):
                    await self.changed()

    async def events(self, cursor: int = 0, *, timed: bool = False) -> AsyncGenerator[bytes, None]:
        """The clean native events whose ids are above the cursor, which may lie ahead of the run."""
        while cursor < self.last_id or not self.ended:
            if cursor >= self.last_id:
                await self.changed()
                continue
            first, start = cursor + 1, self._ends[cursor]
            cursor = bisect_left(self._ends, start + _BATCH_BYTES, cursor, self.last_id)
            if timed:
                yield b"".join(map(self._timed_frame, range(first, cursor + 1)))
            else:
                yield bytes(self._log[start : self._ends[cursor]])
            if cursor < self.last_id:  # a viewer who is far behind must hold up no other
                await asyncio.sleep(0)

    async def snapshots(self, serialise: Serialiser) -> AsyncGenerator[bytes, None]:
        """The run as it stands, and again when it has changed. A slow viewer skips to the latest."""
        while True:
            outdated, is_last = self._outdated.coming, self.ended
            yield self._frame(serialise)
            if is_last:
                return
            await outdated.wait()

    def snapshot(self, serialise: Serialiser) -> str:
        """The run as of this edition."""
        if serialise not in self._snapshots:
            line = self._snapshots[serialise] = serialise(self.run)
            self._fresh_until = time.monotonic() + max(PAINT_SECONDS, len(line) / _SNAPSHOT_BYTES_A_SECOND)
        return self._snapshots[serialise]

    async def outlast(self, edition: str | None, seconds: float) -> None:
        """Wait until this edition is outdated, or the time is up."""
        if edition == self.edition and not self.ended:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._outdated.coming.wait(), seconds)

    def _timed_frame(self, event_id: int) -> bytearray:
        frame, at = self._log[self._ends[event_id - 1] : self._ends[event_id]], self._times[event_id]
        return frame if isnan(at) else frame[:-1] + f"at: {at}\n\n".encode()

    def _frame(self, serialise: Serialiser) -> bytes:
        if serialise not in self._frames:
            label = f"id: {LAST_SNAPSHOT_ID}\n" if self.ended else ""
            self._frames[serialise] = f"{label}data: {self.snapshot(serialise)}\n\n".encode()
        return self._frames[serialise]

    def _expire(self) -> None:
        if self._expiry:
            self._expiry.cancel()
        self._expiry = None
        self.edition = secrets.token_hex(8)
        self._snapshots.clear()
        self._frames.clear()
        self._outdated.wake()


class ServedFeed(Feed):
    """A feed whose runs are shared with viewers. `first` can be watched before anything has arrived.

    `appeared` gets each run once, when its id is known. Cancelling `follow` closes the source and ends no
    run: the viewers may go on at another server.
    """

    def __init__(
        self,
        source: Source,
        settings: Settings,
        name: str | None = None,
        appeared: Callable[[ServedRun], object] = lambda served: None,
    ) -> None:
        super().__init__(source, replace(settings, timings=True), name)
        self._appeared = appeared
        self._stamp = _stamp(source)
        self._open: dict[WatchedRun, ServedRun] = {}
        self._announced: set[WatchedRun] = set()
        self.first = self._served(self.first_run)

    def take(self, delivery: Delivery) -> list[Update]:
        notice, updates = self.notice, super().take(delivery)
        if notice != self.notice:
            for served in self._open.values():
                served.take([])
        return updates

    def apply(self, events: list[Event], at: float | None) -> list[Update]:
        updates = super().apply(events, at)
        for run, outcomes in updates:
            (served := self._served(run)).take(outcomes)
            if run not in self._announced and (run.ended or applied(outcomes)):
                self._announced.add(run)
                self._appeared(served)
            if run.ended:
                del self._open[run]
        return updates

    def _served(self, run: WatchedRun) -> ServedRun:
        if run not in self._open:
            self._open[run] = ServedRun(run, self.settings.options.get("stages"), self._stamp)
        return self._open[run]


def can_retry(run: WatchedRun) -> bool:
    """A viewer cannot have a POST sent again: only who started `serve` can judge its side effects."""
    view = run.view
    was_not_read = view.error is not None and view.error.code in ("connection", "http_status")
    return (view.status == "incomplete" or was_not_read) and run.source.repeat == "safe"


def _stamp(source: Source) -> tuple[int, int] | None:
    """What changes when a file does."""
    if isinstance(source, File):
        with suppress(OSError):
            found = os.stat(source.path)
            return found.st_mtime_ns, found.st_size
    return None
