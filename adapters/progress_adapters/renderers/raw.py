"""A source's own bytes: the `raw` format for the next tool in a pipe, and the files of `--record`."""

import os
import re
from collections.abc import Sequence
from typing import BinaryIO, TextIO

from progress_adapters.renderers.base import StreamRenderer
from progress_adapters.renderers.outlet import Outlet
from progress_adapters.sources.base import Source
from progress_adapters.watching.feed import Feed
from progress_adapters.watching.session import Renderer
from progress_core.wire.markers import RECONNECTED

_FRAME_ENDS = b"\n\n", b"\r\r", b"\n\r\n"


class Raw(StreamRenderer):
    needs_ended_runs = False

    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._tail = b"\n\n"

    def received(self, source: Source, chunk: bytes) -> None:
        # After a torn frame the marker has to stay, or that frame would run into the next one.
        if chunk == RECONNECTED and self._tail.endswith(_FRAME_ENDS):
            return
        self._tail = (self._tail + chunk[-3:])[-3:]
        self._out.buffer.write(chunk)
        self._out.buffer.flush()

    def source_ended(self, feed: Feed) -> None:
        """A recording leaves out what a stopped command still wrote: it would replay as another verdict."""
        self.received(feed.source, feed.source.final_output)


class Recording(Renderer):
    """Writes the first reading of each source, and how it ended, to a new file, a pipe or a device.

    The first is opened now, and so may raise `OSError`. The others wait for their sources' turn.
    """

    needs_ended_runs = False

    def __init__(self, paths: dict[Source, str]) -> None:
        self._paths = paths
        self._files: dict[Source, BinaryIO | Outlet] = {}
        self._outlet: Outlet | None = None
        source, path = next(iter(paths.items()))
        if os.path.exists(path) and not os.path.isfile(path):
            self._files[source] = self._outlet = Outlet(open(path, "wb", buffering=0))  # noqa: SIM115
        self.sends_later = self._outlet is not None
        self.received(source, b"")

    @property
    def is_behind(self) -> bool:
        return self._outlet is not None and self._outlet.is_full

    def received(self, source: Source, chunk: bytes) -> None:
        if source in self._paths:
            if source not in self._files:
                self._files[source] = open(self._paths[source], "xb", opener=open_private)  # noqa: SIM115
            self._files[source].write(chunk)
            self._files[source].flush()

    def source_ended(self, feed: Feed) -> None:
        self.received(feed.source, feed.ending_marker)
        if self._paths.pop(feed.source, None) and not self._outlet:
            self._files.pop(feed.source).close()

    def drain(self) -> None:
        if self._outlet:
            self._outlet.drain()


def paths_in(folder: str, sources: Sequence[Source]) -> dict[Source, str]:
    """Where to record each source. Raises `OSError` if one of the files exists."""
    os.makedirs(folder, mode=0o700, exist_ok=True)
    paths, taken = {}, set[str]()
    for number, source in enumerate(sources, 1):
        name = re.sub(r"[^\w.+-]+", "-", source.name)[-60:].strip("-.") or "run"
        while name.casefold() in taken:
            name += f"-{number}"
        taken.add(name.casefold())
        paths[source] = os.path.join(folder, f"{name}.jsonl")
        if os.path.lexists(paths[source]):
            raise FileExistsError(0, "", paths[source])
    return paths


def open_private(path: str, flags: int) -> int:
    """An opener for a file that only its owner can read, since a stream may hold anything."""
    return os.open(path, flags, 0o600)
