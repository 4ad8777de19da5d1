"""The places that an emitter can write to. A new one is a `Sink` and a case in `sink_for`."""

import json
import os
import stat
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import IO, Any
from weakref import WeakValueDictionary

from progress_adapters.credentials import is_url
from progress_adapters.emitter.sink import Sink
from progress_adapters.stores import is_store_url
from progress_core import Event, Tracker
from progress_core.json_values import dump

Destination = str | os.PathLike[str] | IO[str] | IO[bytes] | Tracker

_PIPE_LOCKS: WeakValueDictionary[tuple[int, int, int], "_PipeLock"] = WeakValueDictionary()


def sink_for(
    to: Destination | Sink,
    *,
    run_id: str | None,
    is_part: bool,
    title: str | None,
    labels: Mapping[str, str] | None,
) -> Sink:
    """The sink for a destination. A part adds to another emitter's run, so what is there must stay."""
    match to:
        case Sink():
            return to
        case Tracker():
            return _ToTracker(to)
        case "-":
            return _Lines(sys.stdout)
        case str() if is_store_url(to):
            from progress_adapters.emitter.store_sink import store_sink

            return store_sink(to, run_id, is_part=is_part, title=title, labels=labels)
        case str() if is_url(to):
            raise ValueError(f"Cannot emit to a {to.partition(':')[0]}:// URL.")
        case str() | os.PathLike():
            return _File(to, is_part=is_part)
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
        self._pipe_lock = _PipeLock.of(file)

    def write(self, event: Event) -> None:
        line: str | bytes
        if not hasattr(self._file, "encoding"):
            line = f"{dump(event.envelope())}\n".encode()
        elif (self._file.encoding or "utf-8").lower() == "utf-8":
            line = f"{dump(event.envelope())}\n"
        else:  # ASCII is UTF-8 in a legacy encoding too
            line = f"{json.dumps(event.envelope())}\n"
        with self._pipe_lock.held(self._file) if self._pipe_lock else nullcontext():
            self._file.write(line)
            self._file.flush()


class _File(_Lines):
    def __init__(self, path: str | os.PathLike[str], *, is_part: bool) -> None:
        # Always appending, so that the emitters of one run do not write over each other.
        extra = 0 if is_part else os.O_TRUNC
        super().__init__(open(path, "ab", opener=lambda name, flags: os.open(name, flags | extra, 0o666)))  # noqa: SIM115

    def close(self) -> None:
        self._file.close()


class _PipeLock:
    """Makes the writers of one pipe or socket take turns, since a long write to it is not atomic."""

    def __init__(self) -> None:
        self._threads = threading.RLock()

    @classmethod
    def of(cls, file: IO[Any]) -> "_PipeLock | None":
        try:
            status = os.fstat(file.fileno())
        except (AttributeError, OSError, TypeError, ValueError):
            return None
        if stat.S_ISREG(status.st_mode):
            return None
        # With the pid, because a lock that was held at a fork stays held in the child.
        return _PIPE_LOCKS.setdefault((os.getpid(), status.st_dev, status.st_ino), cls())

    @contextmanager
    def held(self, file: IO[Any]) -> Iterator[None]:
        with self._threads, ExitStack() as stack:
            with suppress(ImportError, OSError):  # not every system can lock a pipe
                import fcntl

                fcntl.lockf(file, fcntl.LOCK_EX)  # flock would count all who inherited the pipe as one holder
                stack.callback(fcntl.lockf, file, fcntl.LOCK_UN)
            yield
