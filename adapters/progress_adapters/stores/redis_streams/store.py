"""The store's interface, on Redis and Redis Cluster. The keys are a stored format: see docs/stores.md."""

import math
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from progress_adapters.stores import rules
from progress_adapters.stores.address import Address
from progress_adapters.stores.base import PAGE_ENTRIES, Entry, Offset, Store
from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.indexes import counters_moved
from progress_adapters.stores.redis_streams.client import Client, digest_of
from progress_adapters.stores.redis_streams.format_1 import OLD_INDEX, old_keep, old_state
from progress_adapters.stores.redis_streams.index import Index
from progress_adapters.stores.state import State
from progress_adapters.stores.summary import Selection
from progress_core.json_values import dump

EVENTS, STATE, PRIVATE = (f"agent-progress:v1:{kind}:" for kind in ("events", "state", "private"))
REQUESTS = "agent-progress:v1:requests"

_CLUSTER_POLL_SECONDS = 0.1  # one XREAD cannot wait on several slots
_REQUEST_WAIT_SECONDS = 1
_KEPT_REQUESTS = 1000
_REQUESTS_LIFETIME_MS = 60_000
_MIGRATED_AT_ONCE = 50
_REMEMBERED_RUNS = 10_000
_RECHECK_SECONDS = 24 * 3600  # of a run that was to expire and is waiting instead

Fields = dict[bytes, bytes]
Stream = list[tuple[bytes, Fields]]


class _Seen(NamedTuple):
    state: State | None
    digest: str  # of its record. A run of format 1 has none.
    clock: float  # the server's time, less this machine's monotonic one


