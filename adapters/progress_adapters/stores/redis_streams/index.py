"""The indexes, as sorted sets of ids. In a cluster they share a slot, which is not that of any run.

So they cannot change in one step with a run. A run enters them before its change and leaves them after it,
and a listing checks each run that they name.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any, get_args

from progress_adapters.stores.base import PAGE_ENTRIES, Offset
from progress_adapters.stores.errors import StoreError
from progress_adapters.stores.indexes import ALL, ANSWERED, WAITING, indexes_of
from progress_adapters.stores.redis_streams.client import Client
from progress_adapters.stores.state import State
from progress_core import RunStatus
from progress_core.json_values import dump

FORMAT = 2
PREFIX = "agent-progress:{index}:"
_OWN_KEYS = _ALL, _IDS, _COUNTERS, _EXPIRING, _LABELS = [
    PREFIX + name for name in (ALL, "ids", "counters", "expiring", "labels")
]
_UNLABELLED = {ALL, ANSWERED, WAITING, *(f"status:{status}" for status in get_args(RunStatus))}


class Index:
    def __init__(self, client: Client, name: str) -> None:
        self._client = client
        self._name = name

    def check_format(self) -> None:
        version = int(self._on(PREFIX + "format", "HGETALL").get(b"version", FORMAT))  # later ones will say
        if version > FORMAT:
            raise StoreError(
                f"{self._name} has format {version}, from a newer agent-progress. Upgrade to use it."
            )

    def enter(self, before: State | None, after: State, score: int | None = None) -> None:
        if entered := indexes_of(after) - indexes_of(before):
            lifetime = after.lifetime
            expiry = {} if lifetime is None else _expiry(after, after.now + lifetime)
            task = {"is_new": before is None, "score": str(score) if score else False, **expiry}
            self._keep(after.summary.run_id, task, entered=entered)

    def leave(self, before: State | None, after: State, counters: list[int]) -> None:
        left = indexes_of(before) - indexes_of(after)
        # An answered pause enters no index when it begins to expire.
        expiry = _expiry(after, after.now + after.lifetime) if left and after.lifetime is not None else {}
        if left or counters:
            self._keep(after.summary.run_id, {"counters": counters, **expiry}, left=left)

    def expire(self, state: State, due: float) -> int:
        """Have the run looked at again at that time, and forgotten if it is gone. Gives the time as noted."""
        self._keep(state.summary.run_id, expiry := _expiry(state, due))
        return int(expiry["due"])

    def due(self, now: float) -> list[tuple[str, int]]:
        found = self._on(_EXPIRING, "ZRANGEBYSCORE", 0, round(now * 1000), "WITHSCORES", "LIMIT", 0, 2)
        return list(_pairs(found))

    def forget(self, run_id: str, due: int, counters: list[int]) -> None:
        labelled = json.loads(self._on(_LABELS, "HGET", run_id) or "[]")
        self._keep(run_id, {"forgets": due, "counters": counters}, left=[*labelled, *_UNLABELLED])

    def counter(self, number: int) -> int:
        return int(self._on(_COUNTERS, "HGET", number) or 0)

    def arrivals(self, after: Offset) -> list[tuple[Offset, str]]:
        found = self._on(
            _ALL, "ZRANGEBYSCORE", f"({after or 0}", "+inf", "WITHSCORES", "LIMIT", 0, PAGE_ENTRIES
        )
        return [(score, run_id) for run_id, score in _pairs(found)]

    def newest(self, indexes: list[str], prefix: str, before: str | None, page: int) -> Iterator[str]:
        keys, below = [PREFIX + name for name in indexes], 2.0**62
        if before is not None and not (below := self._on(_ALL, "ZSCORE", before)):
            raise KeyError(before)
        found: Iterable[tuple[str, int]]
        if len(keys) > 1:
            command = "ZINTER", len(keys), *keys, "AGGREGATE", "MAX", "WITHSCORES"
            found = reversed(list(_pairs(self._client.call(_ALL, *command))))
        elif prefix and indexes == [ALL]:
            ids = self._on(_IDS, "ZRANGEBYLEX", f"[{prefix}", f"({prefix}".encode() + b"\xff")
            scores = self._on(_ALL, "ZMSCORE", *ids) if ids else []
            scored = [
                (run_id.decode(), int(float(score or 0))) for run_id, score in zip(ids, scores, strict=True)
            ]
            found = sorted(scored, key=lambda pair: -pair[1])
        else:
            found = self._backwards(keys[0], int(below), page)
        return (
            run_id
            for run_id, score in found
            if score < below and run_id != before and run_id.startswith(prefix)
        )

    def _backwards(self, key: str, below: int, page: int) -> Iterator[tuple[str, int]]:
        while True:
            found = list(
                _pairs(self._on(key, "ZREVRANGEBYSCORE", f"({below}", 0, "WITHSCORES", "LIMIT", 0, page))
            )
            yield from found
            if len(found) < page:
                return
            below, page = found[-1][1], min(2 * page, PAGE_ENTRIES)

    def _on(self, key: str, command: str, *arguments: Any) -> Any:
        return self._client.call(key, command, key, *arguments)

    def _keep(
        self, run_id: str, task: dict[str, Any], entered: Iterable[str] = (), left: Iterable[str] = ()
    ) -> None:
        entering, leaving = ([PREFIX + name for name in names] for names in (entered, left))
        self._client.script(
            "index", [*_OWN_KEYS, *entering, *leaving], run_id, dump(task | {"entered": len(entering)})
        )


def _expiry(state: State, due: float) -> dict[str, Any]:
    return {"due": str(round(due * 1000)), "labels": dump(sorted(indexes_of(state) - _UNLABELLED))}


def _pairs(flat: list[bytes]) -> Iterator[tuple[str, int]]:
    return ((run_id.decode(), int(float(score))) for run_id, score in zip(flat[::2], flat[1::2], strict=True))
