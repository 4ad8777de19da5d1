"""Frames on their way from any thread to a reader in an event loop."""

import asyncio
import threading

from progress_adapters.emitter.sink import Sink
from progress_adapters.sse import sse_frame
from progress_core import Event
from progress_core.events import ENDINGS

DEFAULT_BYTES = 16 * 2**20


class Backlog(Sink):
    """Writing cannot wait for room, since the writer may be the very loop that makes it."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._filled = asyncio.Event()
        self._frames = bytearray()
        self._ended = False

    def write(self, event: Event) -> None:
        frame = sse_frame(event.name, event.envelope()["data"], event.id)
        with self._lock:
            if len(self._frames) > self._max_bytes and event.name not in ENDINGS:
                raise BufferError(f"the reader is over {self._max_bytes:,} bytes behind (max_backlog_bytes)")
            if not self._frames:
                self._loop.call_soon_threadsafe(self._filled.set)
            self._frames += frame
            self._ended = event.name in ENDINGS

    async def take(self) -> bytes:
        """All that has gathered since the last call. Empty once the run's ending has been taken."""
        if not self._ended:
            await self._filled.wait()
        with self._lock:
            self._filled.clear()
            chunk = bytes(self._frames)
            self._frames.clear()
        return chunk
