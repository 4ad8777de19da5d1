"""The runs of the sources that `serve` was given. They are read from the start, and kept."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import chain, count

from starlette.exceptions import HTTPException

from progress_adapters.sources.base import Source
from progress_adapters.sources.files import File
from progress_adapters.watching.feed import Settings
from progress_adapters.watching.session import named
from progress_adapters.web.background import Background
from progress_adapters.web.catalog import Catalog, unknown_run
from progress_adapters.web.served import ServedFeed, ServedRun, can_retry

_UNNAMED = "1"
_NOT_PATH_SEGMENTS = (".", "..")  # clients resolve them, even when they are encoded


class SourceRuns(Catalog):
    """A link must not depend on which source loads first. So among several sources, a run's full id names
    its source too, and its own id opens it only while no other source has a run of that name."""

    def __init__(self, sources: Sequence[Source], settings: Settings) -> None:
        _hide_directories([source for source in sources if isinstance(source, File) and source.path])
        self._names = dict(named(sources))
        self._settings = settings
        self._ids: dict[ServedRun, str] = {}  # in full
        self._by_own_id: defaultdict[str, dict[Source, ServedRun]] = defaultdict(dict)
        self._runs: dict[
            str, ServedRun
        ] = {}  # also under the ids that they had before their streams gave one
        self._readers = Background()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with self._readers:
            for source, name in self._names.items():
                self._watch(source, name)
            yield

    def held(self) -> Mapping[str, ServedRun]:
        return {self.id_of(served): served for served in self._ids}

    def id_of(self, served: ServedRun) -> str:
        own_id = served.view.run_id
        return own_id if own_id and self._holder_of(own_id) is served else self._ids[served]

    @asynccontextmanager
    async def open(self, run_id: str) -> AsyncIterator[ServedRun]:
        yield self._find(run_id)

    async def retry(self, run_id: str) -> str:
        """The new reading gets an id of its own, so that no viewer can resume from one into the other."""
        old = self._find(run_id).run
        if not can_retry(old):
            raise HTTPException(409, "This run cannot be read again.")
        if old.key is None:
            return self.id_of(self._watch(old.source, self._names[old.source]))
        # One run of many: the others need not be listed twice.
        found: asyncio.Queue[str | None] = asyncio.Queue()
        feed = ServedFeed(
            old.source,
            self._settings,
            self._names[old.source],
            appeared=lambda served: (
                found.put_nowait(self._list(served)) if served.run.key == old.key else None
            ),
        )
        reader = self._readers.start(feed.follow())
        reader.add_done_callback(lambda _: found.put_nowait(None))
        if (new_id := await found.get()) is None:
            raise HTTPException(404, "The source no longer holds this run.")
        return new_id

    def _find(self, run_id: str) -> ServedRun:
        if served := self._holder_of(run_id):
            return served
        if len(self._by_own_id.get(run_id, ())) > 1:
            raise HTTPException(404, "Several sources have a run with this id. Choose one from the list.")
        raise unknown_run()

    def _holder_of(self, run_id: str) -> ServedRun | None:
        holders = self._by_own_id.get(run_id, {})
        return self._runs.get(run_id) or (next(iter(holders.values())) if len(holders) == 1 else None)

    def _watch(self, source: Source, name: str | None) -> ServedRun:
        feed = ServedFeed(source, self._settings, name, self._list)
        self._list(feed.first)
        self._readers.start(feed.follow())
        return feed.first

    def _list(self, served: ServedRun) -> str:
        wanted, run = served.view.run_id or _UNNAMED, served.run
        if (name := self._names[run.source]) and (isinstance(run.key, str) or wanted != run.name):
            if wanted not in _NOT_PATH_SEGMENTS:
                self._by_own_id[wanted].setdefault(run.source, served)
            wanted = f"{wanted} ({name})"
        candidates = chain([wanted], (f"{wanted} ({number})" for number in count(2)))
        run_id = next(candidate for candidate in candidates if self._is_free(candidate, served))
        self._ids[served], self._runs[run_id] = run_id, served
        return self.id_of(served)

    def _is_free(self, run_id: str, served: ServedRun) -> bool:
        holder = self._runs.get(run_id, served)
        return run_id not in _NOT_PATH_SEGMENTS and (holder is served or self._ids[holder] != run_id)


def _hide_directories(files: list[File]) -> None:
    """Viewers see a source's name, which should not tell them where the server keeps its files."""
    with suppress(ValueError):  # there are none, or they are on several drives
        common = os.path.commonpath([os.path.dirname(os.path.abspath(file.path)) for file in files])
        for file in files:
            file.name = os.path.relpath(file.path, common)
