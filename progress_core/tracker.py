"""The engine: one run, followed with the caller's own I/O."""

from collections.abc import Iterable
from typing import Any, Generic

from typing_extensions import TypeForm

from progress_core.dialects.base import Dialect
from progress_core.events import EndOfInput, Event
from progress_core.limits import Limits
from progress_core.masking import Secrets
from progress_core.reducer import Outcome, fold
from progress_core.state import Accumulator
from progress_core.view import ANY_JSON, RunError, RunView, T
from progress_core.wire.decoder import Decoder
from progress_core.wire.markers import RECONNECTED


class Tracker(Generic[T]):
    """Takes a stream as bytes or as decoded events, and keeps its view. Bad input never raises.

    The first six options are those of `RunState`. `dialect` names a protocol, or gives a `Dialect` subclass,
    in place of recognising one. `tool_details` puts tools' arguments and output in their stages' `detail`.
    `text_from` names the nodes or agents of a framework whose text counts.

    The tracker has no clock: pass `at`, in seconds, to have times in the view.
    """

    def __init__(
        self,
        *,
        result_type: TypeForm[T] = ANY_JSON,
        stages: Iterable[str] | None = None,
        strict: bool = False,
        allow: Iterable[str] = (),
        limits: Limits | None = None,
        run_id: str | None = None,
        dialect: str | type[Dialect] | None = None,
        tool_details: bool = False,
        text_from: Iterable[str] | None = None,
    ) -> None:
        self._run = Accumulator.start(result_type, stages, strict, allow, limits, run_id)
        self._decoder = Decoder(self._run.limits, dialect, tool_details, text_from)
        self._view: RunView[T] | None = None
        self._clock_shift: float | None = None  # from the caller's clock to the stream's, if that has one
        advance(self, self._decoder.opening)

    @property
    def view(self) -> RunView[T]:
        if self._view is None:
            self._view = self._run.as_view()
        return self._view

    @property
    def ended(self) -> bool:
        """The same as `view.ended`, without building the view."""
        return self._run.ended

    def feed(self, chunk: bytes | str, *, at: float | None = None) -> list[Event]:
        """Take the next piece of the stream, cut anywhere. Returns the events that were applied."""
        return [] if self._run.ended else applied(advance(self, self._decoder.feed(chunk), at))

    def push(self, event: object, *, at: float | None = None) -> list[Event]:
        """Take one decoded event: a dict, an SDK's pydantic object or an `Event`."""
        return [] if self._run.ended else applied(advance(self, self._decoder.push(event), at))

    def reconnect(self) -> str | None:
        """A new connection follows. Throws the torn frame away, and gives the `Last-Event-ID` to send."""
        self.feed(RECONNECTED)
        return self._decoder.framer.last_event_id or None

    def close(self, *, at: float | None = None) -> list[Event]:
        """The input has ended. Without an ending, the run is `incomplete`."""
        return self.push(EndOfInput(), at=at)

    def source_returned(self, *, at: float | None = None) -> list[Event]:
        """Like `close`, for an iterator that finished normally: some frameworks signal success only so."""
        return [] if self._run.ended else applied(advance(self, self._decoder.source_returned(), at))

    def source_raised(self, error: BaseException, *, at: float | None = None) -> list[Event]:
        """The iterator raised. The run fails, unless its dialect knows the exception to mean otherwise."""
        return [] if self._run.ended else applied(advance(self, self._decoder.source_raised(error), at))

    def cancel(self, *, at: float | None = None) -> None:
        """End the run as `cancelled`, if it is still open."""
        advance(self, self._decoder.abort(EndOfInput(code="cancelled")), at)

    def fail(self, message: str, *, at: float | None = None) -> None:
        """End the run as `failed`, if it is still open, because something went wrong on this side."""
        advance(self, self._decoder.abort(EndOfInput(str(message), code="local_error")), at)


# For this project's own layers. They are functions, so that they are no part of the class's public face.


def advance(tracker: Tracker[Any], events: list[Event], at: float | None = None) -> list[Outcome]:
    """Fold decoded events into a tracker's run. Those without a time of their own get `at`."""
    if outcomes := fold(tracker._run, events if at is None else _stamped(tracker, events, at)):
        tracker._view = None
    return outcomes


def mask(tracker: Tracker[Any], secrets: Secrets | None) -> None:
    """Keep these out of the run from now on."""
    tracker._run.secrets = secrets or None


def applied(outcomes: list[Outcome]) -> list[Event]:
    events = []
    for event, effect, _, _ in outcomes:  # before Python 3.12, a comprehension costs a call for each frame
        if effect == "applied":
            events.append(event)
    return events


def error_of(tracker: Tracker[Any]) -> RunError | None:
    """The same as `view.error`, without building the view."""
    return tracker._run.error


def has_own_times(tracker: Tracker[Any]) -> bool:
    """Whether the stream's times have replaced those of the caller's clock."""
    return tracker._clock_shift is not None


def _stamped(tracker: Tracker[Any], events: list[Event], at: float) -> Iterable[Event]:
    state = tracker._run
    for event in events:
        name, data, event_id, run, own_time, size = event
        if own_time is None:
            event = Event(name, data, event_id, run, at + (tracker._clock_shift or 0), size)
        elif run is None or state.run_id in (None, run):
            if tracker._clock_shift is None and state.started_at is not None:
                state.started_at += own_time - at  # it began before the stream gave a time
            tracker._clock_shift = own_time - at
        yield event
