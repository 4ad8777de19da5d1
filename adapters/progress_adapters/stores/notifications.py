"""One thread that follows a store's log for the whole process, so that idle runs cost nothing."""

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from progress_adapters.stores.errors import RETRY_SECONDS, StoreError

Callback = Callable[[str | None], None]  # is given the run that has news, or None if any may have
Log = Callable[[Any, Any], tuple[Any, list[str]]]  # a method like `Store._requests`

_lock = threading.Lock()
_followed: dict[Hashable, dict[str | None, list[Callback]]] = {}  # each log's subscribers, by run


@contextmanager
def subscribed(store: Any, log: Log, run_id: str | None, callback: Callback) -> Iterator[None]:
    """Be called back when the log names the run, or with None any run. The callback must not block."""
    key = store.address.location, log
    with _lock:
        if key not in _followed:
            arguments = key, type(store)(store.address), log
            threading.Thread(target=_follow, args=arguments, name="store notifications", daemon=True).start()
        subscribers = _followed.setdefault(key, {})
        subscribers.setdefault(run_id, []).append(callback)
    try:
        yield
    finally:
        with _lock:
            subscribers[run_id].remove(callback)
            if not subscribers[run_id]:
                del subscribers[run_id]


def _follow(key: Hashable, store: Any, log: Log) -> None:
    offset = None
    with store:
        while _is_needed(key):
            try:
                is_fresh, (offset, runs) = offset is None, log(store, offset)
            except StoreError:
                offset = None
                time.sleep(RETRY_SECONDS)
                continue
            with _lock:
                subscribers = _followed[key]
                calls: list[tuple[Callback, str | None]] = [
                    (callback, run)
                    for run in set(runs)
                    for callback in (*subscribers.get(run, ()), *subscribers.get(None, ()))
                ]
                if is_fresh:  # anything may have been missed
                    calls = [(callback, None) for callbacks in subscribers.values() for callback in callbacks]
            for callback, run in calls:
                callback(run)


def _is_needed(key: Hashable) -> bool:
    with _lock:
        if not _followed[key]:
            del _followed[key]
        return key in _followed


def _forget_the_parents_threads() -> None:
    global _lock
    _lock = threading.Lock()
    _followed.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_threads)
