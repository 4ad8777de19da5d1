"""`Runs`: the runs of one store."""

import asyncio
import builtins
import secrets
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple, get_args
from urllib.parse import quote

from progress_adapters.emitter.emitter import Emitter
from progress_adapters.emitter.errors import RunRefusedError, StoppedError
from progress_adapters.emitter.run import running_loop
from progress_adapters.emitter.store_sink import StoreSink
from progress_adapters.emitter.work import Work
from progress_adapters.extras import needing
from progress_adapters.runs.jobs import Job, Jobs
from progress_adapters.runs.resuming import OnAnswer, Resumer
from progress_adapters.sources.threads import in_thread
from progress_adapters.stores import control
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.reader import stored_so_far
from progress_adapters.stores.summary import RunSummary, Selection, checked_id, checked_labels
from progress_core import Event, Question, RunStatus, RunView, Tracker

if TYPE_CHECKING:
    from starlette.responses import Response
    from starlette.types import ASGIApp, Receive, Scope, Send

    from progress_adapters.runs.response import Viewers
    from progress_adapters.web.access import Authorize, LabelsOf

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")
Labels = Mapping[str, str]

_ANSWER_GRACE_SECONDS = 5  # or a program that answers and then exits would use up the answer for nothing


class Runs:
    """Starts work in this process, and lists, reads, stops and answers any run in the store at `url`.

    At most `max_running` of its runs go on at once, and the rest are `idle` until their turn. The answer to
    a paused run starts a new one, which calls `on_answer(emit, answer, state)`, sync or async.

    A method that waits for the store has a twin for async code, whose name ends in `_async`. They raise
    `ConnectionError` if the store cannot be used, and `KeyError` for a run that it does not have. Threads
    may share a `Runs`, and making one waits for nothing.
    """

    def __init__(
        self, url: str, *, max_running: int | None = None, on_answer: OnAnswer | None = None
    ) -> None:
        self._store = open_store(url)
        address = self._store.address
        if address.run is not None:
            raise ValueError("Runs takes the URL of a whole store, without run=.")
        if max_running is not None and not (isinstance(max_running, int) and max_running > 0):
            raise ValueError("max_running must be a whole number above 0, or None.")
        if address.kind == "sqlite":  # the working directory may change
            url = f"sqlite:///{quote(address.location)}?{url.partition('?')[2]}"
        self._url = url
        self._loop: asyncio.AbstractEventLoop | None = None  # the program's, for an async `on_answer`
        self._is_shutting_down = False
        self._resumer = Resumer(self._store, self._resume)
        self._jobs = Jobs(max_running, self._resumer.wake)
        self.on_answer = on_answer

    @property
    def on_answer(self) -> OnAnswer | None:
        """May be set later, once what it needs is ready. An async one runs on the event loop that sets it."""
        return self._resumer.on_answer

    @on_answer.setter
    def on_answer(self, on_answer: OnAnswer | None) -> None:
        if on_answer is not None:
            Work(on_answer, (), None)  # refuses what cannot be work
        self._resumer.on_answer = on_answer
        self._note_use()

    def _note_use(self) -> None:
        self._loop = running_loop() or self._loop
        if not self._is_shutting_down:
            self._resumer.begin()

    async def _in_thread(self, method: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
        self._loop = asyncio.get_running_loop()
        return await in_thread(partial(method, *arguments, **options))

    def start(
        self,
        work: Callable[[Emitter, *Arguments], Any],
        /,
        *arguments: *Arguments,
        run_id: str | None = None,
        result_type: Any = None,
        title: str | None = None,
        labels: Labels | None = None,
    ) -> str:
        """Call `work(emit, *arguments)` in the background, and return its run's id once the store has that.

        What `work` returns is the result. An `async def` runs on the caller's event loop if there is one,
        and any other work in a thread. If `run_id` has been started before, `work` is not called.
        """
        task = Work(work, arguments, result_type)
        return self._start(task, running_loop() if task.is_async else None, run_id, title, labels)

    async def start_async(
        self,
        work: Callable[[Emitter, *Arguments], Any],
        /,
        *arguments: *Arguments,
        run_id: str | None = None,
        result_type: Any = None,
        title: str | None = None,
        labels: Labels | None = None,
    ) -> str:
        """`start`, for async code. The run is a task of the caller's event loop."""
        task, loop = Work(work, arguments, result_type), asyncio.get_running_loop()
        return await self._in_thread(self._start, task, loop, run_id, title, labels)

    def _start(
        self,
        work: Work,
        loop: asyncio.AbstractEventLoop | None,
        run_id: str | None,
        title: str | None,
        labels: Labels | None,
    ) -> str:
        """Takes the id and starts the work in one call, so that no cancellation can come between them."""
        self._note_use()
        is_named, run_id = run_id is not None, _checked_id(run_id)
        sink = StoreSink(self._store.address, run_id, title=title, labels=labels)
        job, patience = Job(run_id, work, sink, loop), control.patience(self._store)
        with suppress(RunRefusedError, StoppedError):
            if not self._jobs.take_place(job):
                sink.claim("idle", patience, may_be_repeated=is_named)
                self._jobs.enqueue(job)
                return run_id
            try:
                sink.claim("running", patience, may_be_repeated=is_named)
            except BaseException:
                self._jobs.release(job)
                raise
            self._jobs.start(job)
        return run_id

    def _resume(self, run_id: str, work: Work) -> bool:
        """The job claims its run just before the work, so that a kill can hardly come between."""
        if run_id in self._jobs:
            return True
        loop = self._loop if work.is_async and self._loop and self._loop.is_running() else None
        job = Job(run_id, work, StoreSink(self._store.address, run_id), loop, _ANSWER_GRACE_SECONDS)
        if has_place := self._jobs.take_place(job):
            self._jobs.start(job)
        return has_place

    def queue(
        self, run_id: str | None = None, *, title: str | None = None, labels: Labels | None = None
    ) -> str:
        """Add a run that is `idle` until a worker opens an `Emitter` with its id, and return that id.

        If the store has `run_id` already, it is left as it is.
        """
        run_id = _checked_id(run_id)
        control.with_short_retries(self._store, partial(self._store.queue, run_id, title, labels))
        return run_id

    async def queue_async(
        self, run_id: str | None = None, *, title: str | None = None, labels: Labels | None = None
    ) -> str:
        """`queue`, for async code."""
        return await self._in_thread(self.queue, run_id, title=title, labels=labels)

    def view(self, run_id: str) -> RunView:
        """The run as it stands. Its result is plain JSON data."""
        tracker: Tracker[Any] = Tracker(run_id=run_id)
        for piece in stored_so_far(self._store, run_id):
            if isinstance(piece, Event):
                tracker.push(piece)
            else:
                tracker.feed(piece)
        return tracker.view

    async def view_async(self, run_id: str) -> RunView:
        """`view`, for async code."""
        return await self._in_thread(self.view, run_id)

    def summary(self, run_id: str) -> RunSummary:
        """The run as `list` gives it, with its title and labels."""
        return control.state_of(self._store, run_id).listed

    async def summary_async(self, run_id: str) -> RunSummary:
        """`summary`, for async code."""
        return await self._in_thread(self.summary, run_id)

    def list(
        self,
        status: RunStatus | None = None,
        limit: int = 50,
        *,
        labels: Labels | None = None,
        waiting: bool | None = None,
        search: str | None = None,
        before: str | None = None,
    ) -> builtins.list[RunSummary]:
        """The newest runs that meet every condition given. For the next page, `before` is the last one's id.

        A run is `waiting` while a question is open. `search` looks in the id, the title and the error.
        """
        if status not in (None, *get_args(RunStatus)):
            raise ValueError(f"status must be None, or one of: {', '.join(get_args(RunStatus))}.")
        if not (isinstance(limit, int) and limit >= 0):
            raise ValueError("limit must be a whole number, 0 or more.")
        if not all(isinstance(text, str | None) for text in (search, before)):
            raise ValueError("search and before must be strings.")
        selection = Selection(
            labels=checked_labels(labels), status=status, waiting=waiting, search=search or ""
        )
        page = partial(self._store.summaries, selection, limit, before)
        return control.with_short_retries(self._store, page) if limit else []

    async def list_async(
        self,
        status: RunStatus | None = None,
        limit: int = 50,
        *,
        labels: Labels | None = None,
        waiting: bool | None = None,
        search: str | None = None,
        before: str | None = None,
    ) -> builtins.list[RunSummary]:
        """`list`, for async code."""
        return await self._in_thread(
            self.list, status, limit, labels=labels, waiting=waiting, search=search, before=before
        )

    def questions(self, run_id: str) -> dict[str, Question]:
        """The questions that would take an answer now, by stage key. That of a paused run is here too."""
        return control.questions_of(control.state_of(self._store, run_id))

    async def questions_async(self, run_id: str) -> dict[str, Question]:
        """`questions`, for async code."""
        return await self._in_thread(self.questions, run_id)

    def stop(self, run_id: str) -> bool:
        """Ask the run's worker to stop, without waiting for it. False if there is nothing left to stop.

        A queued run never begins, and a paused run takes no answer any more.
        """
        return control.stop(self._store, run_id)

    async def stop_async(self, run_id: str) -> bool:
        """`stop`, for async code."""
        return await self._in_thread(self.stop, run_id)

    def answer(self, run_id: str, stage_key: str | None, value: Any) -> str | None:
        """Answer a stage's question with a JSON value. For a paused run, returns the id of the next one.

        None stands for the only stage that asks. Raises `ValueError` if this answer is not the one used:
        it does not fit, or the question is not open.
        """
        self._note_use()
        # The worker may need this very event loop to check the answer.
        if next_run := control.answer(self._store, run_id, stage_key, value, may_wait=not running_loop()):
            self._resumer.wake()
        return next_run

    async def answer_async(self, run_id: str, stage_key: str | None, value: Any) -> str | None:
        """`answer`, for async code."""
        return await self._in_thread(self.answer, run_id, stage_key, value)

    def delete(self, run_id: str) -> None:
        """Erase a run. Raises `ValueError` if it is queued or running."""
        control.delete(self._store, run_id)

    async def delete_async(self, run_id: str) -> None:
        """`delete`, for async code."""
        await self._in_thread(self.delete, run_id)

    def response(self, run_id: str) -> "Response":
        """A Starlette response with the run's server-sent events, from its start or after `Last-Event-ID`.

        A client that leaves does not stop the run. A run that the store does not have gives 404. Your
        endpoint decides who may read it.
        """
        with needing("serve", "Runs.response"):
            from progress_adapters.runs.response import RunResponse
        return RunResponse(self._viewers, run_id)

    @cached_property
    def _viewers(self) -> "Viewers":
        from progress_adapters.runs.response import Viewers

        return Viewers(self._url)

    def app(
        self,
        *,
        authorize: "Authorize | None" = None,
        labels: "LabelsOf | None" = None,
        allow_origins: Iterable[str] = (),
    ) -> "ASGIApp":
        """The page and the routes of `serve`, with Stop and answers, as an app to mount in yours.

        `labels(request)` returns the labels that a run must have for the request to see it, or None to refuse
        the request. `authorize(request, run_id, action)` returns whether it may "list", "read", "stop" or
        "answer". Give either or both, sync or async. Pages of other sites are refused unless `allow_origins`
        names them.
        """
        checks = [check for check in (authorize, labels) if check is not None]
        if not (checks and all(map(callable, checks))):
            raise TypeError(
                "Say who may see which runs, with a function: labels(request) returns the labels of that "
                "user's runs, and authorize(request, run_id, action) returns a bool."
            )
        if isinstance(allow_origins, str):
            raise TypeError("allow_origins takes a list of origins.")
        with needing("serve", "Runs.app"):
            from progress_adapters.watching.feed import Settings
            from progress_adapters.web.access import Access, origin_of
            from progress_adapters.web.app import app_for
            from progress_adapters.web.store_runs import StoreRuns
        origins = [origin_of(origin, "allow_origins") for origin in allow_origins]
        access = Access(authorize=authorize, labels=labels, control=True, origins=origins)
        app = app_for(StoreRuns(self._url, Settings()), access)
        app.add_middleware(self._noting_use)
        return app

    def _noting_use(self, app: "ASGIApp") -> "ASGIApp":
        async def noting(scope: "Scope", receive: "Receive", send: "Send") -> None:
            self._note_use()
            await app(scope, receive, send)

        return noting

    def shutdown(self, grace: float | None = 0) -> None:
        """Cancel the work that this object has started, and wait until its runs say so.

        The work first gets `grace` seconds to finish, and answers that come meanwhile are left for another
        process. With None it gets as long as it takes, and so do all answers that are waiting. When the
        program exits, this happens by itself, with no grace.
        """
        if grace is None:
            self._resumer.begin()
            self._jobs.wait(None)
            tried = None
            while (waiting := self._resumer.take_up()) and waiting != tried:
                self._jobs.wait(None)
                tried = waiting
        self._is_shutting_down = True
        try:
            self._resumer.stop()
            self._jobs.wait(grace)
            self._jobs.cancel()
        finally:
            self._is_shutting_down = False

    async def shutdown_async(self, grace: float | None = 0) -> None:
        """`shutdown`, for async code, such as an app's lifespan."""
        await self._in_thread(self.shutdown, grace)


def _checked_id(run_id: str | None) -> str:
    return secrets.token_hex(12) if run_id is None else checked_id(run_id)
