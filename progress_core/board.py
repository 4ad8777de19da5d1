"""Follow every run in one source."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from progress_core.clock import StreamClock
from progress_core.decoder import Decoder
from progress_core.dialects.base import Dialect
from progress_core.events import DATA_MODELS, Caution, EndOfInput, Event, Recognised, Rejected, signal
from progress_core.limits import Limits, explain
from progress_core.reducer import fold, reduce
from progress_core.state import RunState
from progress_core.strays import RunKey, Strays
from progress_core.view import RunView

Changes = dict[RunKey, list[Event]]


class Board:
    """Like `Tracker`, for JSON Lines or pushed envelopes that interleave many runs.

    A run's key is the `run` on its envelopes, or None. A stream of one run (SSE, another protocol, or any
    stream when `run_id` is given) has the key None. Each method that takes input returns the keys of the runs
    that it changed, with the events applied to each. Runs that ended stand in the order of their ending.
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
        self._limits = limits or Limits()
        self._decoder = Decoder(self._limits, dialect, tool_details)
        self._blank = RunState(
            result_type=result_type, stages=stages, strict=strict, limits=limits, run_id=run_id
        )
        if self._decoder.dialect:
            self._blank = reduce(self._blank, signal(Recognised(self._decoder.dialect)))
        self._one_run = run_id is not None
        self._clock = StreamClock()
        self._strays = Strays()
        self._states: dict[RunKey, RunState] = {}
        self._open: dict[RunKey, None] = {}
        self._changes: Changes = {}
        self._refused = 0
        self._closed = False

    @property
    def views(self) -> dict[RunKey, RunView]:
        """Every run's view, in order of first appearance."""
        return {key: self.view(key) for key in self._states}

    def view(self, key: RunKey = None) -> RunView:
        """One run's view. A run that has not appeared is `idle`."""
        if key in self._open:
            self._fold(key, [])
        return self._states.get(key, self._blank).view

    @property
    def finished(self) -> bool:
        """Whether more input would be of no use: the board is closed, or its SSE stream's run has ended."""
        is_sse = self._decoder.framer.framing == "sse"
        return self._closed or (is_sse and bool(self._states) and not self._open)

    def feed(self, chunk: bytes | str, *, at: float | None = None) -> Changes:
        """Take the next piece of the stream, cut anywhere."""
        return {} if self.finished else self._route(self._decoder.feed(chunk), at)

    def push(self, event: object, *, at: float | None = None) -> Changes:
        """Take one decoded event: a dict, an SDK's pydantic object or an `Event`."""
        return {} if self.finished else self._route(self._decoder.push(event), at)

    def close(self, *, at: float | None = None) -> Changes:
        """The input has ended. If no run has appeared, one is made to say so."""
        return self.push(EndOfInput(), at=at)

    def cancel(self, *, at: float | None = None) -> Changes:
        """End all open runs as `cancelled`."""
        return self._route([signal(EndOfInput(code="cancelled"))], at)

    def fail(self, message: str, *, at: float | None = None) -> Changes:
        """End all open runs as `failed`."""
        return self._route([signal(EndOfInput(str(message), code="local_error"))], at)

    def _route(self, events: list[Event], at: float | None) -> Changes:
        events = self._clock.stamp(events, at)
        if events and (self._one_run or self._decoder.holds_one_run):
            self._closed |= isinstance(events[-1].data, EndOfInput) and events[-1].run is None
            self._deliver(None, events)
        else:
            for (has_a_run, key), group in groupby(events, _address):
                if has_a_run:
                    self._deliver(key, list(group))
                else:
                    for event in group:
                        self._deliver_other(event)
        if self._strays.unsettled > len(self._open):
            self._strays.unsettled = 0
            self._tell_all([])
        changes, self._changes = self._changes, {}
        return changes

    def _deliver(self, key: RunKey, events: list[Event]) -> None:
        if key in self._states:
            self._fold(key, events)
        elif not (self._closed and self._states):
            self._states[key], self._open[key] = self._blank, None
            self._changes[key] = []
            self._strays.opened(key)
            if len(self._open) <= self._limits.open_runs:
                self._fold(key, events)
            else:
                self._refuse(key, events[0])

    def _refuse(self, key: RunKey, first: Event) -> None:
        """Rule 10: one run too many fails alone. A flood of them ends the source."""
        refusal = EndOfInput(explain(self._limits, "open_runs"), code="limit_exceeded")
        self._fold(key, [Event("", refusal, run=key, at=first.at)])
        self._refused += 1
        if self._refused > self._limits.open_runs:
            self._deliver_other(Event("", refusal, at=first.at))

    def _deliver_other(self, event: Event) -> None:
        """Anything but a known event. It opens no run, except to report a source that had none."""
        if isinstance(event.data, EndOfInput):
            if not self._states:
                self._deliver(None, [event])
            self._tell_all([event])
            self._closed = True
        elif isinstance(event.data, Caution):
            self._tell_all([event])
        elif event.run is not None and event.run in self._states:
            self._fold(event.run, [event])
        elif isinstance(event.data, Rejected):
            for key in self._strays.add(event.data.code):
                self._fold(key, [signal(event.data)])

    def _tell_all(self, events: list[Event]) -> None:
        for key in list(self._open):
            self._fold(key, events)

    def _fold(self, key: RunKey, events: list[Event]) -> None:
        before = self._states[key]
        if before.ended or not (events := self._strays.owed_to(key) + events):
            return
        after, applied = fold(before, events)
        if after is not before:
            self._states[key] = after
            so_far = self._changes.pop(key, [])
            so_far += applied
            self._changes[key] = so_far
        if after.ended:
            del self._open[key]


def _address(event: Event) -> tuple[bool, RunKey]:
    """Whether an event may open a run, and which. A source that holds many runs can end one by name."""
    ends_one_run = isinstance(event.data, EndOfInput) and event.run is not None
    return event.name in DATA_MODELS or ends_one_run, event.run
