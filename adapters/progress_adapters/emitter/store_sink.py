"""Write an emitter's events to Redis, from a thread that also shows that the worker lives."""

import secrets
import threading
import time
from collections import deque
from importlib.resources import files
from itertools import islice
from typing import Any

from progress_adapters.extras import needing

with needing("redis", "A redis:// URL"):
    import redis

from progress_adapters.emitter.sink import Sink
from progress_adapters.stores.redis_streams.address import RETRY_SECONDS, Address, address_of, may_pass
from progress_adapters.stores.redis_streams.layout import EVENTS, INDEX, STATE
from progress_core import Event
from progress_core.events import ENDINGS
from progress_core.json_values import dump

_APPEND = files("progress_adapters.stores.redis_streams").joinpath("append.lua").read_bytes()
_BATCH_EVENTS = 500
_BEATS_PER_SILENCE = 4
_REFUSALS = {
    b"taken": "the run {} has another owner. Give each attempt a new id, or join the run with part=",
    b"ended": "the run {} has ended already",
    b"lost": "Redis has lost events of the run {} that it had confirmed",
}


def store_sink(url: str, run_id: str | None, *, joining: bool) -> Sink:
    return RedisSink(address_of(url), run_id, joining=joining)


class RedisSink(Sink):
    def __init__(self, address: Address, run_id: str | None, *, joining: bool) -> None:
        if not (run := address.run or run_id) or run.endswith("*") or run_id not in (None, run):
            raise ValueError("To emit to Redis, name one run: with run_id=, or with ?run=ID in the URL.")
        self._address = address
        self._run = run
        self._role = "part" if joining else "owner"
        self._writer = secrets.token_hex(8)
        self._changed = threading.Condition()
        self._backlog: deque[bytes] = deque()
        self._backlog_bytes = 0
        self._has_ending = False
        self._closing = False
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._deliver, name=f"redis {run}", daemon=True)
        self._thread.start()

    def write(self, event: Event) -> None:
        stored = dump(event._replace(id=None, run=None).envelope()).encode()  # Redis numbers the events
        with self._changed:
            if self._failure:
                raise self._failure
            if self._backlog_bytes > self._address.backlog_bytes and event.name not in ENDINGS:
                behind = f"{self._address.backlog_bytes:,.0f} bytes behind (backlog_bytes)"
                raise BufferError(f"Redis at {self._address.server} is away or slow, and over {behind}")
            self._backlog.append(stored)
            self._backlog_bytes += len(stored)
            self._has_ending = event.name in ENDINGS
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()
        if self._failure:
            raise self._failure

    def _deliver(self) -> None:
        try:
            with self._address.client() as client:
                sent = 0
                self._append(client, sent, [], ending=False)
                while (batch := self._next_batch()) is not None:
                    events, ending = batch
                    self._append(client, sent, events, ending=ending)
                    sent += len(events)
                    with self._changed:
                        self._backlog_bytes -= sum(len(self._backlog.popleft()) for _ in events)
        except Exception as error:
            self._failure = error

    def _next_batch(self) -> tuple[list[bytes], bool] | None:
        """The events to send, and whether they end the run. No events, if it is time for a sign of life."""
        with self._changed:
            beat = self._address.silence / _BEATS_PER_SILENCE
            self._changed.wait_for(lambda: self._backlog or self._closing, beat)
            if self._closing and not self._backlog:
                return None
            events = list(islice(self._backlog, _BATCH_EVENTS))
            return events, self._has_ending and len(events) == len(self._backlog)

    def _append(self, client: redis.Redis, sent: int, events: list[bytes], *, ending: bool) -> None:
        """The script knows how many events each writer has stored, so sending a batch again is safe."""
        address = self._address
        keys = [EVENTS + self._run, STATE + self._run, INDEX]
        lifetimes = round(address.silence * 1000), round(address.keep * 1000)
        arguments: list[Any] = [self._run, self._writer, self._role, sent, int(ending), *lifetimes, *events]
        deadline = time.monotonic() + address.wait
        while True:
            try:
                answer = client.register_script(_APPEND)(keys, arguments)
                break
            except redis.RedisError as error:
                if not may_pass(error) or time.monotonic() >= deadline:
                    raise ConnectionError(address.explain(error)) from None  # its text may hold a password
                time.sleep(RETRY_SECONDS)
        if answer != b"ok":
            raise RuntimeError(_REFUSALS[answer].format(dump(self._run)))