class RedisStore(Store):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._client = Client(address)
        self._index = Index(self._client, address.name)
        self._written: dict[str, _Seen] = {}  # open runs as this store left them, which saves reading them
        self._has_migrated = False

    def check(self) -> None:
        self._index.check_format()

    def _apply(self, run_id: str, rule: rules.Rule, writer: str = "") -> tuple[State | None, rules.Change]:
        remembered = self._written.pop(run_id, None) if writer else None
        while True:
            seen = remembered or self._load([run_id])[0]
            if seen.state and not seen.digest:
                self._migrate_run(seen)
                continue
            now = seen.clock + time.monotonic()
            before = seen.state and replace(seen.state, now=now)
            change = rule(before, now)
            if change.after or change.erases:
                if before is None:
                    self._migrate(pages=1)
                if digest := self._save(seen._replace(state=before), change):
                    break
            elif not remembered:
                return before, change
            remembered = None
        if writer and change.after and not change.after.is_closed:
            if len(self._written) > _REMEMBERED_RUNS:
                self._written.clear()
            self._written[run_id] = _Seen(change.stored(now), digest, seen.clock)
        return before, change

    def _save(self, seen: _Seen, change: rules.Change, score: int | None = None) -> str | None:
        """Gives the digest of the run's record, or None if someone else has changed the run first."""
        after, before = change.after, seen.state if seen.digest else None
        state = after or before
        assert state
        run_id, is_changed = state.summary.run_id, after is not before
        record = after.as_json().encode() if after and is_changed else b""
        due = self._index.expire(state, state.now) if change.erases else 0
        if after and is_changed:
            self._index.enter(before, after, score)
        task = {
            "digest": seen.digest,
            "writer": change.writer,
            "sent": state.sent.get(change.writer, 0),
            "erases": change.erases,
            "erases_private": change.private == "",
            "is_closed": state.is_closed,
            "is_sign_of_life": change.is_sign_of_life,
            "lifetime": "" if state.lifetime is None else str(math.ceil(state.lifetime * 1000)),
        }
        if not self._client.script(
            "change", self._keys(run_id), dump(task), record, change.private or "", *change.events
        ):
            return None
        if change.is_request:
            logging = "XADD", REQUESTS, "MAXLEN", "~", _KEPT_REQUESTS, "*", "run", run_id
            self._client.call_each([logging, ("PEXPIRE", REQUESTS, _REQUESTS_LIFETIME_MS)])
        with suppress(StoreError):  # the change is made, and a listing passes over what is left in an index
            if after is None:
                self._index.forget(run_id, due, counters_moved(before, None))
            elif is_changed:
                self._index.leave(before, after, counters_moved(before, after))
            if before is None:
                self._sweep(state.now)
        return digest_of(record) if record else seen.digest

    def _sweep(self, now: float) -> None:
        """Each new run takes up to two that have expired out of the indexes, so they keep pace."""
        for run_id, due in self._index.due(now):
            if state := self.states([run_id]).get(run_id):
                self._index.expire(state, now + (state.lifetime or _RECHECK_SECONDS))
            else:
                self._index.forget(run_id, due, [])

    def beat(self, run_ids: Collection[str]) -> None:
        for run_id in run_ids:
            self._client.script("beat", self._keys(run_id))

    def states(self, run_ids: Collection[str]) -> dict[str, State]:
        return {seen.state.summary.run_id: seen.state for seen in self._load(list(run_ids)) if seen.state}

    def _load(self, run_ids: list[str]) -> list[_Seen]:
        found = self._client.hashes([self._key(STATE, run_id) for run_id in run_ids])
        arrived_at = time.monotonic()
        return [
            _Seen(
                self._state(run_id, fields, now) if fields else None,
                digest_of(fields[b"record"]) if b"record" in fields else "",
                now - arrived_at,
            )
            for run_id, (fields, now) in zip(run_ids, found, strict=True)
        ]

    def _state(self, run_id: str, fields: Fields, now: float) -> State:
        if b"record" not in fields:
            return old_state(run_id, fields, self._events(run_id), now)
        sent = {
            name[7:].decode(): int(count) for name, count in fields.items() if name.startswith(b"writer:")
        }
        return State.of(
            fields[b"record"], now, int(fields[b"count"]), sent, int(fields.get(b"heard_at", 0)) / 1000
        )

    def _events(self, run_id: str) -> Iterator[bytes]:
        offset = None
        while entries := self.read({run_id: offset}, 0).get(run_id):
            yield from (entry.event for entry in entries)
            offset = entries[-1].offset

    def read(self, offsets: Mapping[str, Offset], wait: float) -> dict[str, list[Entry]]:
        runs = {self._key(EVENTS, run_id): run_id for run_id in offsets}
        found = self._xread({key: offsets[run_id] for key, run_id in runs.items()}, wait)
        return {runs[key]: [_entry(*entry) for entry in stream] for key, stream in found.items()}

    def _xread(
        self, offsets: Mapping[str, Offset], wait: float, count: int = PAGE_ENTRIES
    ) -> dict[str, Stream]:
        if not offsets or (self._client.is_cluster and len(offsets) > 1):
            time.sleep(min(wait, _CLUSTER_POLL_SECONDS))
            commands = [
                ("XRANGE", key, b"(" + offset if offset else "-", "+", "COUNT", count)
                for key, offset in offsets.items()
            ]
            return {
                key: stream
                for key, stream in zip(offsets, self._client.call_each(commands), strict=True)
                if stream
            }
        block = ["BLOCK", math.ceil(wait * 1000)] if wait else []
        streams = *offsets, *(offset or b"0" for offset in offsets.values())
        found = self._client.call(next(iter(offsets)), "XREAD", "COUNT", count, *block, "STREAMS", *streams)
        return {key.decode(): stream for key, stream in found or ()}

    def arrivals(self, after: Offset) -> list[tuple[Offset, str]]:
        self._migrate()
        return self._index.arrivals(after)

    def _indexed(self, indexes: list[str], hint: Selection, before: str | None, page: int) -> Iterator[State]:
        self._migrate()
        run_ids = self._index.newest(indexes, hint.prefix, before, page)
        while some := list(islice(run_ids, page)):
            yield from self.states(some).values()
            page = min(2 * page, PAGE_ENTRIES)

    def _migrate(self, pages: float = math.inf) -> None:
        """Move runs of format 1 into the indexes. Each then leaves the old one, so anyone can go on."""
        while pages > 0 and not self._has_migrated:
            self._index.check_format()
            old = self._xread({OLD_INDEX: None}, 0, _MIGRATED_AT_ONCE).get(OLD_INDEX, [])
            for (offset, _), seen in zip(
                old, self._load([fields[b"run"].decode() for _, fields in old]), strict=True
            ):
                milliseconds, sequence = map(int, offset.split(b"-"))
                if seen.state and not seen.digest:
                    self._migrate_run(seen, 1000 * milliseconds + sequence)
            if old:
                self._client.call(OLD_INDEX, "XDEL", OLD_INDEX, *(offset for offset, _ in old))
            self._has_migrated, pages = not old, pages - 1

    def _migrate_run(self, seen: _Seen, score: int | None = None) -> None:
        assert seen.state
        state, key = seen.state, self._key(STATE, seen.state.summary.run_id)
        keep = old_keep(state, self._client.call(key, "PTTL", key) / 1000)
        score = score or round(state.heard_at * 1e6)
        self._save(seen, rules.Change(replace(state, keep=keep), is_sign_of_life=False), score)

    def _private(self, run_id: str) -> str | None:
        key = self._key(PRIVATE, run_id)
        stored: bytes | None = self._client.call(key, "GET", key)
        return stored.decode() if stored else None

    def _counter(self, number: int) -> int:
        return self._index.counter(number)

    def _requests(self, after: Offset) -> tuple[Offset, list[str]]:
        if after is None:
            newest = self._client.call(REQUESTS, "XREVRANGE", REQUESTS, "+", "-", "COUNT", 1)
            return newest[0][0] if newest else b"0", []
        entries = self._xread({REQUESTS: after}, _REQUEST_WAIT_SECONDS).get(REQUESTS, [])
        return entries[-1][0] if entries else after, [fields[b"run"].decode() for _, fields in entries]

    def close(self) -> None:
        self._client.close()

    def _key(self, kind: str, run_id: str) -> str:
        # In a cluster a run's keys share a slot. The word keeps the tag from being empty, whatever the id.
        return f"{kind}{{run:{run_id}}}" if self._client.is_cluster else kind + run_id

    def _keys(self, run_id: str) -> list[str]:
        return [self._key(kind, run_id) for kind in (EVENTS, STATE, PRIVATE)]


def _entry(offset: bytes, fields: Fields) -> Entry:
    number = fields.get(b"n", b"")
    return Entry(offset, int(number) if number.isdigit() else 0, fields.get(b"event", b""), b"last" in fields)
