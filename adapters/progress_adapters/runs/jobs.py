"""The work that this process does for a `Runs`: when it begins, and how it ends if the process shuts down."""

import asyncio
import atexit
import os
import threading
import time
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from contextvars import copy_context
from typing import Any

from progress_adapters.emitter.emitter import Emitter, run_of
from progress_adapters.emitter.errors import PublicError, RunRefusedError, logger
from progress_adapters.emitter.run import OutgoingRun
from progress_adapters.emitter.store_sink import StoreSink
from progress_adapters.emitter.work import Work
from progress_core import Event
from progress_core.events import Stop

_SHUT_DOWN = "The worker was shut down before the run had finished."
_STOPPED = "The run was stopped before it began."
_WIND_DOWN_SECONDS = 5  # for cancelled work to clean up, and for its ending to reach the store

_busy: set["Jobs"] = set()  # those with unfinished work. This also keeps its tasks from being collected.


class Job:
    """One run's work, until its ending is in the store. It is a task of `loop`, or else has a thread.

    A shutdown spares it for its first `grace` seconds.
    """

    def __init__(
        self,
        run_id: str,
        work: Work,
        sink: StoreSink,
        loop: asyncio.AbstractEventLoop | None,
        grace: float = 0,
    ) -> None:
        self.run_id = run_id
        self.spared_until = time.monotonic() + grace if grace else 0
        self.sink = sink
        self.finished: futures.Future[None] = futures.Future()
        self._work = work
        self._loop = loop
        self._context = copy_context()
        self._lock = threading.Lock()
        self._has_had_its_turn = False  # it was started, or was dropped from the queue
        self._run: OutgoingRun | None = None

    def start(self) -> None:
        """Call this from any thread."""
        if not self._take_turn():
            return
        emit = self._work.emitter_for(self.sink, self.run_id)
        self._run = run_of(emit)
        try:
            if self._loop:
                self._task = self._context.run(
                    asyncio.run_coroutine_threadsafe, self._work.run_async(emit), self._loop
                )
                self._task.add_done_callback(lambda _: self._finish())
            else:
                name = f"run {self.run_id}"
                threading.Thread(
                    target=self._context.run, args=[self._do, emit], name=name, daemon=True
                ).start()
        except RuntimeError:  # the loop has closed, or no thread can be had
            self._finish()
            raise

    def cancel(self) -> bool:
        """False if the run had its ending already."""
        return self._drop(_SHUT_DOWN) or self._cancel_the_work()

    def wind_down(self, seconds: float) -> None:
        """Wait for cancelled work to clean up. Of a sync function, wait only for the ending."""
        deadline = time.monotonic() + seconds
        if self._loop or self._work.is_async:
            futures.wait([self.finished], seconds)
        self.sink.flush(max(0, deadline - time.monotonic()))

    def _take_turn(self) -> bool:
        with self._lock:
            is_first, self._has_had_its_turn = not self._has_had_its_turn, True
        return is_first

    def _do(self, emit: Emitter) -> None:
        try:
            with suppress(asyncio.CancelledError):  # the work's own, and its run says so
                self._work.run(emit)
        finally:
            self._finish()

    def _cancel_the_work(self) -> bool:
        return bool(self._run and self.sink.confirmed_id and self._run.cancel(_SHUT_DOWN))

    def _finish(self) -> None:
        raised = self._work.raised
        try:
            if self._run and self._cancel_the_work():  # it never began
                self._run.close(asyncio.CancelledError())
            is_anothers = (
                isinstance(raised and raised.__cause__, RunRefusedError) and not self.sink.confirmed_id
            )
            if raised and not (is_anothers or isinstance(raised, PublicError)):
                logger.error("The work of the run %r raised.", self.run_id, exc_info=raised)
        finally:
            self.finished.set_result(None)

    def _drop(self, message: str | None) -> bool:
        """End a run that is still queued."""
        if not self._take_turn():
            return False
        if message:
            with suppress(Exception):  # the sink has failed, and readers will find the run silent
                self.sink.write(Event("stop", Stop(reason="cancelled", message=message), at=time.time()))
        self.sink.close_soon()
        self.finished.set_result(None)
        return True

    # While it is queued, a job is its sink's listener.

    def stop_requested(self) -> None:
        self._drop(_STOPPED)

    def answered(self, stage_key: str, value: Any) -> None:
        """Never called: work that has not begun has asked nothing."""

    def delivery_failed(self, error: Exception) -> None:
        if self._drop(None):
            logger.error("The queued run %r was given up: %s", self.run_id, error)


class Jobs:
    """Runs up to `most` jobs at once, and the rest in their turn. `has_room` is told of a free place."""

    def __init__(self, most: int | None, has_room: Callable[[], object]) -> None:
        self._most = most
        self._has_room = has_room
        self._forget()

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._running: set[Job] = set()
        self._queued: dict[Job, None] = {}

    def __contains__(self, run_id: str) -> bool:
        return any(job.run_id == run_id for job in self._unfinished())

    def take_place(self, job: Job) -> bool:
        """If it is true, `start` or `release` must follow."""
        with self._lock:
            if has_place := self._most is None or len(self._running) + len(self._queued) < self._most:
                self._running.add(job)
                _busy.add(self)
        return has_place

    def start(self, job: Job) -> None:
        job.finished.add_done_callback(lambda _: self.release(job))
        job.start()

    def enqueue(self, job: Job) -> None:
        with self._lock:
            self._queued[job] = None
            _busy.add(self)
        job.finished.add_done_callback(lambda _: self.release(job))
        job.sink.listen(job)
        self._start_queued()

    def release(self, job: Job) -> None:
        with self._lock:
            self._running.discard(job)
            self._queued.pop(job, None)
            if not (self._running or self._queued):
                _busy.discard(self)
        self._start_queued()
        if self._most is not None and job.sink.confirmed_id:
            self._has_room()

    def _start_queued(self) -> None:
        while True:
            with self._lock:
                if not self._queued or (self._most is not None and len(self._running) >= self._most):
                    return
                self._running.add(job := next(iter(self._queued)))
                del self._queued[job]
            with suppress(RuntimeError):  # its run says so
                job.start()

    def wait(self, seconds: float | None) -> None:
        futures.wait([job.finished for job in self._unfinished()], seconds)

    def cancel(self) -> None:
        """End every unfinished run as `cancelled`, and wait a little for the store to have that."""
        jobs = sorted(self._unfinished(), key=lambda job: job.spared_until)
        for job in jobs:
            futures.wait([job.finished], max(0, job.spared_until - time.monotonic()))
            if job.cancel():
                logger.warning("The run %r was cancelled, because its process is shutting down.", job.run_id)
        deadline = time.monotonic() + _WIND_DOWN_SECONDS
        for job in jobs:
            job.wind_down(max(0, deadline - time.monotonic()))

    def _unfinished(self) -> list[Job]:
        """The queued first, so that cancelling the others starts none of them."""
        with self._lock:
            return [*self._queued, *self._running]


@atexit.register
def _cancel_all() -> None:
    for jobs in _busy.copy():
        jobs.cancel()


def _forget_the_parents_jobs() -> None:
    while _busy:
        _busy.pop()._forget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_jobs)
