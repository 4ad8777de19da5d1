"""The runs of a store, for viewers. Each is read while it has any, and nothing else is kept."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Hashable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any, TypeVar

from progress_adapters.sources.store import SharedReader, StoreSource
from progress_adapters.sources.threads import in_thread
from progress_adapters.stores import control
from progress_adapters.stores.errors import AnswerTooLargeError, InvalidAnswerError, NotOpenError, StoreError
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.summary import RunSummary, Selection
from progress_adapters.watching.feed import Settings
from progress_adapters.web.background import Background
from progress_adapters.web.catalog import Catalog, RefusalError, Standing, unknown_run
from progress_adapters.web.served import ServedFeed, ServedRun
from progress_core import Limits, Question
from progress_core.events import Progress
from progress_core.json_values import fix_surrogates
from progress_core.masking import Secrets

T = TypeVar("T")

_LINGER_SECONDS = 10  # a reader outlasts a reload, and an ending a client's last try to resume
_SHARED_SECONDS = 0.25  # viewers who ask the same within this time get the same answer
_LISTING_SECONDS = 10  # a worker's death is no write, so the store's revision does not show it

logger = logging.getLogger("progress_adapters")


@contextmanager
def store_refusals() -> Iterator[None]:
    """Turns what a store raises into what a viewer may be told."""
    try:
        yield
    except KeyError:
        raise unknown_run() from None
    except NotOpenError as error:
        raise RefusalError(409, "not_open", fix_surrogates(str(error))) from None
    except InvalidAnswerError as error:
        status = 413 if isinstance(error, AnswerTooLargeError) else 422
        raise RefusalError(status, "invalid_answer", fix_surrogates(str(error))) from None
    except StoreError as error:  # its message names the store, which is not the viewer's business
        logger.warning("%s", error)
        raise RefusalError(503, "store_down", "The server cannot reach its store.") from None


class StoreRuns(Catalog):
    def __init__(self, url: str, settings: Settings) -> None:
        """Raises `ConnectionError` now, so that a wrong URL is not left for viewers to find."""
        self._store = open_store(url)
        try:
            self._store.check()
        except StoreError as error:
            if not error.was_reached:
                raise
        self._address = self._store.address
        self._settings = settings
        self._shared: dict[str, _Shared] = {}
        self._reader = SharedReader(self._address)
        self._readers = Background()
        self._recent, self._listings = _Recent(_SHARED_SECONDS), _Recent(_LISTING_SECONDS)
        self._standings = _Recent(0)  # they decide who may open a run, so only a read under way is shared

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        with self._store:
            async with self._readers:
                yield

    def awaited(self) -> str | None:
        return None if self._address.is_pattern else self._address.run

    async def summaries(
        self, selection: Selection, limit: int, before: str | None = None
    ) -> list[RunSummary]:
        """While nothing changes, this costs the store one read of a counter."""
        key = (
            frozenset(selection.labels.items()),
            await self.revision(selection.labels),
            selection,
            limit,
            before,
        )
        with store_refusals():
            found = await self._listings.get(
                key, partial(self._retried, self._store.summaries, selection, limit, before)
            )
        return [control.masked(run, self._settings.secrets) for run in found]

    async def revision(self, labels: Mapping[str, str]) -> Hashable:
        """Changes whenever the list of the runs with these labels may have."""
        with store_refusals():
            return await self._recent.get(
                frozenset(labels.items()), partial(self._retried, self._store.revision, labels)
            )

    async def standing(self, run_id: str) -> Standing | None:
        with store_refusals():
            return await self._standings.get(run_id, partial(self._standing, run_id))

    def _standing(self, run_id: str) -> Standing | None:
        try:
            state = control.state_of(self._store, run_id)
        except KeyError:
            return None
        is_stopping = state.stop_requested and state.is_live
        secrets = self._settings.secrets
        questions = {stage: _masked(asked, secrets) for stage, asked in control.questions_of(state).items()}
        checks = {stage: control.Checking.of(asked) for stage, asked in state.open_questions.items()}
        return Standing(
            control.masked(state.listed, secrets),
            is_stopping,
            questions,
            frozenset(state.answers),
            {stage: each.refused_id for stage, each in checks.items() if each.refused_id},
            state.count,
            state.owner,
        )

    def _retried(self, call: Callable[..., T], *arguments: Any) -> T:
        return control.with_short_retries(self._store, partial(call, *arguments))

    async def stop(self, run_id: str) -> bool:
        return await self._act(control.stop, run_id)

    async def answer(self, run_id: str, stage: str | None, value: Any) -> str | None:
        return await self._act(control.answer, run_id, stage, value)

    async def _act(self, action: Callable[..., T], *arguments: Any) -> T:
        try:
            return await in_thread(action, self._store, *arguments)
        finally:
            self._recent.clear()
            self._standings.clear()

    @asynccontextmanager
    async def open(self, run_id: str) -> AsyncIterator[ServedRun]:
        shared = await self._shared_for(run_id)
        shared.viewers += 1
        try:
            await shared.source.caught_up.wait()  # or a view would be asked for before the run had been read
            yield shared.feed.first
        finally:
            shared.viewers -= 1
            shared.left_at = asyncio.get_running_loop().time()

    async def _shared_for(self, run_id: str) -> "_Shared":
        """An ended run lingers here, while the store may lose it or give its id to another's run."""
        shared, owner = self._shared.get(run_id), None
        if shared and (view := shared.feed.first.view).ended and view.counts.applied:
            standing = await self.standing(run_id)
            owner = standing.owner if standing else None
            is_same = standing and standing.summary.started_at == view.started_at
            if view.started_at is None:  # a run without times is read once more, with its owner known
                is_same = is_same and owner == shared.owner
            if not is_same and self._shared.get(run_id) is shared:
                del self._shared[run_id]
        return self._shared.get(run_id) or self._start(run_id, owner)

    async def retry(self, run_id: str) -> str:
        if (shared := self._shared.get(run_id)) and shared.feed.first.ended:
            del self._shared[run_id]
        return run_id

    def _start(self, run_id: str, owner: str | None) -> "_Shared":
        if run_id.endswith("*") or not self._address.covers(run_id):
            raise unknown_run()
        if len(self._readers.tasks) >= (self._settings.options.get("limits") or Limits()).open_runs:
            raise RefusalError(503, "too_many_runs", "The server follows as many runs as it may (open_runs).")
        shared = self._shared[run_id] = _Shared(self._reader.source(run_id), run_id, self._settings, owner)
        self._readers.start(self._keep(run_id, shared))
        return shared

    async def _keep(self, run_id: str, shared: "_Shared") -> None:
        """Read until the run has ended, or has had no viewer for a while."""
        clock = asyncio.get_running_loop().time
        reader = asyncio.create_task(shared.feed.follow())
        try:
            while not reader.done() and (shared.viewers or clock() - shared.left_at < _LINGER_SECONDS):
                await asyncio.wait([reader], timeout=1)
            shared.source.caught_up.set()
            if reader.done():
                await asyncio.sleep(_LINGER_SECONDS)
        finally:
            if self._shared.get(run_id) is shared:
                del self._shared[run_id]
            reader.cancel()
            await asyncio.gather(reader, return_exceptions=True)


