"""Drive a dialect over a stream, with the safety that no dialect should have to write for itself."""

from collections.abc import Callable, Hashable
from contextlib import suppress

from pydantic import TypeAdapter

from progress_core.dialects.base import Dialect
from progress_core.dialects.replays import Replays
from progress_core.dialects.transcript import Transcript
from progress_core.events import (
    EVENT_NAMES,
    EndOfInput,
    Error,
    Event,
    Rejected,
    Replayed,
    Result,
    Text,
    read_error,
    signal,
)
from progress_core.frame import Frame, decoded
from progress_core.json_values import Unreadable
from progress_core.limits import Limits

_DIVERGED = EndOfInput(
    "After a reconnect, the server sent a different stream from the one it had begun.", code="lost_data"
)


def recognises(dialect: type[Dialect], frame: Frame) -> bool:
    try:
        return dialect.recognises(frame)
    except Exception:
        return False


class Translator:
    def __init__(self, dialect: type[Dialect], *, tool_details: bool, limits: Limits) -> None:
        self._run = Transcript(tool_details=tool_details, hides_thinking=dialect.hides_thinking)
        self._written = self._run._written
        self._dialect = dialect(self._run)
        self._event_id = None if dialect.event_id is Dialect.event_id else self._dialect.event_id
        self._replays = Replays()
        self._own_ids: set[Hashable] = set()
        self._last_id = 0
        self._size = 0  # of the frames since the last event
        self._max_size = limits.run_bytes
        self._as_text = TypeAdapter(Text).validator.validate_python

    @property
    def is_silent(self) -> bool:
        return self._last_id == 0

    def reconnected(self) -> None:
        self._replays.reconnected()

    def read(self, frame: Frame) -> list[Event]:
        written = self._written
        self._size += frame.size
        if frame.name and (verdict := self._replays.judge(frame)) != "new":
            written.append(Replayed() if verdict == "replayed" else _DIVERGED)
        else:
            self._translate(frame)
        if self._size > self._max_size:  # frames that make no event count too, and an event must say so
            written.append(EndOfInput())
        return self._events()

    def hold_endings(self) -> None:
        """Let no success be final before the source has finished: it may yet raise."""
        self._run._holds_all = True

    def source_returned(self) -> list[Event]:
        return self._tell(self._dialect.source_returned)

    def source_raised(self, error: BaseException) -> list[Event]:
        self._run._held = None  # this may be the error that takes it back
        events = self._tell(lambda: self._dialect.source_raised(error))
        return events + self.close(broke_off=True)

    def _tell(self, hook: Callable[[], None]) -> list[Event]:
        with suppress(Exception):
            hook()
        return self._events()

    def close(self, *, broke_off: bool) -> list[Event]:
        if broke_off and isinstance(self._run._held, Result):  # what did not come may have taken it back
            self._run._held = None
        self._run._release()
        return self._events()

    def lose(self, frame: Frame, problem: str) -> Event:
        """Note a frame that could not be read. It may have held text, unless it is plainly a log line."""
        message = f"Frame {frame.number} is invalid: {problem}."
        if frame.name is not None or not frame.raw or frame.raw.lstrip().startswith(b"{"):
            self._run.lose(message)
        return signal(Rejected("invalid_event", message))

    def _translate(self, frame: Frame) -> None:
        written = self._written
        if frame.raw.rstrip() == b"[DONE]":
            self._run._release()
            return
        try:
            if (own_id := self._event_id and self._event_id(frame)) in self._own_ids:
                written.append(Replayed())
                return
            self._dialect.read(frame)
            if own_id is not None:
                self._own_ids.add(own_id)
        except Exception as error:
            if frame.name != "error":
                written.append(self.lose(frame, self._problem(frame, error)).data)
        if frame.name == "error" and not any(isinstance(data, Error) for data in written):
            written.append(read_error(decoded(frame)))  # a gateway's error, in a shape of its own

    def _problem(self, frame: Frame, error: Exception) -> str:
        if isinstance(value := decoded(frame), Unreadable):
            return f"its data {value.reason}"
        if isinstance(error, KeyError):
            return "it lacks a field that its type requires"
        return f"it does not have the shape that {self._dialect.name} gives it"

    def _events(self) -> list[Event]:
        """What the dialect has written, numbered, since other protocols' ids do not name events."""
        events = []
        for written in self._written:
            self._last_id += 1
            if isinstance(written, str):
                name, data = "text", self._as_text({"delta": written})
            else:
                name, data = EVENT_NAMES.get(type(written), ""), written
            row = name, data, self._last_id, None, None, self._size
            events.append(tuple.__new__(Event, row))  # twice as fast as calling a NamedTuple
            self._size = 0
        self._written.clear()
        return events
