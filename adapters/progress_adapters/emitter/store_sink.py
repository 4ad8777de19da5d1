"""Write an emitter's events to a store, from a thread that also shows that the worker lives, and listens."""

import json
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from progress_adapters.emitter.sink import Listener, Sink
from progress_adapters.stores.address import Address, address_of
from progress_adapters.stores.base import PAGE_ENTRIES
from progress_adapters.stores.control import with_short_retries
from progress_adapters.stores.errors import RETRY_SECONDS, StoreError, with_retries
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.state import CLOSING, Asked, Batch, Receipt
from progress_adapters.stores.summary import RunSummary, Summariser
from progress_core import Event
from progress_core.events import ENDINGS, Note, Progress
from progress_core.json_values import dump
from progress_core.lifecycle import STAGE_ENDINGS

T = TypeVar("T")

_BATCH_BYTES = 256 * 1024
_BEATS_PER_SILENCE = 4
_LISTEN_AFTER_SECONDS = 0.1  # a run that is over by then needs no connection to listen on
_LOOK_SECONDS = 5  # in case a request was stored but its sender died before logging it
_REFUSALS = {
    "taken": "the run {} has another owner. Give each attempt a new id, or join the run with part=",
    "ended": "the run {} has ended already",
    "stopped": "the run {} was stopped",
    "lost": "the store has lost events of the run {} that it had confirmed",
}


def store_sink(url: str, run_id: str | None, *, joining: bool) -> Sink:
    return StoreSink(address_of(url), _first_batch(url, run_id, is_owner=not joining))


def claimed_sink(url: str, run_id: str) -> Sink | None:
    """The sink of a new run, which the store has by now, or None if the run has an owner already.

    Of any number of callers, one gets the sink. Blocks, and may raise `StoreError`.
    """
    first = _first_batch(url, run_id, is_owner=True)
    with open_store(url) as store:
        if with_short_retries(store, partial(store.append, first)) != "ok":
            return None
        return StoreSink(store.address, first)


def _first_batch(url: str, run_id: str | None, *, is_owner: bool) -> Batch:
    if not (run := address_of(url).run or run_id) or run.endswith("*") or run_id not in (None, run):
        raise ValueError("To emit to a store, name one run: with run_id=, or with ?run=ID in the URL.")
    return Batch(run, secrets.token_hex(8), is_owner)


class _Held(NamedTuple):
    """An event that waits to be stored, and what follows from it."""

    stored: bytes
    is_last: bool = False
    summary: RunSummary | None = None
    questions: tuple[tuple[str, Asked | None], ...] = ()


