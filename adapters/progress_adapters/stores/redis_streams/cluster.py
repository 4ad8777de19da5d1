"""Redis Cluster. A run's keys share a slot, and the index and the log of requests each have their own."""

import math
import os
import time
from collections.abc import Mapping
from typing import Any
from weakref import WeakValueDictionary

from redis.backoff import NoBackoff
from redis.cluster import ClusterNode, RedisCluster
from redis.retry import Retry

from progress_adapters.stores.base import PAGE_ENTRIES, Batch, Place, Receipt
from progress_adapters.stores.redis_streams.layout import EVENTS, INDEX, STATE, Fields
from progress_adapters.stores.redis_streams.store import (
    CLIENT_OPTIONS,
    TIMEOUT_SECONDS,
    RedisStore,
    Streams,
    run_script,
)

_POLL_SECONDS = 0.1  # one XREAD cannot wait on several slots

# A client learns the cluster's layout and commands when it is made, so a process's stores share one.
_clients: "WeakValueDictionary[tuple[int, str], RedisCluster]" = WeakValueDictionary()


class ClusterStore(RedisStore):
    def append(self, batch: Batch) -> Receipt:
        receipt = super().append(batch)
        if receipt == "lost" or not batch.sent:  # the store may have had no such run
            self._index(batch.run_id)
        return receipt

    def _index(self, run: str) -> None:
        """Adds the run at least once. Readers pass over a second entry."""
        state = self._key(STATE, run)
        with self._redis() as client:
            if client.hexists(state, "indexed"):
                return
            for place, fields in client.xrange(INDEX, count=2):  # as `append.lua` does on one server
                if not client.exists(self._key(STATE, fields[b"run"].decode())):
                    client.xdel(INDEX, place)
            client.xadd(INDEX, {"run": run})
            run_script(client, "flag", [state], ["indexed"])

    def close(self) -> None:
        self._client = None

    def _usual_client(self) -> Any:
        key = os.getpid(), self.address.location
        return _clients.get(key) or _clients.setdefault(key, self._connect(TIMEOUT_SECONDS))

    def _connect(self, timeout: float) -> Any:
        return RedisCluster.from_url(
            self.address.location,
            startup_nodes=[ClusterNode(*seed) for seed in self.address.seeds[1:]],  # type: ignore[no-untyped-call]
            require_full_coverage=False,
            retry=Retry(NoBackoff(), 0),  # the store's callers decide how long to try
            socket_timeout=timeout,
            **CLIENT_OPTIONS,
        )

    def _key(self, prefix: str, run: str) -> str:
        return f"{prefix}{{run:{run}}}"  # the word keeps the tag from being empty, whatever the id

    def _written_keys(self, run: str) -> list[str]:
        return [self._key(EVENTS, run), self._key(STATE, run)]

    def _fetch_states(self, client: Any, runs: list[str]) -> list[tuple[str, Fields, float]]:
        keys = [self._key(STATE, run) for run in runs]
        pipeline = client.pipeline()
        for key in keys:
            pipeline.hgetall(key)
        asked_at = time.monotonic()
        states = pipeline.execute()
        nodes = [client.get_node_from_key(key) for key in keys]
        clocks = {}
        for name, node in {node.name: node for node in nodes}.items():
            seconds, microseconds = client.time(target_nodes=node)
            clocks[name] = seconds + microseconds / 1e6 - (time.monotonic() - asked_at)
        return [
            (run, fields, clocks[node.name]) for run, fields, node in zip(runs, states, nodes, strict=True)
        ]

    def _xread(self, client: Any, streams: Mapping[str, Place], wait: float) -> Streams:
        if len(streams) == 1:
            [(key, place)] = streams.items()
            block = ["BLOCK", math.ceil(wait * 1000)] if wait else []
            command = ["XREAD", "COUNT", PAGE_ENTRIES, *block, "STREAMS", key, place or b"0"]
            found = client.execute_command(*command, target_nodes=client.get_node_from_key(key))
            return {key: found[0][1]} if found else {}
        time.sleep(min(wait, _POLL_SECONDS))
        pipeline = client.pipeline()
        for key, place in streams.items():
            pipeline.xrange(key, b"(" + place if place else "-", count=PAGE_ENTRIES)
        return {key: entries for key, entries in zip(streams, pipeline.execute(), strict=True) if entries}
