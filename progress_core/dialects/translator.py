"""Drive a dialect over a stream, with the safety that no dialect should have to write for itself."""

from collections.abc import Callable, Hashable

from pydantic import TypeAdapter

from progress_core.dialects import bugs
from progress_core.dialects.base import Dialect
from progress_core.dialects.json_dialect import JsonDialect, report_any_error
from progress_core.dialects.outbox import Outbox, is_orderly
from progress_core.dialects.replays import Replays
from progress_core.dialects.transcript import Transcript
from progress_core.events import (
    EVENT_NAMES,
    Data,
    EndOfInput,
    Event,
    Note,
    Rejected,
    Replayed,
    Result,
    Text,
    Warned,
    signal,
)
from progress_core.frame import Frame, decoded
from progress_core.json_values import Unreadable
from progress_core.limits import Limits

_DIVERGED = EndOfInput(
    "After a reconnect, the server sent a different stream from the one it had begun.", code="lost_data"
)
_new = tuple.__new__  # twice as fast as calling a NamedTuple


def recognises(dialect: type[Dialect], frame: Frame) -> bool:
    """A dialect with a bug in this method takes the stream, so that the bug is reported."""
    try:
        return dialect.recognises(frame)
    except Exception as error:
        return _is_bug_in_recognises(dialect, frame, error)


def _is_bug_in_recognises(dialect: type[Dialect], frame: Frame, error: Exception) -> bool:
    is_other_data = isinstance(error, AttributeError) and error.obj is decoded(frame)
    return not bugs.is_built_in(dialect) and not is_other_data and bugs.is_bug(error)