class StoreSink(Sink):
    """Closing an owner's sink ends its run, with or without an ending event."""

    has_way_back = True

    def __init__(self, address: Address, first: Batch) -> None:
        self._store = open_store(address)
        self._first = first
        self._summariser = Summariser(first.run_id)
        self._changed = threading.Condition()  # guards all that follows
        self._backlog: deque[_Held] = deque()
        self._backlog_bytes = 0
        self._has_ending = False
        self._closing = False
        self._failure: Exception | None = None
        self._listener: Listener | None = None
        self._asking: set[str] = set()  # the stages that have a question in the store
        self._unanswered: dict[str, Asked] = {}
        self._look_at = time.monotonic() + _LISTEN_AFTER_SECONDS
        self._was_stopped = False
        self._is_store_away = False
        self._thread = threading.Thread(target=self._run, name=f"store {first.run_id}", daemon=True)
        self._thread.start()

    def listen(self, listener: Listener) -> None:
        with self._changed:
            self._listener = listener
            self._changed.notify()

    def write(self, event: Event) -> None:
        stored = dump(event._replace(id=None, run=None).envelope()).encode()  # the store numbers the events
        is_last = event.name in ENDINGS and not isinstance(event.data, Note)
        is_verdict = is_last or (isinstance(event.data, Note) and event.data.error is not None)
        address = self._store.address
        with self._changed:
            if self._failure:
                raise self._failure
            if self._backlog_bytes > address.backlog_bytes and not is_verdict:
                behind = f"{address.backlog_bytes:,.0f} bytes behind (backlog_bytes)"
                raise BufferError(f"{address.name} is away or slow, and over {behind}")
            before = self._summariser.summary
            self._summariser.take(event)
            summary = None if self._summariser.summary is before else self._summariser.summary
            self._hold(_Held(stored, is_last, summary, self._questions_in(event)))

    def close(self) -> None:
        self.close_soon()
        self._thread.join()
        if self._failure:
            raise self._failure

    def close_soon(self) -> None:
        """`close`, without waiting for what is held to be delivered."""
        with self._changed:
            if self._first.is_owner and not self._has_ending:
                self._hold(_Held(CLOSING, is_last=True))
            self._closing = True
            self._changed.notify()

    def _hold(self, held: _Held) -> None:
        self._backlog.append(held)
        self._backlog_bytes += len(held.stored)
        self._has_ending |= held.is_last
        self._changed.notify()

    def _questions_in(self, event: Event) -> tuple[tuple[str, Asked | None], ...]:
        """The question that an event opens or closes, if any."""
        if not isinstance(progress := event.data, Progress):
            return ()
        stage = progress.stage
        if progress.status in STAGE_ENDINGS:
            if stage in self._asking:
                self._asking.remove(stage)
                self._unanswered.pop(stage, None)
                return ((stage, None),)
        elif progress.question:
            schema, waiting = dump(progress.question.schema), self._unanswered.get(stage)
            if waiting is None or waiting.schema != schema:
                self._asking.add(stage)
                self._unanswered[stage] = Asked(secrets.token_hex(8), schema)
                return ((stage, self._unanswered[stage]),)
        return ()

    def _run(self) -> None:
        try:
            with self._store, ExitStack() as subscription:
                self._deliver(subscription)
        except Exception as error:
            self._failure = error
            if self._listener:
                self._listener.delivery_failed(error)

    def _deliver(self, subscription: ExitStack) -> None:
        store, sent, is_subscribed = self._store, 0, False
        self._begin()
        beat_at = time.monotonic() + store.address.silence / _BEATS_PER_SILENCE
        while (batch := self._next_batch(sent, beat_at)) is not None:
            if batch.events or time.monotonic() >= beat_at:
                if self._append(batch) == "ok":
                    sent += len(batch.events)
                beat_at = time.monotonic() + store.address.silence / _BEATS_PER_SILENCE
                with self._changed:
                    self._backlog_bytes -= sum(len(self._backlog.popleft().stored) for _ in batch.events)
            if self._is_listening and time.monotonic() >= self._look_at:
                if not is_subscribed:
                    subscription.enter_context(store.listening(batch.run_id, self._ring))
                    is_subscribed = True
                self._look()

    def _begin(self) -> None:
        self._append(self._first)

    @property
    def _is_listening(self) -> bool:
        return self._listener is not None and not (self._closing or self._has_ending)

    def _next_batch(self, sent: int, beat_at: float) -> Batch | None:
        """Waits until there is something to send or to do. None once the sink is closed and empty."""
        with self._changed:
            while not (self._backlog or self._closing):
                due_at = min(beat_at, self._look_at) if self._is_listening else beat_at
                if (seconds := due_at - time.monotonic()) <= 0:
                    break
                self._changed.wait(seconds)
            if self._closing and not self._backlog:
                return None
            taken: list[_Held] = []
            size = 0
            for held in self._backlog:
                taken.append(held)
                size += len(held.stored)
                if held.is_last or size >= _BATCH_BYTES or len(taken) == PAGE_ENTRIES:
                    break
        return replace(
            self._first,
            sent=sent,
            events=[held.stored for held in taken],
            is_last=any(held.is_last for held in taken),
            summary=next((held.summary for held in reversed(taken) if held.summary), None),
            questions=dict(change for held in taken for change in held.questions),
        )

    def _append(self, batch: Batch) -> Receipt:
        receipt = self._with_retries(partial(self._store.append, batch))
        if receipt == "ended" and not batch.is_owner:
            self._look()
            if self._was_stopped:  # the owner heard it first, and no one misses the last words of a part
                return receipt
        if receipt != "ok":
            raise RuntimeError(_REFUSALS[receipt].format(dump(batch.run_id)))
        return receipt

    def _with_retries(self, call: Callable[[], T]) -> T:
        def attempt() -> T:
            try:
                outcome = call()
            except StoreError:
                self._is_store_away = True
                raise
            self._is_store_away = False
            return outcome

        return with_retries(attempt, self._store.address.wait)

    def _ring(self, run_id: str | None) -> None:
        with self._changed:
            self._look_at = 0
            self._changed.notify()

    def _look(self) -> None:
        """Tell the listener of a stop and of answers, each once."""
        run_id = self._first.run_id
        with self._changed:
            self._look_at = time.monotonic() + _LOOK_SECONDS
        try:
            state = self._store.states([run_id]).get(run_id)
        except StoreError:  # if it lasts, the next write reports it
            self._look_at = time.monotonic() + RETRY_SECONDS
            return
        if state is None:
            return
        if state.stop_requested and not self._was_stopped:
            self._was_stopped = True
            if self._listener:
                self._listener.stop_requested()
        for stage, answer in state.answers.items():
            with self._changed:
                asked = self._unanswered.get(stage)
                if asked is None or asked.id != answer.question_id:
                    continue
                del self._unanswered[stage]
            if self._listener:
                self._listener.answered(stage, json.loads(answer.value))


class KeepingSink(StoreSink):
    """For a run that is only watched here. It takes the first of `run_ids` that is free, and no answers.

    Its caller is an event loop, which looks at its properties instead of waiting in `close`.
    """

    def __init__(self, address: Address, run_ids: Iterator[str]) -> None:
        self.run_id: str | None = None  # once the store has the run
        self._other_ids = run_ids
        super().__init__(address, Batch(next(run_ids), secrets.token_hex(8), is_owner=True))

    @property
    def is_sending(self) -> bool:
        return self._thread.is_alive()

    @property
    def is_store_away(self) -> bool:
        return self._is_store_away

    @property
    def is_filling_up(self) -> bool:
        return self._backlog_bytes > self._store.address.backlog_bytes / 4

    def _begin(self) -> None:
        while not self._claim(self._first):
            self._first = replace(self._first, run_id=next(self._other_ids))
        self.run_id = self._first.run_id

    def _claim(self, first: Batch) -> bool:
        # A run that has only parts so far would accept us as its owner.
        if self._with_retries(partial(self._store.states, [first.run_id])):
            return False
        return self._with_retries(partial(self._store.append, first)) == "ok"

    def _questions_in(self, event: Event) -> tuple[tuple[str, Asked | None], ...]:
        return ()
