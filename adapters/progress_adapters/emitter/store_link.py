"""A process's link to one store, shared by all its runs, so that a run costs no thread and no connection."""

import os
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from typing import Protocol

from progress_adapters.stores.address import Address
from progress_adapters.stores.errors import RETRY_SECONDS
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.state import State

_SENDING_THREADS = 4
_BEATS_PER_SILENCE = 4
_LOOK_SECONDS = 5  # in case a request was stored but its sender died before announcing it
_LISTEN_AFTER_SECONDS = 0.1  # a run that is over by then needs no connection to listen on

_lock = threading.RLock()  # guards `_links`, and all that a link holds
_links: dict[Address, "StoreLink"] = {}


class Writer(Protocol):
    """One run's end of the link."""

    @property
    def confirmed_id(self) -> str | None:
        """The run's id, once the store has it."""

    def send(self) -> bool:
        """Make one write, if only an empty one. False if that is to be tried again in a moment."""

    def hear(self, state: State | None) -> None:
        """The run as the store has it. Must not block."""


def link_for(address: Address, writer: Writer) -> "StoreLink":
    """The link to that store, which serves `writer` until it leaves."""
    address = replace(address, run=None)
    with _lock:
        link = _links.get(address) or _links.setdefault(address, StoreLink(address))
        link.join(writer)
    return link


class StoreLink:
    """A few threads send for the writers in turn. One more shows that they live, and listens for them.

    The threads end, and the connections close, once the last writer has left.
    """

    def __init__(self, address: Address) -> None:
        self.store = open_store(address)
        self._writers: set[Writer] = set()
        self._due: dict[Writer, None] = {}  # in the order of their turns
        self._sending: set[Writer] = set()
        self._to_retry: set[Writer] = set()
        self._announced: set[str | None] = set()  # the runs with a new request. None stands for all.
        self._threads = 0
        self._is_closed = False
        self._has_due = threading.Condition(_lock)
        self._has_news = threading.Event()

    def join(self, writer: Writer) -> None:
        self._writers.add(writer)
        if self._threads <= min(len(self._writers), _SENDING_THREADS):
            for job in [self._send] if self._threads else [self._watch, self._send]:
                threading.Thread(target=job, name="store link", daemon=True).start()
                self._threads += 1

    def leave(self, writer: Writer) -> None:
        with _lock:
            self._writers.discard(writer)
            self._due.pop(writer, None)
            if not self._writers:
                self._has_news.set()

    def wake(self, writer: Writer) -> None:
        """Have `writer.send` called soon."""
        with _lock:
            if writer in self._writers and writer not in self._due and writer not in self._to_retry:
                self._due[writer] = None
                self._has_due.notify()

    def look(self, run_id: str | None) -> None:
        """Have the writers of this run, or with None of all, `hear` its state soon."""
        with _lock:
            self._announced.add(run_id)
        self._has_news.set()

    def _send(self) -> None:
        while writer := self._next_due():
            has_sent = writer.send()
            with _lock:
                self._sending.remove(writer)
                if not has_sent:
                    self._due.pop(writer, None)
                    self._to_retry.add(writer)

    def _next_due(self) -> Writer | None:
        with _lock:
            while not self._is_closed:
                if writer := next((due for due in self._due if due not in self._sending), None):
                    del self._due[writer]
                    self._sending.add(writer)
                    return writer
                self._has_due.wait()
        return None

    def _watch(self) -> None:
        with self.store, ExitStack() as subscription:
            time.sleep(_LISTEN_AFTER_SECONDS)
            if not self._close_if_unused():
                subscription.enter_context(self.store.listening(None, self.look))
                self._keep_watch()

    def _keep_watch(self) -> None:
        beat_seconds = self.store.address.silence / _BEATS_PER_SILENCE
        beat_at = look_at = retry_at = 0.0
        while not self._close_if_unused():
            now = time.monotonic()
            self._has_news.clear()
            with _lock:
                announced, self._announced = self._announced, set()
                if now >= retry_at:
                    retry_at, retried, self._to_retry = now + RETRY_SECONDS, self._to_retry, set()
                    for writer in retried:
                        self.wake(writer)
            if now >= beat_at:
                beat_at = now + beat_seconds
                self._beat()
            if now >= look_at or None in announced:
                look_at = now + _LOOK_SECONDS
                self._tell(self._confirmed())
            elif announced:
                self._tell({writer: run for writer, run in self._confirmed().items() if run in announced})
            self._has_news.wait(min(RETRY_SECONDS, beat_seconds))

    def _confirmed(self) -> dict[Writer, str]:
        with _lock:
            return {writer: run_id for writer in self._writers if (run_id := writer.confirmed_id)}

    def _beat(self) -> None:
        writers = self._confirmed()
        try:
            self.store.beat(set(writers.values()))
        except Exception:  # each finds out by a write of its own whether its run is affected
            for writer in writers:
                self.wake(writer)

    def _tell(self, writers: dict[Writer, str]) -> None:
        try:
            states = self.store.states(set(writers.values())) if writers else {}
        except Exception:  # if it lasts, a write reports it
            with _lock:
                self._announced.update(writers.values())
            return
        for writer, run_id in writers.items():
            writer.hear(states.get(run_id))

    def _close_if_unused(self) -> bool:
        with _lock:
            if not self._writers:
                self._is_closed = True
                del _links[self.store.address]
                self._has_due.notify_all()
            return self._is_closed


def _forget_the_parents_links() -> None:
    global _lock
    _lock = threading.RLock()
    _links.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_links)
