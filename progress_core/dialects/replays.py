"""Tell what a server sends again after a reconnect, where SSE ids may repeat or be absent."""

from array import array
from typing import Literal
from zlib import adler32, crc32

from progress_core.frame import Frame


class Replays:
    """Keeps a hash of each frame. A new connection is lined up with them, and skipped until it catches up."""

    def __init__(self) -> None:
        self._hashes = array("Q")
        self._position: int | None = None  # of the next frame, once a new connection is lined up
        self._has_reconnected = False
        self._first_id: str | None = None
        self._last_id: str | None = None
        self._after_last_id = 0
        self._name: str | None = None
        self._name_digest = 0

    def reconnected(self) -> None:
        self._position, self._has_reconnected = None, True

    def judge(self, frame: Frame) -> Literal["new", "replayed", "diverged"]:
        # Not `hash`, which is salted: a tracker may be unpickled in another process.
        if frame.name != self._name:
            self._name, self._name_digest = frame.name, crc32(str(frame.name).encode())
        seed = (
            crc32(frame.id.encode(errors="surrogateescape"), self._name_digest)
            if frame.id
            else self._name_digest
        )
        digest = crc32(frame.raw, seed) << 32 | adler32(frame.raw)
        if self._has_reconnected:
            position = self._line_up(frame, digest) if self._position is None else self._position
            self._position = position + 1
            if position < len(self._hashes):
                return "replayed" if self._hashes[position] == digest else "diverged"
        if frame.id:
            if self._has_reconnected and frame.id == self._first_id != self._last_id:
                return "diverged"  # the ids have started over, on other frames
            self._first_id = self._first_id or frame.id
            self._last_id, self._after_last_id = frame.id, len(self._hashes) + 1
        self._hashes.append(digest)
        return "new"

    def _line_up(self, frame: Frame, digest: int) -> int:
        if digest in self._hashes[self._after_last_id : self._after_last_id + 1]:
            return self._after_last_id  # the server honoured the cursor, and frames without ids followed it
        if digest in (self._hashes if frame.id else self._hashes[:1]):
            return self._hashes.index(digest)
        return len(self._hashes)
