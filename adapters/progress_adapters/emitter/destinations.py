"""The places that an emitter can write to. A new one is a `Sink` and a case in `sink_for`."""

import json
import os
import sys
import threading
from typing import IO, Any

from progress_adapters.credentials import is_url
from progress_adapters.emitter.sink import Sink
from progress_adapters.stores import is_store_url
from progress_core import Event, Tracker
from progress_core.json_values import dump

Destination = str | os.PathLike[str] | IO[str] | IO[bytes] | Tracker


def sink_for(to: Destination | Sink, *, run_id: str | None, joining: bool) -> Sink:
    """`joining` says that the run is another emitter's, so what is there already must stay."""
    match to:
        case Sink():
            return to
        case Tracker():
            return _ToTracker(to)
        case "-":
            return _Lines(sys.stdout)
        case str() if is_store_url(to):
            from progress_adapters.emitter.store_sink import store_sink

            return store_sink(to, run_id, joining=joining)
        case str() if is_url(to):
            raise ValueError(f"Cannot emit to a {to.partition(':')[0]}:// URL.")
        case str() | os.PathLike():
            return _File(to, joining=joining)
        case _ if hasattr(to, "write"):
            return _Lines(to)
    raise TypeError(f'Cannot emit to a {type(to).__name__}. Give a path, "-", an open file or a Tracker.')


class _ToTracker(Sink):
    _lock = threading.RLock()  # several emitters may share one tracker

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker

    def write(self, event: Event) -> None:
        with self._lock:
            self._tracker.push(event)


class _Lines(Sink):
    """JSON Lines, each flushed, so that a reader of a pipe sees it at once."""

    def __init__(self, file: IO[Any]) -> None:
        self._file = file

    def write(self, event: Event) -> None:
        if not hasattr(self._file, "encoding"):
            self._file.write(f"{dump(event.envelope())}\n".encode())
        elif (self._file.encoding or "utf-8").lower() == "utf-8":
            self._file.write(f"{dump(event.envelope())}\n")
        else:  # ASCII is UTF-8 in a legacy encoding too
            self._file.write(f"{json.dumps(event.envelope())}\n")
        self._file.flush()


class _File(_Lines):
    def __init__(self, path: str | os.PathLike[str], *, joining: bool) -> None:
        # Always appending, so that the emitters of one run do not write over each other.
        extra = 0 if joining else os.O_TRUNC
        super().__init__(open(path, "ab", opener=lambda name, flags: os.open(name, flags | extra, 0o666)))  # noqa: SIM115

    def close(self) -> None:
        self._file.close()
