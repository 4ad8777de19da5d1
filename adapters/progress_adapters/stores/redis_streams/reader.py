"""Fetch what is new in Redis, for one run or many."""

import time
from typing import Any

from redis.asyncio import Redis

from progress_adapters.sources.base import Delivery, Notice
from progress_adapters.stores.redis_streams.address import Address
from progress_adapters.stores.redis_streams.cursor import Cursor, Entries, Fields
from progress_adapters.stores.redis_streams.layout import EVENTS, INDEX, STATE

_CHECK_SECONDS = 1
_BATCH_ENTRIES = 500


class Reader:
    """One XREAD serves all the runs. Once a second their states are fetched too, to see who still lives."""

    def __init__(self, client: Redis, address: Address) -> None:
        self.cursors: dict[str, Cursor] = {}
        self.is_up_to_date = False
        self._client = client
        self._address = address
        self._index = {INDEX: b"0"} if address.is_pattern else {}
        self._check_at = 0.0
        if address.run and not address.is_pattern:
            self.cursors[address.run] = Cursor(address.run, address.wait)

    def interrupted(self) -> None:
        self._check_at = 0
        for cursor in self.cursors.values():
            cursor.interrupted()

    async def poll(self) -> list[Delivery]:
        """If this raises, no cursor has moved."""
        block_ms = round((self._check_at - time.monotonic()) * 1000)
        checking = block_ms <= 0
        now, states = await self._states() if checking else (0, {})
        places: Any = self._index | {EVENTS + run: cursor.entry_id for run, cursor in self.cursors.items()}
        answer: Any = await self._client.xread(places, _BATCH_ENTRIES, None if checking else block_ms)
        news: dict[str, Entries] = {key.decode(): entries for key, entries in answer}

        deliveries: list[Delivery] = []
        for run, cursor in list(self.cursors.items()):
            entries = news.get(EVENTS + run, [])
            state = states.get(run) if len(entries) < _BATCH_ENTRIES else None
            if entries or state is not None:
                deliveries += cursor.advance(entries, state, now)
            if cursor.finished:
                del self.cursors[run]
        self._discover(news.get(INDEX, []))
        if checking and all(len(entries) < _BATCH_ENTRIES for entries in news.values()):
            self._check_at = time.monotonic() + _CHECK_SECONDS
            self.is_up_to_date = all(cursor.suspected_at is None for cursor in self.cursors.values())
            if not any(cursor.has_appeared for cursor in self.cursors.values()) and not deliveries:
                deliveries.append(Notice("Waiting for a run to appear in Redis"))
        return deliveries

    async def _states(self) -> tuple[float, dict[str, Fields]]:
        pipeline = self._client.pipeline(transaction=False)
        pipeline.time()
        for run in self.cursors:
            pipeline.hgetall(STATE + run)
        (seconds, microseconds), *states = await pipeline.execute()
        return seconds + microseconds / 1e6, dict(zip(self.cursors, states, strict=True))

    def _discover(self, entries: Entries) -> None:
        for self._index[INDEX], fields in entries:
            if self._address.covers(run := fields[b"run"].decode()):
                self.cursors.setdefault(run, Cursor(run, wait=None))
