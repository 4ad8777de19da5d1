"""Hand a run's events to its sink: numbered, with stage updates throttled, and with no loss unnoticed."""

import os
import secrets
import threading
import time
from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from progress_adapters.emitter.errors import DeliveryError, TooLargeError, ending_for
from progress_adapters.emitter.sink import Sink
from progress_core import Event, Limits
from progress_core.events import EVENT_NAMES, Data, Error, Note, Progress, Result, Stop, Text, Usage
from progress_core.json_values import dump, shorten

UPDATE_SECONDS = 0.1
_LONGEST_MESSAGE = 100_000  # an ending is never refused, so it is cut
_ENVELOPE_BYTES = 100  # at most: an event's name, id and time, and the syntax around them

Ending = Result | Error | Stop | Note

_USE_A_PART = "Open another there, with the same destination and run_id, and a name of its own in part=."


class Sender:
    """Callers hold `lock`, which also guards the rest of the emitter, except around `close`."""

    def __init__(
        self, sink: Sink, *, run_id: str | None, is_part: bool, timings: bool, limits: Limits
    ) -> None:
        self.lock = threading.RLock()
        self.limits = limits
        self.is_part = is_part
        self.ended = False
        self.result: Result | None = None  # once given: it is sent when no stage is open
        self.cancel_message: str | None = None  # once set, the work's next call raises CancelledError
        self.stop_requested = False  # set without the lock
        self._sink = sink
        self._run_id = run_id
        self._timings = timings
        self._pid = os.getpid()
        # Random, or a worker that starts again would have its events dropped as duplicates.
        self._id_prefix = f"{secrets.token_hex(6)}-" if is_part else None
        self._count = 0
        self._bytes = 0
        self._envelope_bytes = _ENVELOPE_BYTES + len(dump(run_id).encode())
        self._closed = False
        self._failure: Exception | None = None
        self._held: dict[str, Progress] = {}
        self._updated_at: dict[str, float] = {}
        self._timer: threading.Timer | None = None

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"An emitter cannot be sent to another process. {_USE_A_PART}")

    @property
    def forked(self) -> bool:
        """Whether this is a child process's copy. It must not touch the sink, nor a lock that may be held."""
        return os.getpid() != self._pid

    @property
    def stopping(self) -> bool:
        """Whether a viewer asked to stop the run before it had an ending."""
        return self.stop_requested and not (self.ended or self.result)

    @contextmanager
    def while_open(self) -> Iterator[None]:
        """Take the lock. Work that outlives its run is stopped here, which is how a thread is cancelled."""
        if self.forked:
            raise RuntimeError(f"An emitter cannot be used in a forked process. {_USE_A_PART}")
        with self.lock:
            if self.cancel_message or self.stopping:
                raise CancelledError(self.cancel_message or "The run was stopped.")
            self.raise_failure()
            if self.ended:
                raise RuntimeError("The run has ended, so nothing more can be sent.")
            yield

    def note_failure(self, error: Exception) -> None:
        """For a sink's thread, which must not wait for the lock."""
        self._failure = self._failure or error

    def raise_failure(self) -> None:
        if self._failure:
            raise DeliveryError(f"Events could not be delivered: {self._failure}") from self._failure

    def admit(self, data: Progress | Text | Usage | Result | Note) -> None:
        """Count an event's bytes, or raise `TooLargeError` if a reader would fail the run at it."""
        value = data.delta if isinstance(data, Text) else Event("", data).envelope()
        size = len(dump(value).encode()) + self._envelope_bytes
        self.require("frame_bytes", size)
        self.require("run_bytes", self._bytes + size)
        self.require("events", self._count + 1)
        self._bytes += size

    def require(self, limit: str, amount: int) -> None:
        if amount > (most := getattr(self.limits, limit)):
            message = f"The agent's output is too large: it would pass the limit {limit}={most:,}."
            raise TooLargeError(message, code="limit_exceeded")

    def send(self, data: Progress | Text | Usage | Note) -> None:
        self.admit(data)
        self.send_quietly(data)
        self.raise_failure()

    def send_throttled(self, progress: Progress) -> None:
        """Send now, or else soon, merged with whatever follows for the same stage."""
        key = progress.stage
        since_the_last = time.monotonic() - self._updated_at.get(key, float("-inf"))
        if since_the_last >= UPDATE_SECONDS and key not in self._held:
            self._updated_at[key] = time.monotonic()
            self.send(progress)
            return
        self._held[key] = self._with_held(progress)
        if self._timer is None:
            self._timer = threading.Timer(UPDATE_SECONDS, self._send_held)
            self._timer.daemon = True
            self._timer.start()

    def end_stage(self, progress: Progress) -> None:
        """Send a stage's last event, with its held update. A failure is left for `raise_failure`."""
        self._updated_at.pop(progress.stage, None)
        self.send_quietly(self._with_held(progress))

    def end(self, ending: Ending) -> None:
        """Send the ending. A failure is left for `raise_failure`, and the reader is told if it can be."""
        self.ended = True
        if isinstance(ending, Stop) and ending.reason == "cancelled":
            self.cancel_message = "The run was cancelled."
        if not self.is_part:
            if isinstance(ending, Error | Stop) and ending.message:
                ending = ending.model_copy(update={"message": shorten(ending.message, _LONGEST_MESSAGE)})
            self.send_quietly(ending)
            if self._failure:
                with suppress(Exception):
                    self._write(ending_for(DeliveryError()))

    def close(self) -> None:
        with self.lock:
            timer, was_closed, self._closed = self._timer, self._closed, True
        if was_closed:
            return
        if timer:
            timer.cancel()
            timer.join()
        try:
            self._sink.close()
        except Exception as error:
            self._failure = self._failure or error
        self.raise_failure()

    def _with_held(self, progress: Progress) -> Progress:
        held = self._held.pop(progress.stage, None)
        return held.model_copy(update=progress.model_dump(exclude_none=True)) if held else progress

    def _send_held(self) -> None:
        with self.lock:
            held, self._held, self._timer = self._held, {}, None
            for key, progress in held.items():
                self._updated_at[key] = time.monotonic()
                self.send_quietly(progress)

    def send_quietly(self, data: Data) -> None:
        """Send what must not be refused. A failure is left for `raise_failure`."""
        if self._failure is None:
            try:
                self._write(data)
            except Exception as error:
                self._failure = error

    def _write(self, data: Data) -> None:
        self._count += 1
        event_id = f"{self._id_prefix}{self._count}" if self._id_prefix else self._count
        at = round(time.time(), 3) if self._timings else None
        self._sink.write(Event(EVENT_NAMES.get(type(data), ""), data, event_id, self._run_id, at))
