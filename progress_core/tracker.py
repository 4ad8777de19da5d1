"""Follow one run, with the caller's own I/O."""

from collections.abc import Iterable
from typing import Any

from progress_core.clock import StreamClock
from progress_core.decoder import Decoder
from progress_core.dialects.base import Dialect
from progress_core.events import EndOfInput, Event, Recognised, signal
from progress_core.framing import RECONNECTED
from progress_core.limits import Limits
from progress_core.reducer import fold, reduce
from progress_core.state import RunState
from progress_core.view import RunView


class Tracker:
    """Takes a stream as bytes or as decoded events, and keeps its view. Bad input never raises.

    The first five options are those of `RunState`. `dialect` names a protocol, or gives a `Dialect` subclass,
    in place of recognising one. `tool_details` puts tools' arguments and output in their stages' `detail`.

    The tracker has no clock: pass `at`, in seconds, to have times in the view.
    """

    def __init__(
        self,
        *,
        result_type: Any = None,
        stages: Iterable[str] | None = None,
        strict: bool = False,
        limits: Limits | None = None,
        run_id: str | None = None,
        dialect: str | type[Dialect] | None = None,
        tool_details: bool = False,
    ) -> None:
        self._decoder = Decoder(limits or Limits(), dialect, tool_details)
        self._state = RunState(
            result_type=result_type, stages=stages, strict=strict, limits=limits, run_id=run_id
        )
        if self._decoder.dialect:
            self._state = reduce(self._state, signal(Recognised(self._decoder.dialect)))
        self._clock = StreamClock()

    @property
    def view(self) -> RunView:
        return self._state.view

    def feed(self, chunk: bytes | str, *, at: float | None = None) -> list[Event]:
        """Take the next piece of the stream, cut anywhere. Returns the events that were applied."""
        return [] if self._state.ended else self._fold(self._decoder.feed(chunk), at)

    def push(self, event: object, *, at: float | None = None) -> list[Event]:
        """Take one decoded event: a dict, an SDK's pydantic object or an `Event`."""
        return [] if self._state.ended else self._fold(self._decoder.push(event), at)

    def reconnect(self) -> str | None:
        """A new connection follows. Throws the torn frame away, and gives the `Last-Event-ID` to send."""
        self.feed(RECONNECTED)
        return self._decoder.framer.last_event_id or None

    def close(self, *, at: float | None = None) -> list[Event]:
        """The input has ended. Without an ending, the run is `incomplete`."""
        return self.push(EndOfInput(), at=at)

    def cancel(self, *, at: float | None = None) -> None:
        """End the run as `cancelled`, if it is still open."""
        self._fold([signal(EndOfInput(code="cancelled"))], at)

    def fail(self, message: str, *, at: float | None = None) -> None:
        """End the run as `failed`, if it is still open, because something went wrong on this side."""
        self._fold([signal(EndOfInput(str(message), code="local_error"))], at)

    def _fold(self, events: list[Event], at: float | None) -> list[Event]:
        if not events:
            return events
        self._state, applied = fold(self._state, self._clock.stamp(events, at))
        return applied
