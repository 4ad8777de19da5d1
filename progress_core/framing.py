"""Cut bytes into frames, as server-sent events or JSON Lines, wherever the chunks happen to end."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Literal

from progress_core.events import ENDINGS
from progress_core.frame import Frame

# A source puts this between two connections. It is in the bytes so that a recording replays the same way:
# the torn frame before it is thrown away. It is part of the stored format, and must never change.
RECONNECTED = b": agent-progress reconnected\n\n"

_DECIDING_LINE = re.compile(rb"^(?:(?P<field>data|event|id|retry):|[ \t]*\{).*\n", re.MULTILINE)
# A block of lines. If it is laid out as nearly every server does it, its id, name and data too.
_BLOCK = re.compile(rb"((?:id: ([^\n\0]+)\n)?+(?:event: (.+)\n)?+data: (.++)|.++(?:\n.++)*+)\n\n")
_MARKER = RECONNECTED.rstrip()
_HEAD_BYTES = 1024


class Framer:
    """`knows` says whether a JSON line belongs to some dialect, which makes the stream JSON Lines."""

    def __init__(self, max_frame: int, knows: Callable[[Frame], bool]) -> None:
        self.framing: Literal["sse", "lines"] | None = None
        self.head = b""  # the first bytes, to say what came instead of a stream
        self.overflowed = False
        self.count = 0
        self.last_event_id = ""
        self.retry_ms: int | None = None
        self.reconnects: list[int] = []  # the number of the first frame of each later connection
        self._max_frame = max_frame
        self._knows = knows
        self._buffer = bytearray()
        self._skipped = 0
        self._after_cr = False
        self._may_have_bom = True

    def feed(self, chunk: bytes) -> list[Frame]:
        """The frames that this chunk completes. After one that is too large, `overflowed` is set."""
        return self.frames(self.take(chunk))

    def take(self, chunk: bytes) -> bytes:
        """The bytes of the frames that this chunk completes, with plain line ends."""
        if not chunk or self.overflowed:
            return b""
        if len(self.head) < _HEAD_BYTES:
            self.head += chunk[: _HEAD_BYTES - len(self.head)]
        searched = len(self._buffer)  # never search old bytes again, or a large frame would be quadratic
        self._buffer += self._with_plain_line_ends(chunk)
        if self.framing is None:
            self._skip_preamble(searched)
            searched = 0
        whole = self._cut(b"\n\n" if self.framing == "sse" else b"\n", searched) if self.framing else b""
        pending = len(self._buffer) - self._buffer.endswith(b"\n")
        if max(pending, 0 if self.framing else self._skipped) > self._max_frame:
            self.overflowed = True
            self._buffer.clear()
        return whole

    def frames(self, whole: bytes) -> list[Frame]:
        return self._sse_frames(whole) if self.framing == "sse" else self._lines(whole)

    def passed(self, count: int, last_id: str) -> None:
        """Frames that were taken have been read elsewhere."""
        self.count += count
        self.last_event_id, self._may_have_bom = last_id, False

    def close(self) -> Frame | None:
        """What was left unterminated, if it could have been an event."""
        if self.framing is None:
            self._buffer += b"\n"
            self._skip_preamble(0)
        rest = bytes(self._buffer).strip(b"\n")
        self._buffer.clear()
        if self.framing == "lines":
            return next(iter(self._lines(rest)), None)
        if self.framing is None or all(line[:1] in (b"", b":") for line in rest.split(b"\n")):
            return None
        cursor = self.last_event_id
        frames = self._sse_frames(rest + b"\n\n")
        self.last_event_id = cursor  # only a whole frame moves the cursor
        return frames[0] if frames else Frame(self.count + 1, "message", None, b"", len(rest))

    def _with_plain_line_ends(self, chunk: bytes) -> bytes:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk

    def _skip_preamble(self, searched: int) -> None:
        """Drop whole lines until one decides the framing. Together they are held to the frame limit."""
        if not (end := self._buffer.rfind(b"\n", searched) + 1):
            return
        lines = bytes(self._buffer[:end])
        if self._may_have_bom:
            lines, self._may_have_bom = lines.removeprefix(BOM_UTF8), False
        kept = 0
        for line in _DECIDING_LINE.finditer(lines):
            if self._skipped + line.start() > self._max_frame:
                break
            if line["field"] or self._knows(Frame(1, None, None, line[0], 0)):
                self.framing = "sse" if line["field"] else "lines"
                kept = len(lines) - line.start()
                break
        self._skipped += end - kept
        del self._buffer[: end - kept]

    def _cut(self, terminator: bytes, searched: int) -> bytes:
        end = self._buffer.rfind(terminator, max(searched - 1, 0))
        if end < 0:
            if self._buffer.startswith(b"\n"):
                del self._buffer[0]
            return b""
        whole = bytes(self._buffer[: end + len(terminator)])
        del self._buffer[: len(whole)]
        return whole

    def _lines(self, whole: bytes) -> list[Frame]:
        frames = []
        for line in whole.split(b"\n"):
            if len(line) > self._max_frame:
                self.overflowed = True
                break
            if line.strip():
                self.count += 1
                unmarked = line.removeprefix(BOM_UTF8)  # files get concatenated
                frames.append(Frame(self.count, None, None, unmarked, len(line)))
        return frames

    def _sse_frames(self, whole: bytes) -> list[Frame]:
        frames = []
        for block, raw_id, raw_name, data in _BLOCK.findall(whole):
            if (size := len(block)) > self._max_frame:
                self.overflowed = True
                break
            if block.endswith(_MARKER):
                self.reconnects.append(self.count + 1)
                self._may_have_bom = True
                continue
            if not data:
                raw_id, raw_name, data = self._fields(
                    block.removeprefix(BOM_UTF8) if self._may_have_bom else block
                )
            elif not raw_id:
                raw_id = None
            self._may_have_bom = False
            frame_id = None
            if raw_id is not None:
                self.last_event_id = frame_id = raw_id.decode("utf-8", "surrogateescape")
            name = raw_name.decode("utf-8", "replace") if raw_name else "message"
            if (
                data is not None or name in ENDINGS
            ):  # the standard would drop an empty ending, and so a failure
                self.count += 1
                frames.append(Frame(self.count, name, frame_id, data or b"", size))
        return frames

    def _fields(self, block: bytes) -> tuple[bytes | None, bytes | None, bytes | None]:
        """The id, name and data of any frame, as the WHATWG HTML standard reads them."""
        frame_id = name = None
        data = []
        for line in block.split(b"\n"):
            field, _, value = line.partition(b":")
            value = value.removeprefix(b" ")
            if field == b"data":
                data.append(value)
            elif field == b"event":
                name = value
            elif field == b"id" and b"\0" not in value:
                frame_id = value
            elif field == b"retry" and value.isdigit() and len(value) < 16:
                self.retry_ms = int(value)
        return frame_id, name, b"\n".join(data) if data else None
