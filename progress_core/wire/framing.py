"""Cut bytes into frames, as server-sent events or JSON Lines, wherever the chunks happen to end."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable

from progress_core.events import ENDINGS
from progress_core.frame import Frame
from progress_core.json_values import load
from progress_core.wire.layouts import TIME, OneObjectALine, WithoutTimes
from progress_core.wire.markers import (
    ENDED,
    MAX_ENDED_BYTES,
    RECONNECTED,
    Ending,
    Framing,
    ending_marker,
    read_ending,
)

# A wrapper may set the terminal's title or colours, and write no line end before the stream's next line.
_ESCAPES = re.compile(rb"(?:\x1b\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\x1b\[[0-?]*+[ -/]*+[@-~])*+")
# Before the framing is known: the lines that may decide it, or that show another layout.
_DECIDING_LINE = re.compile(
    rb"""^(?:\xef\xbb\xbf)?%b(?:
        (?P<time>%b)(?=[ \t]*[\[{]|(?:data|event|id|retry):)
      | (?P<array_or_indented>[ \t]*(?:\[[ \t]*\{|[\[{][ \t]*\n))
      | (?P<field>(?:data|event|id|retry):|error:[ ]?\{).*\n
      | (?P<line>[ \t]*\{.*\n)
    )"""
    % (_ESCAPES.pattern, TIME),
    re.MULTILINE | re.VERBOSE,
)
# A block of lines. If it is laid out as nearly every server does it, its id, name, data and time too.
_SECONDS = rb"\d{1,15}(?:\.\d{1,9})?"
_BLOCK = re.compile(
    rb"((?:id: ([^\n\0]+)\n)?+(?:event: (.+)\n)?+data: (.++)(?:\nat: (%b))?+|.++(?:\n.++)*+)\n\n" % _SECONDS
)
_RECONNECTED = RECONNECTED.rstrip()
_LAYOUTS: dict[str, type[WithoutTimes | OneObjectALine]] = {
    "time": WithoutTimes,
    "array_or_indented": OneObjectALine,
}
_HEAD_BYTES = 1024
_CR, _LF, _ESC = b"\r\n\x1b"


class Framer:
    """Cuts one stream. `knows` says whether a JSON line is of some dialect, which makes it JSON Lines."""

    def __init__(self, max_frame: int, knows: Callable[[Frame], bool]) -> None:
        self.framing: Framing | None = None
        self.head = b""  # the first bytes, to say what came instead of a stream
        self.overflowed = False
        self.count = 0
        self.last_event_id = ""
        self.retry_ms: int | None = None
        self.reconnects: list[int] = []  # the number of the first frame of each later connection
        self.recorded_ending: Ending | None = None
        self._max_frame = max_frame
        self._knows = knows
        self._layouts: dict[str, WithoutTimes | OneObjectALine] = {}
        self._buffer = bytearray()
        self._skipped = 0
        self._after_cr = False
        self._may_have_bom = True

    def marker_for(self, ending: Ending) -> bytes:
        """What to append to the bytes so far, so that they replay to this ending."""
        if "array_or_indented" in self._layouts:  # a line end does not finish an object here
            return b"\n" + ending_marker(ending, self.framing, b"")
        return ending_marker(ending, self.framing, bytes(self._buffer[self._buffer.rfind(_LF) + 1 :]))

    def feed(self, chunk: bytes) -> list[Frame]:
        """The frames that this chunk completes. After one that is too large, `overflowed` is set."""
        if not chunk or self.overflowed:
            return []
        if len(self.head) < _HEAD_BYTES:
            self.head += chunk[: _HEAD_BYTES - len(self.head)]
        if self._after_cr or _CR in chunk:
            chunk = self._with_plain_line_ends(chunk)
        if self._layouts:
            for layout in self._layouts.values():
                chunk = layout.take(chunk)
        if not self._buffer and chunk.find(ENDED) < 0:  # whole frames need not pass through the buffer
            if self.framing == "sse" and chunk.endswith(b"\n\n"):
                return self._sse_frames(chunk)
            if self.framing == "lines" and chunk.endswith(b"\n"):
                return self._lines(chunk[:-1])
        return self._cut(chunk)

    def close(self) -> tuple[list[Frame], Frame | None]:
        """The last whole frames, and the one left unterminated, if that could have been an event."""
        held = b""
        for layout in self._layouts.values():
            held = layout.take(held) + layout.close()
        frames = self._cut(held)
        if ENDED in self._buffer:
            self._buffer.append(_LF)
            self._take_out_ending(0)
        if self.framing is None:
            self._buffer.append(_LF)
            self._skip_preamble()
        rest = bytes(self._buffer).strip(b"\n")
        self._buffer.clear()
        if self.framing == "lines":
            last = self._lines(rest)
            return frames + last[:-1], last[-1] if last else None
        if self.framing is None or all(line[:1] in (b"", b":") for line in rest.split(b"\n")):
            return frames, None
        cursor = self.last_event_id
        last = self._sse_frames(rest + b"\n\n")
        self.last_event_id = cursor  # only a whole frame moves the cursor
        if any(frame.name == "error" and not frame.size for frame in last):  # no blank line ends a bare error
            return frames + last, None
        return frames, last[0] if last else Frame(self.count + 1, "message", None, b"", len(rest))

    def _with_plain_line_ends(self, chunk: bytes) -> bytes:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def _cut(self, chunk: bytes) -> list[Frame]:
        buffer, frames = self._buffer, []
        # Old bytes are not searched again, or a large frame would be quadratic.
        start = len(buffer) - MAX_ENDED_BYTES if len(buffer) > MAX_ENDED_BYTES else 0
        buffer += chunk
        if _LF in chunk or not (self.framing or len(buffer) - len(chunk) > _HEAD_BYTES):
            if buffer.find(ENDED, start) >= 0:
                self._take_out_ending(start)
            if self.framing is None:
                self._skip_preamble()
                start = 0
            if self.framing == "sse":
                if (end := buffer.rfind(b"\n\n", start) + 2) > 1:
                    frames = self._sse_frames(buffer[:end])
                    del buffer[:end]
                if buffer and buffer[0] == _LF:
                    del buffer[0]
            elif self.framing and (end := buffer.rfind(_LF, start) + 1):
                frames = self._lines(bytes(buffer[:end]))
                del buffer[:end]
        if buffer or self.framing is None:
            pending = len(buffer) - buffer.endswith(b"\n")
            if max(pending, 0 if self.framing else self._skipped) > self._max_frame:
                self.overflowed = True
                buffer.clear()
        return frames

    def _take_out_ending(self, searched: int) -> None:
        """Remove each whole marker of a recording's end, which leaves the bytes as they arrived."""
        buffer = self._buffer
        while (start := buffer.find(ENDED, searched)) >= 0 and (end := buffer.find(_LF, start) + 1):
            self.recorded_ending = read_ending(bytes(buffer[start:end]))
            searched = start - 2 * buffer.endswith(b": ", 0, start) * (self.framing != "lines")
            del buffer[searched:end]

    def _skip_preamble(self) -> None:
        """Drop whole lines until one decides the framing. Together they are held to the frame limit."""
        buffer, position = self._buffer, 0
        while (found := _DECIDING_LINE.search(buffer, position)) and self._skipped <= self._max_frame:
            kind, position = found.lastgroup or "", found.end()
            start = found.start(kind)
            if kind == "field" or (kind == "line" and self._knows(Frame(1, None, None, found[kind], 0))):
                self.framing = "sse" if kind == "field" else "lines"
                self._may_have_bom = False
                self.overflowed = self._skipped + start > self._max_frame
                del buffer[: len(buffer) if self.overflowed else start]
                return
            if kind in _LAYOUTS and not self._layouts.keys() & {kind, "array_or_indented"}:
                layout = self._layouts[kind] = _LAYOUTS[kind]()
                buffer[found.start() :], position = layout.take(bytes(buffer[start:])), found.start()
        self._skipped += (end := buffer.rfind(_LF) + 1)
        del buffer[:end]

    def _lines(self, whole: bytes) -> list[Frame]:
        frames = []
        for line in whole.split(b"\n"):
            if (size := len(line)) > self._max_frame:
                self.overflowed = True
                break
            if size and line[0] == _ESC:
                line = _ESCAPES.sub(b"", line, count=1)
            if line and not line.isspace():
                self.count += 1
                frames.append(Frame(self.count, None, None, line.removeprefix(BOM_UTF8), size))  # after `cat`
        return frames

    def _sse_frames(self, whole: bytes | bytearray) -> list[Frame]:
        frames = []
        for block, raw_id, name, data, at in _BLOCK.findall(whole):
            if (size := len(block)) > self._max_frame:
                self.overflowed = True
                break
            if data and not block.endswith(_RECONNECTED):
                self.count += 1
                if frame_id := raw_id.decode("utf-8", "surrogateescape") or None:
                    self.last_event_id = frame_id
                name = name.decode("utf-8", "replace") or "message"
                frames.append(Frame(self.count, name, frame_id, data, size, float(at) if at else None))
                self._may_have_bom = False
            else:
                frames += self._unusual_frames(block)
        return frames

    def _unusual_frames(self, block: bytes) -> list[Frame]:
        """Any block, as the WHATWG HTML standard reads it, and an error that stands outside its fields."""
        had_bom, self._may_have_bom = self._may_have_bom, block.endswith(_RECONNECTED)
        if self._may_have_bom:
            self.reconnects.append(self.count + 1)
            return []
        frame_id, name, at = None, "message", None
        data, errors, unknown = [], [], []
        for line in (block.removeprefix(BOM_UTF8) if had_bom else block).split(b"\n"):
            field, _, value = line.partition(b":")
            value = value.removeprefix(b" ")
            if field == b"data":
                data.append(value)
            elif field == b"event":
                name = value.decode("utf-8", "replace") or "message"
            elif field == b"id" and b"\0" not in value:
                self.last_event_id = frame_id = value.decode("utf-8", "surrogateescape")
            elif field == b"retry" and value.isdigit() and len(value) < 16:
                self.retry_ms = int(value)
            elif field == b"at" and re.fullmatch(_SECONDS, value):
                at = float(value)
            elif field == b"error" and value.strip():
                errors.append(value)
            elif field:
                unknown.append(line)
        if unknown and isinstance(bare := load(b"".join(unknown)), dict) and bare.get("error"):
            errors.append(b"".join(unknown))
        parts: list[tuple[str, str | None, bytes, int]] = [("error", None, error, 0) for error in errors[:1]]
        # The error goes first, as the data may end the run. The standard would drop an empty ending.
        if data or (name in ENDINGS and not errors):
            parts.append((name, frame_id, b"\n".join(data), len(block)))
        self.count += len(parts)
        return [Frame(number, *part, at) for number, part in enumerate(parts, self.count - len(parts) + 1)]
