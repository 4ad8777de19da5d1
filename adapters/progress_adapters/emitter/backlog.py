"""Server-sent events on their way from any thread to a reader in an event loop."""

import asyncio
import threading

from progress_adapters.emitter.sink import Sink
from progress_adapters.sse import sse_event
from progress_core import Event
from progress_core.events import ENDINGS, Note

DEFAULT_BYTES = 16 * 2**20


class Backlog(Sink):
    """Holds frames until they are taken. A write never waits for room: it may be on the reader's loop."""

    def __init__(self, max_bytes: int, *, has_way_back: bool = False) -> None:
        self.has_way_back = has_way_back
        self._max_bytes = max_bytes
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._filled = asyncio.Event()
        self._frames = bytearray()
        self._ended = False

    def write(self, event: Event) -> None:
        # Text is most of a stream, and a view takes a time from it only if it starts the run.
        frame = sse_event(event, timed=event.name != "text" or event.id == 1)
        is_ending = event.name in ENDINGS or (isinstance(event.data, Note) and event.data.error is not None)
        with self._lock:
            if len(self._frames) > self._max_bytes and not is_ending:
                raise BufferError(f"the reader is over {self._max_bytes:,} bytes behind (max_backlog_bytes)")
            if not self._frames:
                self._loop.call_soon_threadsafe(self._filled.set)
            self._frames += frame
            self._ended = is_ending

    async def take(self) -> bytes:
        """All that has gathered since the last call. Empty once the run's ending has been taken."""
        if not self._ended:
            await self._filled.wait()
        with self._lock:
            self._filled.clear()
            chunk = bytes(self._frames)
            self._frames.clear()
        return chunk
