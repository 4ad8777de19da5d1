"""Faults in how a stream travels, which its bytes do not show."""

import time
from collections.abc import Iterable

from progress_adapters.sources.base import Delivery
from progress_core import RunView

LONG_WAIT_SECONDS = 1
_AT_ONCE = 0.05  # of the wait
_FEWEST_FRAMES = 3  # fewer may well have been made in one moment


class Arrivals:
    """Times the waits for chunks. The reader's own time is left out, or a burst might look like a stream."""

    def __init__(self) -> None:
        self._first_wait: float | None = None
        self._later_waits = 0.0
        self._ready_at = time.monotonic()

    def ready(self) -> None:
        self._ready_at = time.monotonic()

    def arrived(self, delivery: Delivery) -> None:
        if isinstance(delivery, bytes):
            waited = time.monotonic() - self._ready_at
            if self._first_wait is None:
                self._first_wait = waited
            else:
                self._later_waits += waited

    def buffering(self, frames: int, views: Iterable[RunView]) -> str | None:
        wait = self._first_wait or 0
        if wait < LONG_WAIT_SECONDS or frames < _FEWEST_FRAMES or self._later_waits > wait * _AT_ONCE:
            return None
        times = [at for view in views for at in (view.started_at, view.ended_at) if at is not None]
        if len(times) > 1 and max(times) - min(times) < LONG_WAIT_SECONDS:
            return None  # by its own clock, the producer was slow to start and then quick
        return f"Nothing arrived for {wait:.1f} s, and then all {frames:,} frames came at once."


def wrong_content_type(content_type: str | None, framing: str | None) -> str | None:
    sent = (content_type or "").partition(";")[0].strip().lower()
    if framing is None or (sent == "text/event-stream" if framing == "sse" else "json" in sent):
        return None
    body = "server-sent events" if framing == "sse" else "JSON Lines"
    return f"The response holds {body}, but its Content-Type is {sent[:100] or 'missing'}."
