"""The runs of `serve STORE`. Each is read while it has viewers, and nothing else is kept."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from starlette.exceptions import HTTPException

from progress_adapters.sources.store import SharedReader, StoreSource
from progress_adapters.sources.threads import in_thread
from progress_adapters.stores import control
from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.summary import RunSummary
from progress_adapters.watching.feed import Settings
from progress_adapters.web.background import Background
from progress_adapters.web.catalog import Catalog, unknown_run
from progress_adapters.web.live import LiveFeed, LiveRun
from progress_core import Limits

_LINGER_SECONDS = 10  # a reader outlasts a reload, and an ending a client's last try to resume
_LISTED = 1000
_LISTING_SECONDS = 1  # every open page asks for the list, so they share an answer


class Relay(Catalog):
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
        self._listing: asyncio.Task[list[RunSummary] | None] | None = None
        self._relist_at = 0.0

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        with self._store:
            async with self._readers:
                yield

    async def listed(self) -> Mapping[str, None]:
        if self._address.run and not self._address.is_pattern:
            return {self._address.run: None}
        return dict.fromkeys(summary.run_id for summary in await self.summaries())

    async def summaries(self) -> list[RunSummary]:
        """The newest runs first, as of at most a second ago. All who ask meanwhile share one refresh."""
        now = asyncio.get_running_loop().time()
        if self._listing is None or (self._listing.done() and now >= self._relist_at):
            self._listing = asyncio.create_task(self._refresh())
        summaries = await asyncio.shield(self._listing)
        if summaries is None:
            raise HTTPException(503, "The relay cannot read from its store.")
        return summaries

    async def _refresh(self) -> list[RunSummary] | None:
        newest = partial(self._store.summaries, limit=_LISTED)
        try:
            return await in_thread(control.with_short_retries, self._store, newest)
        except StoreError:
            return None
        finally:
            self._relist_at = asyncio.get_running_loop().time() + _LISTING_SECONDS

    async def stop(self, run_id: str) -> bool:
        """See `stores.control.stop`."""
        return await in_thread(control.stop, self._store, run_id)

    async def answer(self, run_id: str, stage: str | None, value: Any) -> None:
        """See `stores.control.answer`."""
        await in_thread(control.answer, self._store, run_id, stage, value)

    @asynccontextmanager
    async def open(self, run_id: str) -> AsyncIterator[LiveRun]:
        shared = self._shared.get(run_id) or self._start(run_id)
        shared.viewers += 1
        try:
            await shared.source.caught_up.wait()  # or a view would be asked for before the run had been read
            yield shared.feed.first
        finally:
            shared.viewers -= 1
            shared.left_at = asyncio.get_running_loop().time()

    async def retry(self, run_id: str) -> str:
        if (shared := self._shared.get(run_id)) and shared.feed.first.ended:
            del self._shared[run_id]
        return run_id

    def _start(self, run_id: str) -> "_Shared":
        if run_id.endswith("*") or not self._address.covers(run_id):
            raise unknown_run()
        if len(self._readers.tasks) >= (self._settings.options.get("limits") or Limits()).open_runs:
            raise HTTPException(503, "The relay follows as many runs as it may. Raise --limit open_runs=N.")
        shared = self._shared[run_id] = _Shared(self._reader.source(run_id), run_id, self._settings)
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


class _Shared:
    def __init__(self, source: StoreSource, run_id: str, settings: Settings) -> None:
        self.source = source
        self.feed = LiveFeed(self.source, settings, run_id)
        self.viewers = 0
        self.left_at = 0.0