class Translator:
    """Gives each frame to a dialect, and numbers the events that it has written to the outbox."""

    def __init__(
        self, dialect: type[Dialect], *, tool_details: bool, text_from: frozenset[str] | None, limits: Limits
    ) -> None:
        self._outbox = Outbox(dialect.hides_thinking)
        self._run = Transcript(self._outbox, tool_details=tool_details, text_from=text_from)
        self._dialect = dialect(self._run)
        self._event_id = None if dialect.event_id is Dialect.event_id else self._dialect.event_id
        self._has_many_runs = dialect.begins_run is not Dialect.begins_run
        self._replays = Replays()
        self._own_ids: set[Hashable] = set()
        self._last_id = 0
        self._size = 0  # of the frames since the last event
        self._max_size = limits.run_bytes
        self._is_first_frame = True
        self._waits_for_source = False
        self._as_text = TypeAdapter(Text).validator.validate_python

    @property
    def is_silent(self) -> bool:
        return self._last_id == 0

    @property
    def has_ended(self) -> bool:
        return self._outbox.has_ended

    @property
    def may_have_ended(self) -> bool:
        """Whether it has ended, or would if the input did."""
        return self._outbox.has_ended or self._outbox.held is not None

    @property
    def last_time(self) -> float | None:
        """The latest time that the stream has given."""
        return self._outbox.at

    @property
    def dialect(self) -> type[Dialect]:
        return type(self._dialect)

    def is_next_runs(self, frame: Frame) -> bool:
        if self._is_first_frame or not self._has_many_runs:
            return False
        try:
            return self._dialect.begins_run(frame)
        except Exception as error:  # a frame of the wrong shape is reported when it is read
            if not bugs.is_built_in(self.dialect) and bugs.is_bug(error):
                self._warn_of_bug(error)
            return False

    def resume(self, earlier: "Translator") -> list[Event]:
        return self._call(lambda: self._dialect.resume(earlier._dialect))

    def work_in(self, directory: str) -> None:
        self._run.directory = directory

    def reconnected(self) -> None:
        self._replays.reconnected()

    def hold_endings(self) -> None:
        """Let no success or question be final before the source has finished: it may raise, or go on."""
        self._waits_for_source = True

    def read(self, frame: Frame) -> list[Event]:
        outbox = self._outbox
        self._size += frame.size
        if self._is_first_frame:
            self._check_recognises(frame)
        if frame.name and (verdict := self._replays.judge(frame)) != "new":
            if verdict == "diverged":
                outbox.text.finish()
            outbox.events.append(Replayed() if verdict == "replayed" else _DIVERGED)
        elif not outbox.ending or self._opens_turn(frame):
            self._translate(frame)
        if self._size > self._max_size:  # frames that make no event count too, and an event must say so
            outbox.events.append(EndOfInput())
        return self._events()

    def source_returned(self) -> list[Event]:
        return [] if self._outbox.ending else self._call(self._dialect.source_returned)

    def source_raised(self, error: BaseException) -> list[Event]:
        self._outbox.held, self._outbox.ending = None, []  # this may be the error that takes it back
        return self._call(lambda: self._dialect.source_raised(error)) + self.close(broke_off=True)

    def close(self, *, broke_off: bool) -> list[Event]:
        """If the input broke off, what did not come may have undone a success. Its cause also says more
        than an ending that is only unknown."""
        outbox, self._waits_for_source = self._outbox, False
        events = [] if broke_off or outbox.has_ended else self._call(self._dialect.input_ended)
        if broke_off and isinstance(outbox.held, Result | EndOfInput):
            outbox.held = None
        if broke_off and outbox.ending and isinstance(outbox.ending[-1], Result):
            outbox.ending = []
        outbox.release()
        return events + self._events()

    def finish_text(self) -> list[Event]:
        """Write the text that was kept back, and put it in order. No ending is released."""
        self._outbox.text.finish()
        return self._events()

    def lose(self, frame: Frame, problem: str) -> Event:
        """Note a frame that could not be read. It may have held text, unless it is plainly a log line."""
        message = f"Frame {frame.number} is invalid: {problem}."
        if frame.name is not None or not frame.raw or frame.raw.lstrip().startswith(b"{"):
            self._run.lose(message)
        return signal(Rejected("invalid_event", message))

    def _translate(self, frame: Frame) -> None:
        outbox = self._outbox
        if frame.raw.rstrip() == b"[DONE]":
            if outbox.held:
                outbox.release()
            return
        try:
            if (own_id := self._event_id and self._event_id(frame)) in self._own_ids:
                outbox.events.append(Replayed())
                return
            self._dialect.read(frame)
            if own_id is not None:
                self._own_ids.add(own_id)
        except Exception as error:
            if frame.name != "error":
                outbox.events.append(self._rejection(frame, error))
        if frame.name == "error":  # a gateway's, in a shape of its own. The dialect's own reading goes first.
            report_any_error(self._run, decoded(frame))

    def _opens_turn(self, frame: Frame) -> bool:
        """While an ending waits for the source, frames are passed over, unless one begins another turn."""
        dialect, event = self._dialect, decoded(frame)
        if isinstance(dialect, JsonDialect) and isinstance(event, dict) and dialect.opens_turn(event):
            self._outbox.ending, self._outbox.has_ended = [], False
        return not self._outbox.ending

    def _rejection(self, frame: Frame, error: Exception) -> Data:
        dialect = type(self._dialect)
        if not bugs.is_built_in(dialect) and bugs.is_bug(error):
            self._run.lose(message := bugs.describe_bug(dialect, error))
            return Rejected("dialect_error", message)
        if isinstance(value := decoded(frame), Unreadable):
            return self.lose(frame, f"its data {value.reason}").data
        problem = f"it does not have the shape that {dialect.name} gives it"
        if isinstance(error, KeyError):
            problem = "it lacks a field that its type requires"
        if not bugs.is_built_in(dialect):  # not the error's message, which may quote the stream
            problem += f" ({type(error).__name__} at {bugs.place(dialect, error)})"
        return self.lose(frame, problem).data

    def _check_recognises(self, frame: Frame) -> None:
        self._is_first_frame = False
        try:
            self._dialect.recognises(frame)
        except Exception as error:
            if _is_bug_in_recognises(type(self._dialect), frame, error):
                self._warn_of_bug(error)

    def _call(self, hook: Callable[[], None]) -> list[Event]:
        try:
            hook()
        except Exception as error:
            self._outbox.go_on()  # the hook may have been about to take a held success back
            self._warn_of_bug(error)
        return self._events()

    def _warn_of_bug(self, error: Exception) -> None:
        self._outbox.events.append(Warned("dialect_error", bugs.describe_bug(type(self._dialect), error)))

    def _events(self) -> list[Event]:
        """What the dialect has written, numbered, since other protocols' ids do not name events."""
        outbox, events = self._outbox, []
        if outbox.ending and not (self._waits_for_source and is_orderly(outbox.ending[-1])):
            outbox.events += outbox.ending
            outbox.ending = []
        for written in outbox.events:
            if isinstance(written, str):
                name, data = "text", self._as_text({"delta": written})
            elif isinstance(written, Note):
                events.append(Event("", written, at=outbox.at))
                continue
            else:
                name, data = EVENT_NAMES.get(type(written), ""), written
                if isinstance(written, Text):  # it is sent again, so it counts towards the run's limit again
                    self._size += len(written.delta.encode(errors="replace"))
            self._last_id += 1
            events.append(_new(Event, (name, data, self._last_id, None, outbox.at, self._size)))
            self._size = 0
        while outbox.earlier:
            position, at = outbox.earlier.popitem()
            events[position] = events[position]._replace(at=at)
        outbox.events.clear()
        return events
