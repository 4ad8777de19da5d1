"""The `raw` format: the source's own bytes, for the next tool in a pipe."""

from typing import TextIO

from progress_adapters.renderers.base import StreamRenderer
from progress_core.wire.markers import RECONNECTED

_FRAME_ENDS = b"\n\n", b"\r\r", b"\n\r\n"


class Raw(StreamRenderer):
    needs_ended_runs = False

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._tail = b"\n\n"

    def received(self, chunk: bytes) -> None:
        # After a torn frame the marker has to stay, or that frame would run into the next one.
        if chunk == RECONNECTED and self._tail.endswith(_FRAME_ENDS):
            return
        self._tail = (self._tail + chunk[-3:])[-3:]
        self._out.buffer.write(chunk)
        self._out.buffer.flush()
