"""From bytes or pushed objects to events: find the framing, recognise the dialect, notice a torn end."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from progress_core.dialects import DIALECTS, NAMES
from progress_core.dialects.base import Dialect
from progress_core.dialects.bugs import is_built_in
from progress_core.dialects.json_dialect import error_reply
from progress_core.dialects.minagent import TOKEN
from progress_core.dialects.translator import Translator, recognises
from progress_core.events import (
    DATA_MODELS,
    ENDINGS,
    EndOfInput,
    Error,
    Event,
    NextRun,
    Recognised,
    Rejected,
    Warned,
    signal,
)
from progress_core.frame import Frame, decoded, pushed_frame
from progress_core.json_values import Unreadable, load
from progress_core.limits import Limits, explain
from progress_core.wire import not_a_stream
from progress_core.wire.framing import Framer
from progress_core.wire.parsing import KEEP_ALIVES, is_native, parse_event, read_envelope, read_frame

# Of the coding agents' first lines. One opens a run even if the run before was cut.
_OPENING_TYPES = "system", "init", "thread.started", "session"
_ERROR_START = re.compile(rb'\s*\{\s*(?:"type"\s*:\s*)?"error"')


class Decoder:
    """Each method gives the events that follow from its input."""

    def __init__(
        self,
        limits: Limits,
        dialect: str | type[Dialect] | None,
        tool_details: bool,
        text_from: Iterable[str] | None,
    ) -> None:
        if isinstance(text_from, str):
            raise TypeError("text_from takes a list of names, not one string.")
        self.framer = Framer(limits.frame_bytes, self._knows)
        self.dialect: str | None = None
        self.torn_line = False
        self.hears_source_end = False  # `source_returned` or `source_raised` will be called
        self.directory = ""  # in which the agent works, if the source knows it
        self._limits = limits
        self._tool_details = tool_details
        self._text_from = None if text_from is None else frozenset(text_from)
        self._candidates = _candidates(dialect)
        self._translator: Translator | None = None
        self._read: Callable[[Frame], list[Event]] = self._recognise
        self._early_loss: Frame | None = None  # may have held text, before the dialect was known
        self._unknown_lines = 0
        self._error_reply: Error | None = None  # if that is the only line of JSON so far
        self._pushed_type: str | None = None
        self._last_name = ""  # of a native event in JSON Lines
        # A user's dialect that can recognise its frames joins the others. It also takes what none knows.
        self._fallback = self._candidates[0] if dialect is not None and len(self._candidates) > 1 else None
        if dialect is not None and not self._fallback:
            self._adopt(self._candidates[0] if self._candidates else None)

    @property
    def opening(self) -> list[Event]:
        """What a run must be told before its first event."""
        name = self.dialect or (self._fallback.name if self._fallback else None)
        return [signal(Recognised(name))] if name else []

    def feed(self, chunk: bytes | str | bytearray | memoryview) -> list[Event]:
        if type(chunk) is not bytes:
            chunk = _as_bytes(chunk)
        events = self._read_frames(self.framer.feed(chunk))
        if self.framer.overflowed or self._unknown_lines > self._limits.bad_frames:
            message = explain(self._limits, "frame_bytes" if self.framer.overflowed else "bad_frames")
            if self.framer.framing is None:
                message += " " + not_a_stream.describe(self.framer.head)
            events += self.abort(EndOfInput(message, code="limit_exceeded"))
        return events

    def push(self, pushed: object) -> list[Event]:
        if isinstance(pushed, EndOfInput):
            return self.close(pushed)
        self.framer.count += 1
        if isinstance(pushed, Event):
            return [parse_event(pushed)]
        self._pushed_type = self._pushed_type or type(pushed).__name__
        return self._read(pushed_frame(self.framer.count, pushed))

    def close(self, end: EndOfInput) -> list[Event]:
        """The input has ended: read what is left of it, and let the dialect give the ending that it held."""
        frames, last = self.framer.close()
        events = self._read_frames(frames)
        if (recorded := self.framer.recorded_ending) and end.code is None:
            end = replace(end, message=recorded.message, code=recorded.code)
            if recorded.aborted:
                return events + self.abort(end)
        if last:
            events += self._read_last(last)
        if self._error_reply and self.framer.framing is None:
            events.append(Event("error", self._error_reply, 1))
        if self._translator:
            events += self._translator.close(broke_off=end.code is not None or _is_torn_error(last))
        if end.message is None and end.code is None:
            end = replace(end, message=self._what_came_instead())
        return [*events, signal(end)]

    def abort(self, end: EndOfInput) -> list[Event]:
        """This side gives up. The text is finished, but neither a torn frame nor a held ending counts."""
        events = self._translator.finish_text() if self._translator else []
        return [*events, signal(end)]

    def source_returned(self) -> list[Event]:
        events = self._translator.source_returned() if self._translator else []
        return events + self.close(EndOfInput())

    def source_raised(self, error: BaseException) -> list[Event]:
        events = self._translator.source_raised(error) if self._translator else []
        return events + self.abort(EndOfInput(f"{type(error).__name__}: {error}", code="local_error"))

    def _read_frames(self, frames: list[Frame]) -> list[Event]:
        reconnects = self.framer.reconnects
        events: list[Event] = []
        frames.reverse()
        while frames:  # each is let go once it is read, or a large chunk would be held decoded as a whole
            frame = frames.pop()
            if reconnects and reconnects[0] <= frame.number:
                reconnects[:] = [number for number in reconnects if number > frame.number]
                if self._translator:
                    self._translator.reconnected()
            if frame.name not in KEEP_ALIVES and (frame.raw or frame.name != "message"):
                events += self._read(frame)
        return events

    def _read_last(self, frame: Frame) -> list[Event]:
        """Rule 9: a last line needs no line end, but a native SSE frame needs its blank line."""
        value = decoded(frame)
        whole = not isinstance(value, Unreadable) or value.whole or frame.raw == b"[DONE]"
        if frame.name is None:
            if whole or not frame.raw.lstrip().startswith(b"{"):
                return self._read(frame)
            self.torn_line = True
            message = "The last line is cut off, so it was not read."
        elif frame.name in KEEP_ALIVES:
            return []
        elif whole and (self._translator or (self.dialect is None and self._foreign(frame))):
            return self._read(frame)
        else:
            message = (
                "The last frame has no blank line after it, so it was not read. "
                "If an editor trimmed a saved file, add an empty line at its end."
            )
        return [signal(Warned("unterminated_frame", message))]

    def _what_came_instead(self) -> str | None:
        if self.framer.count == 0 or (self.framer.head and self.dialect is None):
            return not_a_stream.describe(self.framer.head)
        if self.dialect is None and self._pushed_type:
            return not_a_stream.describe_object(self._pushed_type)
        if self._translator and self._translator.is_silent:
            return f"Frames arrived, but read as {self.dialect}, none held an event."
        return None

    def _knows(self, line: Frame) -> bool:
        if self._unknown_lines > self._limits.bad_frames:
            return False
        if self._foreign(line) or (self._translator is None and is_native(line)):
            return True
        self._unknown_lines += 1
        self._error_reply = error_reply(decoded(line)) if self._unknown_lines == 1 else None
        if line.raw.startswith(b'{"') and isinstance(decoded(line), Unreadable):
            self._early_loss = self._early_loss or line
        return False

    def _foreign(self, frame: Frame) -> type[Dialect] | None:
        return next((dialect for dialect in self._candidates if recognises(dialect, frame)), None)

    def _recognise(self, frame: Frame) -> list[Event]:
        """Until a frame tells the dialect, frames are held to the native rules."""
        dialect = self._foreign(frame)
        events = [] if dialect else read_frame(frame)
        if any(event.name in ENDINGS or not isinstance(event.data, Rejected) for event in events):
            self._adopt(None)
            if frame.name is None and frame.raw:
                self._read, self._last_name = self._read_native_line, events[-1].name
            return [signal(Recognised("native")), *events] if self._fallback else events
        if dialect := dialect or self._fallback:
            self._adopt(dialect)
            return [signal(Recognised(dialect.name)), *self._read(frame)]
        if frame.name == TOKEN or (frame.name == "message" and isinstance(decoded(frame), Unreadable)):
            self._early_loss = self._early_loss or frame
        return events

    def _adopt(self, dialect: type[Dialect] | None) -> None:
        if dialect is None:
            self.dialect, self._read = "native", read_frame
        else:
            self._translator = Translator(
                dialect, tool_details=self._tool_details, text_from=self._text_from, limits=self._limits
            )
            self._translator.work_in(self.directory)
            self.dialect, self._read = dialect.name, self._translate_first

    def _translate_first(self, frame: Frame) -> list[Event]:
        assert self._translator
        is_a_line = frame.name is None and frame.raw
        self._read = self._translate_line if is_a_line else self._translator.read
        if self.hears_source_end and self._pushed_type:  # bytes may be a connection that is held open
            self._translator.hold_endings()
        lost = [self._translator.lose(self._early_loss, "it could not be read")] if self._early_loss else []
        self._early_loss = None
        return lost + self._read(frame)

    def _translate_line(self, line: Frame) -> list[Event]:
        """JSON Lines may hold one run after another, even of another dialect."""
        earlier = self._translator
        assert earlier
        if type(event := decoded(line)) is dict and event.get("type") in _OPENING_TYPES:
            is_opening = event.get("subtype", "init") == "init" and is_built_in(earlier.dialect)
            if is_opening and (other := self._foreign(line)) and other is not earlier.dialect:
                return self._next_run(earlier, other, line)
        if earlier.is_next_runs(line):
            return self._next_run(earlier, earlier.dialect, line)
        if earlier.may_have_ended and not recognises(earlier.dialect, line):
            if other := self._foreign(line):
                return self._next_run(earlier, other, line)
            if earlier.has_ended and len(self._candidates) > 1 and is_native(line):
                events = [*earlier.close(broke_off=False), signal(NextRun()), signal(Recognised("native"))]
                self.dialect, self._translator, self._read = "native", None, self._read_native_line
                return events + self._read(line)
        return earlier.read(line)

    def _read_native_line(self, line: Frame) -> list[Event]:
        event = read_envelope(load(line.raw) if line.raw else decoded(line), line.number, line.size)
        if (name := event.name) in DATA_MODELS:
            self._last_name = name
        elif name in KEEP_ALIVES:
            return []
        elif self._last_name in ENDINGS and (other := self._foreign(line)):
            self._adopt(other)
            return [signal(NextRun()), signal(Recognised(other.name)), *self._read(line)]
        return [event]

    def _next_run(self, earlier: Translator, dialect: type[Dialect], line: Frame) -> list[Event]:
        events = earlier.close(broke_off=False)
        events += Event("", NextRun(), at=earlier.last_time), signal(Recognised(dialect.name))
        self._adopt(dialect)
        assert self._translator
        if dialect is earlier.dialect:
            events += self._translator.resume(earlier)
        return events + self._read(line)


def _is_torn_error(last: Frame | None) -> bool:
    """Whether the input ended inside an error, which would have taken a held success back."""
    return last is not None and (last.name == "error" or bool(_ERROR_START.match(last.raw)))


def _as_bytes(chunk: object) -> bytes:
    if isinstance(chunk, str):
        return chunk.encode(errors="surrogatepass")
    if isinstance(chunk, bytes | bytearray | memoryview):
        return bytes(chunk)
    raise TypeError(f"feed takes bytes or str, not {type(chunk).__name__}. Give an event to push.")


def _candidates(dialect: str | type[Dialect] | None) -> tuple[type[Dialect], ...]:
    if dialect is None:
        return DIALECTS
    if isinstance(dialect, type) and issubclass(dialect, Dialect):
        can_recognise = any("recognises" in vars(base) for base in dialect.__mro__ if base is not Dialect)
        return (dialect, *DIALECTS) if can_recognise and dialect not in DIALECTS else (dialect,)
    if dialect not in NAMES:
        raise ValueError(
            f"Unknown dialect {dialect!r}. Give a Dialect subclass, or one of: {', '.join(NAMES)}."
        )
    return tuple(known for known in DIALECTS if known.name == dialect)
