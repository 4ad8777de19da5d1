"""The runs that the page starts when `serve` has no source."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from progress_adapters.sources.base import Source
from progress_adapters.sources.choosing import source_at
from progress_adapters.sources.demo import AskingDemo, Demo
from progress_adapters.sources.request import Request
from progress_adapters.sources.scenarios import Products
from progress_adapters.stores.errors import NotOpenError
from progress_adapters.watching.feed import Settings
from progress_adapters.web.catalog import Catalog, unknown_run
from progress_adapters.web.live import LiveFeed, LiveRun

KEPT_DEMOS = 100


class _Playing(NamedTuple):
    scenario: str
    http: bool
    feed: LiveFeed
    reader: asyncio.Task[None]


class DemoRuns(Catalog):
    """`own_url` is this server's. It comes from the listening socket, never from a request."""

    def __init__(self, settings: Settings, own_url: str, token: str | None) -> None:
        self._settings = replace(settings, options={"result_type": Products, **settings.options})
        self._own_url = own_url
        headers = [("authorization", f"Bearer {token}")] if token else []
        self._request = Request(headers=headers, use_proxy=False)
        self._demos: dict[str, _Playing] = {}

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            for run_id in list(self._demos):
                await self.cancel(run_id)

    def held(self) -> Mapping[str, LiveRun]:
        return {run_id: demo.feed.first for run_id, demo in self._demos.items()}

    @asynccontextmanager
    async def open(self, run_id: str) -> AsyncIterator[LiveRun]:
        yield self._find(run_id).feed.first

    async def start(self, scenario: str, *, http: bool) -> str:
        feed = LiveFeed(self._source_for(scenario, http), self._settings)
        run_id = f"{scenario}-{secrets.token_hex(4)}"  # not a count, which a restarted server would repeat
        self._demos[run_id] = _Playing(scenario, http, feed, asyncio.create_task(feed.follow()))
        if len(self._demos) > KEPT_DEMOS:
            await _stop(self._demos.pop(next(iter(self._demos))))
        return run_id

    async def retry(self, run_id: str) -> str:
        demo = self._find(run_id)
        return await self.start(demo.scenario, http=demo.http)

    async def cancel(self, run_id: str) -> None:
        await _stop(self._find(run_id))

    async def answer(self, run_id: str, stage: str | None, value: Any) -> None:
        if not isinstance(source := self._find(run_id).feed.first.run.source, AskingDemo):
            raise NotOpenError("This demo takes no answer.")
        await source.answer(run_id, stage, value)

    def _source_for(self, scenario: str, http: bool) -> Source:
        if http:
            return source_at(f"{self._own_url}/demo/{scenario}", self._request)
        return AskingDemo() if scenario == "question" else Demo(scenario, paced=True)

    def _find(self, run_id: str) -> _Playing:
        if run_id not in self._demos:
            raise unknown_run()
        return self._demos[run_id]


async def _stop(demo: _Playing) -> None:
    demo.feed.stop()
    await asyncio.wait([demo.reader])
