"""One thread that follows a store's log for the whole process, so that idle runs cost nothing."""

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from progress_adapters.stores.base import Place, Store
from progress_adapters.stores.errors import RETRY_SECONDS, StoreError

S = TypeVar("S", bound=Store)
Ring = Callable[[str | None], None]  # is given the run that has news, or None if any may have
Log = Callable[[S, Place], tuple[Place, list[str]]]  # a method like `Store.requests`

_lock = threading.Lock()
_bells: dict[Hashable, dict[str | None, list[Ring]]] = {}  # each has a thread, and its subscribers by run


@contextmanager
def subscribed(store: S, log: Log[S], run_id: str | None, ring: Ring) -> Iterator[None]:
    """Have `ring` called when the log names the run, or with None any run. It must not block."""
    key = store.address.location, log
    with _lock:
        if key not in _bells:
            own_store = type(store)(store.address)
            threading.Thread(target=_follow, args=(key, own_store, log), name="bell", daemon=True).start()
        subscribers = _bells.setdefault(key, {})
        subscribers.setdefault(run_id, []).append(ring)
    try:
        yield
    finally:
        with _lock:
            subscribers[run_id].remove(ring)
            if not subscribers[run_id]:
                del subscribers[run_id]


def _follow(key: Hashable, store: Store, log: Log[Any]) -> None:
    place = None
    with store:
        while _is_needed(key):
            try:
                is_fresh, (place, runs) = place is None, log(store, place)
            except StoreError:
                place = None
                time.sleep(RETRY_SECONDS)
                continue
            with _lock:
                subscribers = _bells[key]
                calls: list[tuple[Ring, str | None]] = [
                    (ring, run)
                    for run in set(runs)
                    for ring in (*subscribers.get(run, ()), *subscribers.get(None, ()))
                ]
                if is_fresh:  # anything may have been missed
                    calls = [(ring, None) for rings in subscribers.values() for ring in rings]
            for ring, run in calls:
                ring(run)


def _is_needed(key: Hashable) -> bool:
    with _lock:
        if not _bells[key]:
            del _bells[key]
        return key in _bells


def _forget_the_parents_threads() -> None:
    global _lock
    _lock = threading.Lock()
    _bells.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_threads)
