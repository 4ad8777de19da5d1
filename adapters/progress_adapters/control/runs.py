"""`Runs`: the runs of one store."""

import asyncio
import builtins
import inspect
import secrets
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVarTuple, get_args
from urllib.parse import quote

from progress_adapters.control import jobs
from progress_adapters.emitter.emitter import Emitter
from progress_adapters.emitter.store_sink import claimed_sink
from progress_adapters.emitter.work import Work
from progress_adapters.extras import needing
from progress_adapters.sources.threads import in_thread
from progress_adapters.stores import control
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.reader import stored_so_far
from progress_adapters.stores.summary import RunSummary, Selection
from progress_core import Event, RunStatus, RunView, Tracker
from progress_core.events import MAX_NAME

if TYPE_CHECKING:
    from starlette.responses import Response
    from starlette.types import ASGIApp

    from progress_adapters.control.response import Viewers
    from progress_adapters.web.access import Authorize

Arguments = TypeVarTuple("Arguments")


class Runs:
    """Starts work in this process, and reads, stops and answers any run in the store at `url`.

    A method that waits for the store has a twin for async code, whose name ends in `_async`. They raise
    `ConnectionError` if the store cannot be used, and `KeyError` for a run that it does not have. Threads
    may share a `Runs`, and making one does no I/O.
    """

    def __init__(self, url: str) -> None:
        self._store = open_store(url)
        address = self._store.address
        if address.run is not None:
            raise ValueError("Runs takes the URL of a whole store, without run=.")
        if address.kind == "sqlite":  # the working directory may change
            url = f"sqlite:///{quote(address.location)}?{url.partition('?')[2]}"
        self._url = url

    def start(
        self,
        work: Callable[[Emitter, *Arguments], Any],
        /,
        *arguments: *Arguments,
        run_id: str | None = None,
        result_type: Any = None,
    ) -> str:
        """Call `work(emit, *arguments)` in the background, and return its run's id once the store has that.

        What `work` returns is the result. An `async def` runs on the caller's event loop if there is one,
        and any other work in a thread. If the store has `run_id` already, `work` is not called.
        """
        loop = None
        if inspect.iscoroutinefunction(work) or inspect.iscoroutinefunction(type(work).__call__):
            with suppress(RuntimeError):
                loop = asyncio.get_running_loop()
        return self._start(Work(work, arguments, result_type), run_id, loop)

    async def start_async(
        self,
        work: Callable[[Emitter, *Arguments], Any],
        /,
        *arguments: *Arguments,
        run_id: str | None = None,
        result_type: Any = None,
    ) -> str:
        """`start`, for async code. The run is a task of the caller's event loop."""
        loop = asyncio.get_running_loop()
        return await in_thread(self._start, Work(work, arguments, result_type), run_id, loop)

    def _start(self, work: Work, run_id: str | None, loop: asyncio.AbstractEventLoop | None) -> str:
        """Takes the id and starts the work in one call, so that no cancellation can come between them."""
        if run_id is None:
            run_id = secrets.token_hex(12)
        elif not (isinstance(run_id, str) and 0 < len(run_id) <= MAX_NAME) or run_id.endswith("*"):
            raise ValueError(f"run_id must be a string of 1 to {MAX_NAME} characters, not ending in *.")
        if sink := claimed_sink(self._url, run_id):
            jobs.Job(self, run_id, work, work.emitter_for(sink, run_id)).start(loop)
        return run_id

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
        return await in_thread(self.view, run_id)

    def list(self, status: RunStatus | None = None, limit: int = 50) -> builtins.list[RunSummary]:
        """The newest runs first, each with its `run_id`, `status`, `started_at`, `ended_at` and `usage`."""
        if status not in (None, *get_args(RunStatus)):
            raise ValueError(f"status must be None, or one of: {', '.join(get_args(RunStatus))}.")
        if not (isinstance(limit, int) and limit >= 0):
            raise ValueError("limit must be a whole number, 0 or more.")
        return (
            control.with_short_retries(
                self._store, lambda: self._store.summaries(Selection(status=status), limit)
            )
            if limit
            else []
        )

    async def list_async(self, status: RunStatus | None = None, limit: int = 50) -> builtins.list[RunSummary]:
        """`list`, for async code."""
        return await in_thread(self.list, status, limit)

    def stop(self, run_id: str) -> bool:
        """Ask the run's worker to stop, without waiting for it. False if there is nothing left to stop."""
        return control.stop(self._store, run_id)

    async def stop_async(self, run_id: str) -> bool:
        """`stop`, for async code."""
        return await in_thread(self.stop, run_id)

    def answer(self, run_id: str, stage_key: str, value: Any) -> None:
        """Answer a stage's question with a JSON value.

        Raises `ValueError` if the value does not fit, or if the question is not open.
        """
        control.answer(self._store, run_id, stage_key, value)

    async def answer_async(self, run_id: str, stage_key: str, value: Any) -> None:
        """`answer`, for async code."""
        await in_thread(self.answer, run_id, stage_key, value)

    def response(self, run_id: str) -> "Response":
        """A Starlette response with the run's server-sent events, from its start or after `Last-Event-ID`.

        A client that leaves does not stop the run. A run that the store does not have gives 404. Your
        endpoint decides who may read it.
        """
        with needing("serve", "Runs.response"):
            from progress_adapters.control.response import RunResponse
        return RunResponse(self._viewers, run_id)

    @cached_property
    def _viewers(self) -> "Viewers":
        from progress_adapters.control.response import Viewers

        return Viewers(self._url, self._store)

    def app(self, *, authorize: "Authorize", allow_origins: Iterable[str] = ()) -> "ASGIApp":
        """The page and the routes of `serve`, with Stop and answers, as an app to mount in yours.

        `authorize(request, run_id, action)`, sync or async, returns whether a request may "list", "read",
        "stop" or "answer". Pages of other sites are refused unless `allow_origins` names them.
        """
        if not callable(authorize):
            raise TypeError("authorize must be a function of (request, run_id, action) that returns a bool.")
        if isinstance(allow_origins, str):
            raise TypeError("allow_origins takes a list of origins.")
        with needing("serve", "Runs.app"):
            from progress_adapters.watching.feed import Settings
            from progress_adapters.web.access import Access, origin_of
            from progress_adapters.web.app import app_for
            from progress_adapters.web.relay import Relay
        origins = [origin_of(origin, "allow_origins") for origin in allow_origins]
        access = Access(authorize=authorize, control=True, origins=origins)
        return app_for(Relay(self._url, Settings()), access)

    def shutdown(self, grace: float | None = 0) -> None:
        """Cancel the work that this object has started, and wait until its runs say so.

        The work first gets `grace` seconds to finish, or with None as long as it takes. When the program
        exits, this happens by itself, with no grace.
        """
        jobs.shut_down(self, grace)

    async def shutdown_async(self, grace: float | None = 0) -> None:
        """`shutdown`, for async code, such as an app's lifespan."""
        await in_thread(self.shutdown, grace)
