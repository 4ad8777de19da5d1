"""Send each event of a source to the tracker of its run."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import dropwhile
from typing import Any

from progress_core.dialects.base import Dialect
from progress_core.events import (
    DATA_MODELS,
    ENDINGS,
    EndOfInput,
    Event,
    EventId,
    NextRun,
    Note,
    Recognised,
    Rejected,
    Warned,
    signal,
)
from progress_core.limits import Limits, explain
from progress_core.masking import Secrets
from progress_core.reducer import Outcome
from progress_core.state import names
from progress_core.tracker import Tracker, advance, error_of, mask
from progress_core.wire.decoder import Decoder
from progress_core.wire.layouts import TIME

# A run's name. Of the runs that have none, the first is None, and a later one its number in the source.
RunKey = str | int | None
Changes = dict[RunKey, list[Outcome]]  # runs that ended stand in the order of their ending

_ONGOING = DATA_MODELS.keys() - ENDINGS
_TORN = EndOfInput("The last line is cut off. It may have begun another run.", code="lost_data")
_FIRST_LINE = re.compile(rb"(?:%b)?(?:(?P<lines>\{|\[\s*(?:\{|$))|(?P<sse>(?:data|event|id|retry):))" % TIME)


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
        secrets: Secrets | None = None,
        **options: Any,
    ) -> None:
        listed = {
            "stages": None if stages is None else names("stages", stages),
            "allow": names("allow", allow),
        }
        self.options: dict[str, Any] = options | listed
        self._limits = options.get("limits") or Limits()
        self._secrets = secrets
        self._one_run = options.get("run_id") is not None
        self._new_decoder = partial(Decoder, self._limits, dialect, tool_details, text_from)
        self.decoder = self._new_decoder()
        self._opening = self.decoder.opening
        self.first = self.new_tracker()
        self.trackers: dict[RunKey, Tracker] = {}  # in order of appearance
        self.has_runs = self.closed = False
        self.unnamed: RunKey = None  # where the events go that name no run
        self._first_id: EventId | None = None  # of that run
        self._dialect = self.decoder.dialect  # of the last event that was routed
        self._awaits_a_run = self._is_between_frames = self._last_run_succeeded = False
        self._open: dict[RunKey, Tracker] = {}
        self._forgotten: set[RunKey] = set()
        self._partial_line = bytearray()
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
        mask(tracker, self._secrets)
        advance(tracker, self._opening)
        return tracker

    def has_ended(self, key: RunKey) -> bool:
        return key not in self._open and (key in self.trackers or key in self._forgotten)

    def forget(self, key: RunKey) -> None:
        """Let go of an ended run. Its key stays, so that a late event does not open it again."""
        del self.trackers[key]
        self._forgotten.add(key)

    def route(self, events: list[Event], at: float | None = None) -> Changes:
        """`fold`, and give all that has changed since the last call."""
        self.fold(events, at)
        changes, self._changes = self._changes, {}
        return changes

    def read_mixed(self, chunk: bytes, at: float | None = None) -> None:
        """Decode and fold what several programs wrote in turn. After a run, either framing may follow.

        It goes by whole lines. An empty chunk says that the rest of the last one will not come.
        """
        held = self._partial_line
        held += chunk
        end = len(held)
        if chunk and end <= self._limits.frame_bytes:
            searched = end - len(chunk)
            end = max(held.rfind(b"\n", searched), held.rfind(b"\r", searched)) + 1
        for line in bytes(held[:end]).splitlines(keepends=True):
            if self.settled and self._begins_a_stream(line):
                earlier, self.decoder, self._awaits_a_run = self.decoder, self._new_decoder(), True
                self.decoder.directory = earlier.directory
                self._expect_next_run()
            self._is_between_frames = line.isspace()
            self.fold(self.decoder.feed(line), at)
        del held[:end]

    def fold(self, events: list[Event], at: float | None) -> None:
        """Fold decoded events into their runs. Those without a time of their own get `at`."""
        if self.decoder.framer.framing == "lines" and not self._one_run:
            events = self._fold_earlier_sessions(events, at)
        # A dialect's own end of input has an id, and ends only its run.
        if events and type((last := events[-1]).data) is EndOfInput and last.id is None and last.run is None:
            self._fold_stream(events[:-1], self.decoder.dialect, at)
            self._close(last, at)
        else:
            self._fold_stream(events, self.decoder.dialect, at)

    def _fold_earlier_sessions(self, events: list[Event], at: float | None) -> list[Event]:
        """Fold all that stands before the last `NextRun`, and give the rest."""
        start = 0
        for end in [place for place, event in enumerate(events) if type(event.data) is NextRun]:
            told = [event.data.dialect for event in events[start:end] if type(event.data) is Recognised]
            self._fold_stream(events[start:end], told[-1] if told else self._dialect, at)
            if self.unnamed in self._open:
                self._advance(self.unnamed, [events[end]], at)
            self._expect_next_run()
            start = end + 1
        return events[start:]

    def _begins_a_stream(self, line: bytes) -> bool:
        if not (found := _FIRST_LINE.match(line)):
            return False
        is_opening = self._awaits_a_run and (self.decoder.dialect or not self._is_between_frames)
        return found.lastgroup != self.decoder.framer.framing or (found.lastgroup == "sse" and not is_opening)

    def _fold_stream(self, events: list[Event], dialect: str | None, at: float | None) -> None:
        """Only native envelopes outside SSE can interleave runs."""
        if events and dialect != self._dialect:
            self._dialect, self._opening = dialect, [signal(Recognised(dialect))] if dialect else []
        if self._awaits_a_run:  # until then, it is the output of some other program
            events = list(dropwhile(lambda event: not _is_of_a_run(event), events))
            self._awaits_a_run = not events
        if self.closed or not events:
            return
        if self._one_run or self.decoder.framer.framing == "sse" or dialect not in (None, "native"):
            self._deliver(self.unnamed, events, at)
        else:
            self._sort(events, at)
            if self._strays.count:
                self._advance_all([], at)
                self._strays = _StrayLines()

    def _close(self, event: Event, at: float | None) -> None:
        """What goes wrong after the last run is one more run, unless that run's own ending explains it."""
        is_a_fault = isinstance(event.data, EndOfInput) and event.data.code and self._last_run_succeeded
        if self._open:
            self._advance_all([event], at)
        elif not self.has_runs:
            self._deliver(None, [event], at)
        elif (is_a_fault or self.decoder.torn_line) and not self._one_run:
            self._expect_next_run()
            self._opening = []
            self._deliver(self.unnamed, [event if is_a_fault else signal(_TORN)], at)
        self.closed = True

    def _expect_next_run(self) -> None:
        if self.has_runs:
            self.unnamed, self._first_id = len(self.trackers) + len(self._forgotten) + 1, None

    def _sort(self, events: list[Event], at: float | None) -> None:
        """Deliver each stretch of one run's events in one step."""
        name, stretch = None, list[Event]()
        for event in events:
            if event.name in _ONGOING and event.run == name:
                stretch.append(event)
                continue
            if stretch:
                self._deliver_native(stretch, at)
                stretch = []
            if event.name in _ONGOING:
                name, stretch = event.run, [event]
            elif _is_of_a_run(event):
                self._deliver_native([event], at)
            else:
                self._deliver_other(event, at)
        if stretch:
            self._deliver_native(stretch, at)

    def _deliver_native(self, events: list[Event], at: float | None) -> None:
        if (name := events[0].run) is not None:
            return self._deliver(name, events, at)
        if self.has_ended(self.unnamed):
            if not (events := list(dropwhile(self._is_late, events))):
                return None
            self._expect_next_run()
        if self._first_id is None:
            self._first_id = events[0].id
        return self._deliver(self.unnamed, events, at)

    def _is_late(self, event: Event) -> bool:
        """Whether an event after an ending is still that run's. The next run counts its ids afresh."""
        if isinstance(event.id, int) and isinstance(self._first_id, int):
            return event.id > self._first_id
        return event.name in ("result", "") and (event.id is None or event.id != self._first_id)

    def _deliver(self, key: RunKey, events: list[Event], at: float | None) -> None:
        if key not in self._open:
            if self.closed or self.has_ended(key):
                return None
            self._open[key] = self.trackers[key] = self.new_tracker() if self.has_runs else self.first
            self.has_runs = True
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
        self._advance(key, [refusal._replace(run=key if isinstance(key, str) else None)], at)
        self._refused += 1
        if self._refused > self._limits.open_runs:
            self._advance_all([refusal], at)
            self.closed = True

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
            self._close(event, at)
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
            error = error_of(tracker)
            self._last_run_succeeded = error is None
            if error and error.code == "limit_exceeded" and not isinstance(key, str):
                self.closed |= not self._open  # or a flood would be read for ever


def _is_of_a_run(event: Event) -> bool:
    """Whether it is a known event, a note, or the end of one run's input in a source that holds many."""
    is_an_end = isinstance(event.data, EndOfInput) and event.run is not None
    return event.name in DATA_MODELS or isinstance(event.data, Note) or is_an_end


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
