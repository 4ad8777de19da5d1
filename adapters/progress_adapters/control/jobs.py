"""The work that this process is doing for `Runs`, and how it is ended when the process shuts down."""

import asyncio
import atexit
import threading
from concurrent import futures
from contextvars import copy_context

from progress_adapters.emitter.emitter import Emitter, run_of
from progress_adapters.emitter.errors import PublicError, logger
from progress_adapters.emitter.work import Work

_SHUT_DOWN = "The worker was shut down before the run had finished."
_WIND_DOWN_SECONDS = 5  # for cancelled work to clean up, and for its ending to reach the store

_jobs: set["Job"] = set()  # also keeps their tasks from being collected


class Job:
    """One run's work, from its start until its ending is in the store. `owner` is who may cancel it."""

    def __init__(self, owner: object, run_id: str, work: Work, emit: Emitter) -> None:
        self.owner = owner
        self.run_id = run_id
        self.run = run_of(emit)
        self.finished: futures.Future[None] = futures.Future()
        self._work = work
        self._emit = emit

    def start(self, loop: asyncio.AbstractEventLoop | None) -> None:
        """Start a task on `loop`, or else a thread. Call this from any thread."""
        _jobs.add(self)
        try:
            if loop:
                self._task = asyncio.run_coroutine_threadsafe(self._work.run_async(self._emit), loop)
                self._task.add_done_callback(lambda _: self._finish())
            else:
                name = f"run {self.run_id}"
                threading.Thread(target=copy_context().run, args=[self._run], name=name, daemon=True).start()
        except RuntimeError:  # the loop has closed, or no thread can be had
            self._finish()
            raise

    def _run(self) -> None:
        try:
            self._work.run(self._emit)
        except asyncio.CancelledError:  # the work's own, and its run says so
            pass
        finally:
            self._finish()

    def _finish(self) -> None:
        try:
            if not self.run.sender.ended:  # the work never began
                self.run.cancel(_SHUT_DOWN)
                self.run.close(asyncio.CancelledError())
            if self._work.raised and not isinstance(self._work.raised, PublicError):
                logger.error("The work of the run %r raised.", self.run_id, exc_info=self._work.raised)
        finally:
            _jobs.discard(self)
            self.finished.set_result(None)


def shut_down(owner: object | None = None, grace: float | None = 0) -> None:
    """Give an owner's jobs, or all, `grace` seconds to finish, and then cancel them. Blocks."""
    futures.wait([job.finished for job in _jobs_of(owner)], grace)
    jobs = _jobs_of(owner)
    for job in jobs:
        if job.run.cancel(_SHUT_DOWN):
            logger.warning("The run %r was cancelled, because its process is shutting down.", job.run_id)
    futures.wait([job.finished for job in jobs], _WIND_DOWN_SECONDS)


def _jobs_of(owner: object | None) -> list[Job]:
    """Without those that a forked process has inherited, which are still its parent's."""
    return [job for job in _jobs.copy() if owner in (None, job.owner) and not job.run.sender.forked]


atexit.register(shut_down)
