"""From bytes or pushed objects to events: find the framing, recognise the dialect, notice a torn end."""

from collections.abc import Callable
from dataclasses import replace

from progress_core import not_a_stream, text_series
from progress_core.dialects import DIALECTS, NAMES, native
from progress_core.dialects.base import Dialect
from progress_core.dialects.minagent import TOKEN
from progress_core.dialects.translator import Translator, recognises
from progress_core.events import ENDINGS, Caution, EndOfInput, Event, Recognised, Rejected, signal
from progress_core.frame import Frame, pushed_frame
from progress_core.framing import Framer
from progress_core.json_values import Unreadable
from progress_core.limits import Limits, explain


class Decoder:
    def __init__(self, limits: Limits, dialect: str | type[Dialect] | None, tool_details: bool) -> None:
        self.framer = Framer(limits.frame_bytes, self._knows)
        self.dialect: str | None = None
        self.torn_line = False
        self._limits = limits
        self._tool_details = tool_details
        self._candidates = _candidates(dialect)
        self._translator: Translator | None = None
        self._read: Callable[[Frame], list[Event]] = self._recognise
        self._early_loss: Frame | None = None  # may have held text, before the dialect was known
        if dialect is not None:
            self._adopt(self._candidates[0] if self._candidates else None)

    @property
    def holds_one_run(self) -> bool:
        """Only native envelopes outside SSE can interleave runs."""
        return self.framer.framing == "sse" or self._translator is not None

    def feed(self, chunk: bytes | str) -> list[Event]:
        if not isinstance(chunk, bytes | str | bytearray | memoryview):
            raise TypeError(f"feed takes bytes or str, not {type(chunk).__name__}. Give an event to push.")
        whole = self.framer.take(chunk.encode(errors="surrogatepass") if isinstance(chunk, str) else chunk)
        if self.framer.framing != "sse" or len(whole) > self._limits.frame_bytes:
            events = self._read_frames(whole)
        elif self.dialect == "native":
            events = self._read_native(whole)
        else:
            events = self._read_lookalikes(whole) or self._read_frames(whole)
        if self.framer.overflowed:
            message = explain(self._limits, "frame_bytes")
            if self.framer.framing is None:
                message += " " + not_a_stream.describe(self.framer.head)
            events.append(signal(EndOfInput(message, code="limit_exceeded")))
        return events

    def push(self, pushed: object) -> list[Event]:
        if isinstance(pushed, EndOfInput):
            return self.close(pushed)
        self.framer.count += 1
        return [pushed] if isinstance(pushed, Event) else self._read(pushed_frame(self.framer.count, pushed))

    def close(self, end: EndOfInput) -> list[Event]:
        events = self._read_last(frame) if (frame := self.framer.close()) else []
        if self._translator:
            events += self._translator.close(broke_off=end.code is not None)
        unexplained = end.message is None and end.code is None
        if unexplained and (self.framer.count == 0 or (self.framer.head and self.dialect is None)):
            end = replace(end, message=not_a_stream.describe(self.framer.head))
        elif unexplained and self._translator and self._translator.is_silent:
            end = replace(end, message=f"Frames arrived, but read as {self.dialect}, none held an event.")
        return [*events, signal(end)]

    def _read_native(self, whole: bytes) -> list[Event]:
        events: list[Event] = []
        for index, stretch in enumerate(text_series.SERIES.split(whole)):
            if index % 2 and (series := text_series.read(stretch)):
                self.framer.passed(len(series), str(series[-1].id))
                events += series
            elif stretch:
                events += self._read_frames(stretch)
        return events

    def _read_lookalikes(self, whole: bytes) -> list[Event]:
        if not self._translator or self.framer.reconnects:
            return []
        if events := self._translator.read_lookalikes(whole):
            self.framer.passed(len(events), self.framer.last_event_id)
        return events

    def _read_frames(self, whole: bytes) -> list[Event]:
        reconnects = self.framer.reconnects
        events: list[Event] = []
        for frame in self.framer.frames(whole):
            if reconnects and reconnects[0] <= frame.number:
                reconnects[:] = [number for number in reconnects if number > frame.number]
                if self._translator:
                    self._translator.reconnected()
            if frame.name not in native.KEEP_ALIVES and (frame._raw or frame.name != "message"):
                events += self._read(frame)
        return events

    def _read_last(self, frame: Frame) -> list[Event]:
        """Rule 9: a last line needs no line end, but a native SSE frame needs its blank line."""
        value = frame._value()
        whole = not isinstance(value, Unreadable) or value.whole or frame._raw == b"[DONE]"
        if frame.name is None:
            if whole or not frame._raw.lstrip().startswith(b"{"):
                return self._read(frame)
            self.torn_line = True
            message = "The last line is cut off, so it was not read."
        elif frame.name in native.KEEP_ALIVES:
            return []
        elif whole and (self._translator or (self.dialect is None and self._foreign(frame))):
            return self._read(frame)
        else:
            message = (
                "The last frame has no blank line after it, so it was not read. "
                "If an editor trimmed a saved file, add an empty line at its end."
            )
        return [signal(Caution("unterminated_frame", message))]

    def _knows(self, line: Frame) -> bool:
        if self._foreign(line) or (self._translator is None and native.recognises(line)):
            return True
        if line._raw.startswith(b'{"') and isinstance(line._value(), Unreadable):
            self._early_loss = self._early_loss or line
        return False

    def _foreign(self, frame: Frame) -> type[Dialect] | None:
        return next((dialect for dialect in self._candidates if recognises(dialect, frame)), None)

    def _recognise(self, frame: Frame) -> list[Event]:
        """Until a frame tells the dialect, frames are held to the native rules."""
        if dialect := self._foreign(frame):
            self._adopt(dialect)
            return [signal(Recognised(dialect.name)), *self._read(frame)]
        events = native.read(frame)
        if any(event.name in ENDINGS or not isinstance(event.data, Rejected) for event in events):
            self._adopt(None)
        elif frame.name == TOKEN or (frame.name == "message" and isinstance(frame._value(), Unreadable)):
            self._early_loss = self._early_loss or frame
        return events

    def _adopt(self, dialect: type[Dialect] | None) -> None:
        if dialect is None:
            self.dialect, self._read = "native", native.read
        else:
            self._translator = Translator(dialect, tool_details=self._tool_details, limits=self._limits)
            self.dialect, self._read = dialect.name, self._translate_first

    def _translate_first(self, frame: Frame) -> list[Event]:
        assert self._translator
        self._read = self._translator.read
        lost = [self._translator.lose(self._early_loss, "it could not be read")] if self._early_loss else []
        return lost + self._read(frame)


def _candidates(dialect: str | type[Dialect] | None) -> tuple[type[Dialect], ...]:
    if dialect is None:
        return DIALECTS
    if isinstance(dialect, type) and issubclass(dialect, Dialect):
        return (dialect,)
    if dialect not in NAMES:
        raise ValueError(
            f"Unknown dialect {dialect!r}. Give a Dialect subclass, or one of: {', '.join(NAMES)}."
        )
    return tuple(known for known in DIALECTS if known.name == dialect)
