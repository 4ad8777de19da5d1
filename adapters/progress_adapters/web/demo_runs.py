"""The runs that the page starts when `serve` has no source."""

import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from copy import copy
from dataclasses import replace
from typing import Any

from progress_adapters.sources.base import Request, Source
from progress_adapters.sources.choosing import source_at
from progress_adapters.sources.demo import Demo
from progress_adapters.sources.scenarios import Products
from progress_adapters.stores.errors import NotOpenError
from progress_adapters.watching.feed import Settings
from progress_adapters.web.background import Background
from progress_adapters.web.catalog import Catalog, unknown_run
from progress_adapters.web.served import ServedFeed, ServedRun

KEPT_DEMOS = 100


class DemoRuns(Catalog):
    """`own_url` is this server's. It comes from the listening socket, never from a request."""

    def __init__(self, settings: Settings, own_url: str, token: str | None) -> None:
        self._settings = replace(settings, options={"result_type": Products, **settings.options})
        self._own_url = own_url
        headers = [("authorization", f"Bearer {token}")] if token else []
        self._request = Request(headers=headers, use_proxy=False)
        self._demos: dict[str, ServedFeed] = {}
        self._readers = Background()

    def serving(self) -> Background:
        return self._readers

    def held(self) -> Mapping[str, ServedRun]:
        return {run_id: feed.first for run_id, feed in self._demos.items()}

    @asynccontextmanager
    async def open(self, run_id: str) -> AsyncIterator[ServedRun]:
        yield self._find(run_id).first

    async def start(self, scenario: str, *, http: bool) -> str:
        url = f"{self._own_url}/demo/{scenario}"
        return self._play(
            scenario, source_at(url, self._request) if http else Demo(scenario, paced=True, asks=True)
        )

    async def retry(self, run_id: str) -> str:
        return self._play(run_id.rpartition("-")[0], copy(self._find(run_id).source))

    async def cancel(self, run_id: str) -> None:
        self._find(run_id).stop()

    async def answer(self, run_id: str, stage: str | None, value: Any) -> None:
        if not isinstance(source := self._find(run_id).source, Demo):
            raise NotOpenError("This demo takes no answer.")
        await source.answer(run_id, stage, value)

    def _play(self, scenario: str, source: Source) -> str:
        run_id = f"{scenario}-{secrets.token_hex(4)}"  # not a count, which a restarted server would repeat
        feed = self._demos[run_id] = ServedFeed(source, self._settings)
        self._readers.start(feed.follow())
        if len(self._demos) > KEPT_DEMOS:
            self._demos.pop(next(iter(self._demos))).stop()
        return run_id

    def _find(self, run_id: str) -> ServedFeed:
        if run_id not in self._demos:
            raise unknown_run()
        return self._demos[run_id]
