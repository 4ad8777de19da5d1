"""Send each event of a source to the tracker of its run."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from progress_core.dialects.base import Dialect
from progress_core.events import DATA_MODELS, EndOfInput, Event, Note, Rejected, Warned, signal
from progress_core.limits import Limits, explain
from progress_core.reducer import Outcome
from progress_core.state import names
from progress_core.tracker import Tracker, advance
from progress_core.wire.decoder import Decoder

RunKey = str | None
Changes = dict[RunKey, list[Outcome]]  # runs that ended stand in the order of their ending


class Router:
    """One decoder, and a tracker for each run. The options are those of `Tracker`.

    `first` is the tracker of whichever run appears first. It takes what comes before any run does, so that a
    source of one run reads here exactly as it does in a tracker of its own.
    """

    def __init__(
        self,
        *,
        dialect: str | type[Dialect] | None = None,
        tool_details: bool = False,
        text_from: Iterable[str] | None = None,
        stages: Iterable[str] | None = None,
        allow: Iterable[str] = (),
        **options: Any,
    ) -> None:
        listed = {
            "stages": None if stages is None else names("stages", stages),
            "allow": names("allow", allow),
        }
        self.options: dict[str, Any] = options | listed
        self._limits = options.get("limits") or Limits()
        self._one_run = options.get("run_id") is not None
        self.decoder = Decoder(self._limits, dialect, tool_details, text_from)
        self.first = self.new_tracker()
        self.trackers: dict[RunKey, Tracker] = {}  # in order of appearance
        self.has_runs = self.names_its_runs = self.closed = False
        self.end_between_runs: EndOfInput | None = None  # which no run's view can show
        self._open: dict[RunKey, Tracker] = {}
        self._forgotten: set[RunKey] = set()
        self._refused = 0
        self._strays = _StrayLines()
        self._changes: Changes = {}

    @property
    def settled(self) -> bool:
        """Whether runs have appeared, and the stream itself has ended them all."""
        return not self._open and self.has_runs and not self.closed

    @property
    def finished(self) -> bool:
        """Whether more input would be of no use: it has ended, or it is SSE and its run has."""
        return self.closed or (not self._open and self.has_runs and self.decoder.framer.framing == "sse")

    def new_tracker(self) -> Tracker:
        tracker = Tracker(**self.options)
        advance(tracker, self.decoder.opening)
        return tracker

    def has_ended(self, key: RunKey) -> bool:
        return key not in self._open and (key in self.trackers or key in self._forgotten)

    def forget(self, key: RunKey) -> None:
        """Let go of an ended run. Its key stays, so that a late event does not open it again."""
        del self.trackers[key]
        self._forgotten.add(key)

    def route(self, events: list[Event], at: float | None = None) -> Changes:
        """Fold decoded events into their runs. Those without a time of their own get `at`."""
        if self.closed or not events:
            return {}
        if self._one_run or self.decoder.holds_one_run:
            self._deliver(None, events, at)
            self.closed = type(events[-1].data) is EndOfInput and events[-1].run is None
        else:
            self._sort(events, at)
            if self._strays.count:
                self._advance_all([], at)
                self._strays = _StrayLines()
        changes, self._changes = self._changes, {}
        return changes

    def _sort(self, events: list[Event], at: float | None) -> None:
        """Deliver each stretch of one run's events in one step."""
        key, stretch = None, list[Event]()
        for event in events:
            opens_a_run = event.name in DATA_MODELS or _is_signal_for_one_run(event)
            if stretch and not (opens_a_run and event.run == key):
                self._deliver(key, stretch, at)
                stretch = []
            if opens_a_run:
                key = event.run
                stretch.append(event)
            else:
                self._deliver_other(event, at)
        if stretch:
            self._deliver(key, stretch, at)

    def _deliver(self, key: RunKey, events: list[Event], at: float | None) -> None:
        if key not in self._open:
            if self.closed or self.has_ended(key):
                return None
            self._open[key] = self.trackers[key] = self.new_tracker() if self.has_runs else self.first
            self.has_runs = True
            self.names_its_runs |= key is not None
            self._changes[key] = []
            self._strays.take(key)  # they came before it
            if len(self._open) > self._limits.open_runs:
                return self._refuse(key, events[0].at, at)
        return self._advance(key, events, at)

    def _refuse(self, key: RunKey, own_time: float | None, at: float | None) -> None:
        """Rule 10: one run too many fails alone. A flood of them ends the source."""
        refusal = Event(
            "", EndOfInput(explain(self._limits, "open_runs"), code="limit_exceeded"), at=own_time
        )
        self._advance(key, [refusal._replace(run=key)], at)
        self._refused += 1
        if self._refused > self._limits.open_runs:
            self._deliver_other(refusal, at)

    def _deliver_other(self, event: Event, at: float | None) -> None:
        """Deliver anything but a known event. It opens no run, except to report a source that had none."""
        if self.closed:
            return
        if not self.has_runs:
            advance(self.first, [event], at)
            if self.first.ended:
                self._deliver(None, [event], at)
                self.closed = True
        elif isinstance(event.data, EndOfInput):
            if not self._open and self.names_its_runs:
                self.end_between_runs = event.data
            self._advance_all([event], at)
            self.closed = True
        elif isinstance(event.data, Warned):
            self._advance_all([event], at)
        elif event.run is not None and (event.run in self._open or self.has_ended(event.run)):
            self._deliver(event.run, [event], at)
        elif isinstance(event.data, Rejected) and self._open:
            self._strays.add(event.data)

    def _advance_all(self, events: list[Event], at: float | None) -> None:
        for key in list(self._open):
            self._advance(key, events, at)

    def _advance(self, key: RunKey, events: list[Event], at: float | None) -> None:
        tracker = self._open[key]
        if outcomes := advance(
            tracker, self._strays.take(key) + events if self._strays.count else events, at
        ):
            earlier = self._changes.pop(key, [])
            earlier += outcomes
            self._changes[key] = earlier
        if tracker.ended:
            del self._open[key]


def _is_signal_for_one_run(event: Event) -> bool:
    """Whether it is a note, or the end of one run's input in a source that holds many."""
    return isinstance(event.data, Note) or (isinstance(event.data, EndOfInput) and event.run is not None)


class _StrayLines:
    """The lines of one chunk that belong to no run. Each is a warning on every run then open.

    A run takes them in one step, before its next event, so that many lines and many runs do not multiply.
    """

    def __init__(self) -> None:
        self.count = 0
        self._lines: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)  # by code: place, message
        self._taken: dict[tuple[RunKey, str], int] = {}

    def add(self, line: Rejected) -> None:
        self._lines[line.code].append((self.count, line.message))
        self.count += 1

    def take(self, key: RunKey) -> list[Event]:
        """One event for each kind of line that this run has not yet taken."""
        untaken = []
        for code, lines in self._lines.items():
            if (start := self._taken.get((key, code), 0)) < len(lines):
                untaken.append((*lines[start], code, len(lines) - start))
                self._taken[key, code] = len(lines)
        return [signal(Rejected(code, message, times)) for _, message, code, times in sorted(untaken)]
