"""Drive a dialect over a stream, with the safety that no dialect should have to write for itself."""

from collections.abc import Hashable

from progress_core.dialects.base import Dialect
from progress_core.dialects.replays import Replays
from progress_core.dialects.transcript import Transcript
from progress_core.events import DATA_MODELS, EndOfInput, Error, Event, Rejected, Replayed, signal
from progress_core.frame import Frame
from progress_core.json_values import Unreadable
from progress_core.parsing import read_error

_NAMES: dict[type, str] = {model: name for name, model in DATA_MODELS.items()}


def recognises(dialect: type[Dialect], frame: Frame) -> bool:
    try:
        return dialect.recognises(frame)
    except Exception:
        return False


class Translator:
    def __init__(self, dialect: type[Dialect], *, tool_details: bool) -> None:
        self._run = Transcript(tool_details=tool_details, hides_thinking=dialect.hides_thinking)
        self._dialect = dialect(self._run)
        self._replays = Replays()
        self._own_ids: set[Hashable] = set()
        self._last_id = 0
        self._size = 0

    def reconnected(self) -> None:
        self._replays.reconnected()

    def read(self, frame: Frame) -> list[Event]:
        self._size += frame._size
        match self._replays.judge(frame) if frame.name else "new":
            case "replayed":
                self._run._written.append(Replayed())
            case "diverged":
                message = "After a reconnect, the server sent a different stream from the one it had begun."
                self._run._written.append(EndOfInput(message, code="lost_data"))
            case _ if frame._raw == b"[DONE]":
                self._run._release()
            case _:
                self._translate(frame)
        return self._events()

    def close(self) -> list[Event]:
        self._run._release()
        return self._events()

    def lose(self, frame: Frame, problem: str) -> Event:
        """Note a frame that could not be read. It may have held text, unless it is plainly a log line."""
        message = f"Frame {frame.number} is invalid: {problem}."
        if frame.name is not None or not frame._raw or frame._raw.lstrip().startswith(b"{"):
            self._run.lose(message)
        return signal(Rejected("invalid_event", message))

    def _translate(self, frame: Frame) -> None:
        written = self._run._written
        try:
            if (own_id := self._dialect.event_id(frame)) in self._own_ids:
                written.append(Replayed())
                return
            self._dialect.read(frame)
            if own_id is not None:
                self._own_ids.add(own_id)
        except Exception as error:
            if frame.name != "error":
                written.append(self.lose(frame, self._problem(frame, error)).data)
        if frame.name == "error" and not any(isinstance(data, Error) for data in written):
            written.append(read_error(frame._value()))  # a gateway's error, in a shape of its own

    def _problem(self, frame: Frame, error: Exception) -> str:
        if isinstance(value := frame._value(), Unreadable):
            return f"its data {value.reason}"
        if isinstance(error, KeyError):
            return "it lacks a field that its type requires"
        return f"it does not have the shape that {self._dialect.name} gives it"

    def _events(self) -> list[Event]:
        """What the dialect has written, numbered, since other protocols' ids do not name events."""
        events = []
        for data in self._run._written:
            self._last_id += 1
            events.append(Event(_NAMES.get(type(data), ""), data, self._last_id, None, None, self._size))
            self._size = 0
        self._run._written.clear()
        return events
