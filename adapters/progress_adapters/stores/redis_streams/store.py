"""The store's interface, on one Redis server. Readers and workers use only what their ACLs allow."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from hashlib import sha1
from importlib.resources import files
from itertools import islice
from typing import Any

import redis

from progress_adapters.stores.address import Address
from progress_adapters.stores.base import (
    PAGE_ENTRIES,
    Answer,
    Batch,
    News,
    Place,
    Receipt,
    State,
    Store,
)
from progress_adapters.stores.redis_streams.failures import FAILURES, store_error
from progress_adapters.stores.redis_streams.layout import (
    EVENTS,
    INDEX,
    REQUESTS,
    STATE,
    Fields,
    changes_by,
    entry_from,
    state_from,
)
from progress_adapters.stores.summary import RunSummary, Summariser
from progress_core import RunStatus, parse_event
from progress_core.json_values import dump, load

Streams = dict[str, list[tuple[bytes, Fields]]]  # entries, by key

# The shape of a reply depends on the protocol. Looking up the driver's version would slow every connection.
CLIENT_OPTIONS: dict[str, Any] = {"protocol": 2, "driver_info": None, "max_connections": 2**31}
# It applies to each piece of a reply, so a long reply may take any time, but to the whole of a request.
TIMEOUT_SECONDS = 5
_LONG_REQUEST_BYTES = 512 * 1024
_REQUEST_WAIT_SECONDS = 1
_KEPT_REQUESTS = 1000
_REQUESTS_LIFETIME_MS = 60_000


class RedisStore(Store):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._client: Any = None

    def check(self) -> None:
        with self._redis() as client:
            client.exists(INDEX)  # a worker's ACL has no PING

    def append(self, batch: Batch) -> Receipt:
        run, silence, keep = batch.run_id, self.address.silence, self.address.keep or 0
        arguments = [
            *(run, batch.writer, "owner" if batch.is_owner else "part", batch.sent, int(batch.is_last)),
            *(round(silence * 1000), round(keep * 1000), dump(changes_by(batch)), *batch.events),
        ]
        with self._redis() as client:
            if sum(map(len, batch.events)) < _LONG_REQUEST_BYTES:
                reply = run_script(client, "append", self._written_keys(run), arguments)
            else:
                with self._connect(max(TIMEOUT_SECONDS, self.address.wait)) as patient:
                    reply = run_script(patient, "append", self._written_keys(run), arguments)
        receipt: Receipt = reply.decode()
        return receipt

    def states(self, run_ids: Collection[str]) -> dict[str, State]:
        with self._redis() as client:
            found = self._fetch_states(client, list(run_ids))
        return {run: state_from(run, fields, now) for run, fields, now in found if fields}

    def read(self, places: Mapping[str, Place], index: Place, wait: float) -> News:
        runs = {self._key(EVENTS, run): run for run in places}
        streams = {key: places[run] for key, run in runs.items()}
        with self._redis() as client:
            found = self._xread(
                client, streams | ({INDEX: index} if self._wants_arrivals(index) else {}), wait
            )
        arrivals = [(place, fields[b"run"].decode()) for place, fields in found.pop(INDEX, [])]
        return News({runs[key]: [entry_from(*entry) for entry in found[key]] for key in found}, arrivals)

    def summaries(
        self, status: RunStatus | None = None, limit: int = 50, *, among: int | None = None
    ) -> list[RunSummary]:
        listed = (state.listed for _, _, state in self._newest(max(1, limit), among) if state)
        return list(islice((run for run in listed if status in (None, run.status)), min(limit, 2**62)))

    def remove(self, older_than: float, status: RunStatus | None = None) -> int:
        removed = 0
        for place, run, state in self._newest(PAGE_ENTRIES, None):
            is_old = state and not state.is_live and state.now - state.heard_at >= older_than
            if state and is_old and status in (None, state.listed.status):
                with self._redis() as client:
                    for prefix in EVENTS, STATE:
                        client.pexpire(self._key(prefix, run), 0)  # a worker's ACL has no DEL
                    if place:
                        client.xdel(INDEX, place)
                removed += 1
        return removed

    def _newest(self, page: int, among: int | None) -> Iterator[tuple[Place, str, State | None]]:
        """Each covered run once, with its place in the index, and its state unless it has expired."""
        seen: set[str] = set()
        for arrivals in self._index_backwards(page, among):
            places = {run: place for place, run in arrivals if self.address.covers(run) and run not in seen}
            seen.update(places)
            with self._redis() as client:
                found = self._fetch_states(client, list(places))
            for run, fields, now in found:
                yield places[run], run, self._summarised(run, fields, now) if fields else None

    def _index_backwards(self, page: int, among: int | None) -> Iterator[list[tuple[Place, str]]]:
        if self.address.run and not self.address.is_pattern:
            yield [(None, self.address.run)]
            return
        before, left = None, math.inf if among is None else among
        while left > 0:
            count = int(min(page, PAGE_ENTRIES, left))
            with self._redis() as client:
                entries = client.xrevrange(INDEX, b"(" + before if before else "+", count=count)
            yield [(place, fields[b"run"].decode()) for place, fields in entries]
            if len(entries) < count:
                return
            before, left, page = entries[-1][0], left - count, 2 * page

    def _summarised(self, run: str, fields: Fields, now: float) -> State:
        state = state_from(run, fields, now)
        if b"summary" in fields:
            return state
        summariser, key = Summariser(run), self._key(EVENTS, run)  # the first release stored no summary
        with self._redis() as client:
            for _, entry in client.xrevrange(key)[::-1]:
                summariser.take(parse_event(load(entry[b"event"])))
        return replace(state, summary=summariser.summary)

    def put_stop(self, run_id: str) -> None:
        with self._redis() as client:
            run_script(client, "flag", [self._key(STATE, run_id)], ["stop"])
            _log_request(client, run_id)

    def put_answer(self, run_id: str, stage: str, answer: Answer) -> bool:
        arguments = [stage, answer.question_id, " ".join(answer)]
        with self._redis() as client:
            if is_stored := run_script(client, "answer", [self._key(STATE, run_id)], arguments):
                _log_request(client, run_id)
        return bool(is_stored)

    def requests(self, after: Place) -> tuple[Place, list[str]]:
        with self._redis() as client:
            if after is None:
                newest = client.xrevrange(REQUESTS, count=1)
                return newest[0][0] if newest else b"0", []
            entries = self._xread(client, {REQUESTS: after}, _REQUEST_WAIT_SECONDS).get(REQUESTS, [])
        return entries[-1][0] if entries else after, [fields[b"run"].decode() for _, fields in entries]

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    @contextmanager
    def _redis(self) -> Iterator[Any]:
        try:
            self._client = self._client or self._usual_client()
            yield self._client
        except FAILURES as error:
            if isinstance(error, redis.ReadOnlyError):
                self._client = None  # a new connection may lead to the new primary
            raise store_error(error, self.address) from None  # its own text may hold a password

    # A cluster does the rest differently.

    def _usual_client(self) -> Any:
        return self._connect(TIMEOUT_SECONDS)

    def _connect(self, timeout: float) -> Any:
        return redis.Redis.from_url(self.address.location, socket_timeout=timeout, **CLIENT_OPTIONS)

    def _key(self, prefix: str, run: str) -> str:
        return prefix + run

    def _written_keys(self, run: str) -> list[str]:
        return [EVENTS + run, STATE + run, INDEX]

    def _fetch_states(self, client: Any, runs: list[str]) -> list[tuple[str, Fields, float]]:
        """Each run, its state's fields, and the time on its server."""
        pipeline = client.pipeline(transaction=False)
        pipeline.time()
        for run in runs:
            pipeline.hgetall(STATE + run)
        (seconds, microseconds), *states = pipeline.execute()
        return [(run, fields, seconds + microseconds / 1e6) for run, fields in zip(runs, states, strict=True)]

    def _xread(self, client: Any, streams: Mapping[str, Place], wait: float) -> Streams:
        places = {key: place or b"0" for key, place in streams.items()}
        found = client.xread(places, PAGE_ENTRIES, math.ceil(wait * 1000) or None) if places else []
        return {key.decode(): entries for key, entries in found}


def run_script(client: Any, name: str, keys: list[str], arguments: list[Any]) -> Any:
    """redis-py's own way loads a script on every primary of a cluster, and so fails while any is down."""
    source, digest = _script(name)
    try:
        return client.evalsha(digest, len(keys), *keys, *arguments)
    except redis.exceptions.NoScriptError:
        return client.eval(source, len(keys), *keys, *arguments)


@cache
def _script(name: str) -> tuple[bytes, str]:
    source = files(__package__).joinpath(f"{name}.lua").read_bytes()
    return source, sha1(source, usedforsecurity=False).hexdigest()


def _log_request(client: Any, run: str) -> None:
    client.xadd(REQUESTS, {"run": run}, maxlen=_KEPT_REQUESTS)
    client.pexpire(REQUESTS, _REQUESTS_LIFETIME_MS)