def _masked(question: Question, secrets: Secrets) -> Question:
    asking = secrets.masked_data(Progress(stage="question", status="running", question=question))
    assert isinstance(asking, Progress)
    return asking.question or question


class _Shared:
    def __init__(self, source: StoreSource, run_id: str, settings: Settings, owner: str | None) -> None:
        self.source = source
        self.owner = owner
        self.feed = ServedFeed(self.source, settings, run_id)
        self.viewers = 0
        self.left_at = 0.0


class _Recent:
    """Shares what a blocking call gave among all who ask within so many seconds, unless it found nothing."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._calls: dict[Hashable, asyncio.Task[Any]] = {}

    async def get(self, key: Hashable, call: Callable[[], T]) -> T:
        task = self._calls.get(key)
        if task is None or task.get_loop() is not asyncio.get_running_loop():
            task = self._calls[key] = asyncio.create_task(in_thread(call))
            task.add_done_callback(partial(self._forget_later, key))
        outcome: T = await asyncio.shield(task)
        return outcome

    def clear(self) -> None:
        self._calls.clear()

    def _forget_later(self, key: Hashable, task: asyncio.Task[Any]) -> None:
        if task.cancelled() or task.exception() or task.result() is None:
            self._forget(key, task)
        else:
            task.get_loop().call_later(self._seconds, self._forget, key, task)

    def _forget(self, key: Hashable, task: asyncio.Task[Any]) -> None:
        if self._calls.get(key) is task:
            del self._calls[key]
