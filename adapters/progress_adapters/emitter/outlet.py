"""The one way out of an emitter: events are numbered, updates are throttled, and no loss goes unnoticed."""

import secrets
import threading
import time
from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from progress_adapters.emitter.errors import DeliveryError, ending_for
from progress_adapters.emitter.sink import Sink
from progress_core import Event
from progress_core.events import EVENT_NAMES, Data, Error, Progress, Result, Stop

UPDATE_SECONDS = 0.1

Ending = Result | Error | Stop


class Outlet:
    """Callers hold `lock`, which also guards the rest of the emitter, except around `close`."""

    def __init__(self, sink: Sink, *, run_id: str | None, joining: bool, timings: bool) -> None:
        self.lock = threading.RLock()
        self.ended = False
        self.joining = joining
        self._sink = sink
        self._run_id = run_id
        self._timings = timings
        # Random, or a worker that starts again would have its events dropped as duplicates.
        self._id_prefix = f"{secrets.token_hex(6)}-" if joining else None
        self._count = 0
        self._cancelled = False
        self._closed = False
        self._failure: Exception | None = None
        self._held: dict[str, Progress] = {}
        self._updated_at: dict[str, float] = {}
        self._timer: threading.Timer | None = None

    @contextmanager
    def while_open(self) -> Iterator[None]:
        """Take the lock. Work that outlives its run is stopped here, which is how a thread is cancelled."""
        with self.lock:
            if self._cancelled:
                raise CancelledError("The run was cancelled.")
            self.raise_failure()
            if self.ended:
                raise RuntimeError("The run has ended, so nothing more can be sent.")
            yield

    def raise_failure(self) -> None:
        if self._failure:
            raise DeliveryError(f"Events could not be delivered: {self._failure}") from self._failure

    def send(self, data: Data) -> None:
        self._try(data)
        self.raise_failure()

    def update(self, progress: Progress) -> None:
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

    def settle(self, progress: Progress) -> None:
        """A stage's last event, which carries its held update. A failure is left for `raise_failure`."""
        self._updated_at.pop(progress.stage, None)
        self._try(self._with_held(progress))

    def end(self, ending: Ending) -> None:
        """A failure is left for `raise_failure`. The reader is told of it, if it can still be reached."""
        self.ended = True
        self._cancelled = isinstance(ending, Stop) and ending.reason == "cancelled"
        if not self.joining:
            self._try(ending)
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
                self._try(progress)

    def _try(self, data: Data) -> None:
        if self._failure is None:
            try:
                self._write(data)
            except Exception as error:
                self._failure = error

    def _write(self, data: Data) -> None:
        self._count += 1
        event_id = f"{self._id_prefix}{self._count}" if self._id_prefix else self._count
        at = round(time.time(), 3) if self._timings else None
        self._sink.write(Event(EVENT_NAMES[type(data)], data, event_id, self._run_id, at))
