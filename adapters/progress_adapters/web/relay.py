"""The runs of `serve redis://…`. Each is read while it has viewers, and nothing else is kept."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import redis
from starlette.exceptions import HTTPException

from progress_adapters.sources.store import RedisSource
from progress_adapters.stores.redis_streams.address import Address, address_of
from progress_adapters.stores.redis_streams.layout import INDEX, STATE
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
        address = address_of(url)
        try:
            with address.client() as client:
                client.ping()
        except redis.RedisError as error:
            raise ConnectionError(address.explain(error)) from None
        self._address = address
        self._settings = settings
        self._client = address.async_client()
        self._shared: dict[str, _Shared] = {}
        self._readers = Background()
        self._listing: Mapping[str, None] = {}
        self._relist_at = 0.0

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with self._client, self._readers:
            yield

    async def listed(self) -> Mapping[str, None]:
        if self._address.run and not self._address.is_pattern:
            return {self._address.run: None}
        clock = asyncio.get_running_loop().time
        if clock() >= self._relist_at:
            self._listing = await self._newest()
            self._relist_at = clock() + _LISTING_SECONDS
        return self._listing

    async def _newest(self) -> Mapping[str, None]:
        """Of the newest runs, those that have not expired."""
        try:
            newest: Any = await self._client.xrevrange(INDEX, count=_LISTED)
            runs = [run for _, fields in newest if self._address.covers(run := fields[b"run"].decode())]
            pipeline = self._client.pipeline(transaction=False)
            for run in runs:
                pipeline.exists(STATE + run)
            return {run: None for run, exists in zip(runs, await pipeline.execute(), strict=True) if exists}
        except redis.RedisError as error:
            raise HTTPException(503, "The relay cannot read from Redis.") from error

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
        shared = self._shared[run_id] = _Shared(replace(self._address, run=run_id), self._settings)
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
    def __init__(self, address: Address, settings: Settings) -> None:
        self.source = RedisSource(address, known_to_work=True)
        self.feed = LiveFeed(self.source, settings, address.run)
        self.viewers = 0
        self.left_at = 0.0
