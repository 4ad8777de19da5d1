"""The runs of the sources that `serve` was given. They are read from the start, and kept."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import chain, count

from starlette.exceptions import HTTPException

from progress_adapters.sources.base import Source
from progress_adapters.watching.feed import Settings
from progress_adapters.watching.session import named
from progress_adapters.web.background import Background
from progress_adapters.web.catalog import Catalog, unknown_run
from progress_adapters.web.live import LiveFeed, LiveRun, can_retry

_UNNAMED = "1"
_NOT_PATH_SEGMENTS = (".", "..")  # clients resolve them, even when they are encoded


class SourceRuns(Catalog):
    def __init__(self, sources: Sequence[Source], settings: Settings) -> None:
        self._sources = sources
        self._settings = settings
        self._ids: dict[LiveRun, str] = {}
        self._runs: dict[str, LiveRun] = {}  # also under the ids that they had before their streams gave one
        self._readers = Background()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with self._readers:
            for source, name in named(self._sources):
                self._watch(source, name)
            yield

    def held(self) -> Mapping[str, LiveRun]:
        return {run_id: live for live, run_id in self._ids.items()}

    def id_of(self, live: LiveRun) -> str:
        return self._ids[live]

    @asynccontextmanager
    async def open(self, run_id: str) -> AsyncIterator[LiveRun]:
        yield self._find(run_id)

    async def retry(self, run_id: str) -> str:
        """The new reading gets an id of its own, so that no viewer can resume from one into the other."""
        old = self._find(run_id).run
        if not can_retry(old):
            raise HTTPException(409, "This run cannot be read again.")
        if old.key is None:
            return self._ids[self._watch(old.source, old.name)]
        # One run of many: the others need not be listed twice.
        found: asyncio.Queue[str | None] = asyncio.Queue()
        feed = LiveFeed(
            old.source,
            self._settings,
            appeared=lambda live: found.put_nowait(self._list(live)) if live.run.key == old.key else None,
        )
        reader = self._readers.start(feed.follow())
        reader.add_done_callback(lambda _: found.put_nowait(None))
        if (new_id := await found.get()) is None:
            raise HTTPException(404, "The source no longer holds this run.")
        return new_id

    def _find(self, run_id: str) -> LiveRun:
        if run_id not in self._runs:
            raise unknown_run()
        return self._runs[run_id]

    def _watch(self, source: Source, name: str | None) -> LiveRun:
        feed = LiveFeed(source, self._settings, name, self._list)
        self._list(feed.first)
        self._readers.start(feed.follow())
        return feed.first

    def _list(self, live: LiveRun) -> str:
        wanted = live.view.run_id or _UNNAMED
        candidates = chain([wanted], (f"{wanted} ({number})" for number in count(2)))
        run_id = next(candidate for candidate in candidates if self._is_free(candidate, live))
        self._ids[live], self._runs[run_id] = run_id, live
        return run_id

    def _is_free(self, run_id: str, live: LiveRun) -> bool:
        holder = self._runs.get(run_id, live)
        return run_id not in _NOT_PATH_SEGMENTS and (holder is live or self._ids[holder] != run_id)
