"""Write an emitter's events to a store, and hear the stops and answers that viewers leave there."""

import json
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from progress_adapters.emitter.errors import RunRefusedError, StoppedError
from progress_adapters.emitter.sink import Listener, Pause, Sink, ends_the_run
from progress_adapters.emitter.store_link import StoreLink, link_for
from progress_adapters.stores.address import Address, address_of
from progress_adapters.stores.base import PAGE_ENTRIES
from progress_adapters.stores.control import Checking
from progress_adapters.stores.errors import StoreError, with_retries
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.state import CLOSING, Answer, Asked, Batch, Receipt, State
from progress_adapters.stores.summary import RunSummary, Summariser, checked_id, checked_labels, checked_title
from progress_core import Event, Question, RunStatus
from progress_core.events import ENDINGS, Note, Progress
from progress_core.json_values import dump
from progress_core.lifecycle import STAGE_ENDINGS
from progress_core.view import DEADLINE

_BATCH_BYTES = 256 * 1024
_REFUSALS = {
    "taken": "the run {} has another owner. Give each attempt a new id, or join the run with part=",
    "ended": "the run {} has ended already",
    "stopped": "the run {} was stopped",
    "lost": "the store has lost events of the run {} that it had confirmed",
    "relabelled": "the run {} was queued with other values for these labels",
}

_Questions = tuple[tuple[str, Asked | None], ...]  # by stage: opened, or closed


def store_sink(
    url: str,
    run_id: str | None,
    *,
    is_part: bool = False,
    title: str | None = None,
    labels: Mapping[str, str] | None = None,
) -> "StoreSink":
    address = address_of(url)
    if not (run := address.run or run_id) or run.endswith("*") or run_id not in (None, run):
        raise ValueError("To emit to a store, name one run: with run_id=, or with ?run=ID in the URL.")
    return StoreSink(address, checked_id(run), is_part=is_part, title=title, labels=labels)


class _Held(NamedTuple):
    """An event that waits to be stored, and what follows from it."""

    stored: bytes
    is_last: bool = False
    summary: RunSummary | None = None
    questions: _Questions = ()
    state: str | None = None


class StoreSink(Sink):
    """Closing an owner's sink ends its run, with or without an ending event."""

    has_way_back = True

    def __init__(
        self,
        address: Address,
        run_id: str,
        *,
        is_part: bool = False,
        title: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        open_store(address).close()  # a missing extra is told now
        self.confirmed_id: str | None = None
        self._address = address
        self._claim = Batch(
            run_id,
            secrets.token_hex(8),
            is_owner=not is_part,
            title=checked_title(title),
            labels=checked_labels(labels),
        )
        self._summariser = Summariser(run_id)
        self._changed = threading.Condition()  # guards all that follows
        self._joined: StoreLink | None = None
        self._is_open = False
        self._backlog: deque[_Held] = deque()
        self._backlog_bytes = 0
        self._sent = 0  # events that the store has confirmed
        self._unconfirmed_batch: Batch | None = None
        self._failing_since: float | None = None
        self._has_ending = False
        self._is_closing = False
        self._is_finished = False
        self._failure: Exception | None = None
        self._listener: Listener | None = None
        self._was_stopped = False
        self._asking: set[str] = set()  # the stages that have a question in the store
        self._unanswered: dict[str, Asked] = {}
        self._checking: dict[str, Checking] = {}
        self._answer_ids: dict[str, str] = {}
        self._pause: Pause | None = None

    @property
    def _link(self) -> StoreLink:
        with self._changed:
            self._joined = self._joined or link_for(self._address, self)
            return self._joined

    # Beginning

    def listen(self, listener: Listener) -> None:
        with self._changed:
            self._listener = listener
            if self._was_stopped:
                listener.stop_requested()

    @property
    def is_open(self) -> bool:
        return self._is_open

    def open(self) -> None:
        """Raises `RunRefusedError`, `StoppedError`, or `StoreError` if the store stays away."""
        if not self._is_open:
            with self._finishing_if_raising():
                self._begin("running", self._address.wait)

    def claim(self, status: RunStatus, patience: float, *, may_be_repeated: bool) -> None:
        """`open`, for a caller who cannot wait long. With `idle`, the work begins only at `open`.

        If the call `may_be_repeated`, a `StoreError` has to leave the run free for any process. So only a
        first, harmless write may raise one: a claim whose reply is lost may have been taken, and is kept up.
        """
        with self._finishing_if_raising():
            if may_be_repeated:
                with_retries(partial(self._link.store.announce, self._claim), patience)
            try:
                self._begin(status, patience)
            except StoreError as error:
                if not (may_be_repeated and error.may_pass):
                    raise
                self._link.wake(self)

    @contextmanager
    def _finishing_if_raising(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._finish(error if isinstance(error, Exception) else None)
            raise

    def _begin(self, status: RunStatus, patience: float) -> None:
        if self._failure:
            raise self._failure
        store, run_id = self._link.store, self._claim.run_id

        def attempt() -> Receipt:
            joined = None if self._claim.is_owner else store.states([run_id]).get(run_id)
            if joined and (joined.stop_requested or joined.is_closed):
                return "stopped" if joined.stop_requested else "ended"
            return store.append(replace(self._claim, summary=RunSummary(run_id, status)))

        receipt = with_retries(attempt, patience)
        if receipt == "stopped" and self.confirmed_id:  # while it waited its turn, so the ending is ours
            self._tell_of_stop()
        elif receipt == "stopped":
            raise StoppedError("The run was stopped before it began.")
        elif receipt != "ok":
            raise self._refusal(receipt)
        self._is_open = status == "running"
        self._confirm()

    def _confirm(self) -> None:
        self.confirmed_id = self._claim.run_id
        self._link.look(self.confirmed_id)  # a stop may have come while its claim was on the way back

    def _refusal(self, receipt: Receipt) -> RunRefusedError:
        return RunRefusedError(_REFUSALS[receipt].format(dump(self._claim.run_id)))

    # Writing

    def write(self, event: Event) -> None:
        kept = event._replace(id=None, run=None)  # the store numbers the events
        if isinstance(event.data, Progress) and (question := event.data.question):
            kept = kept._replace(data=event.data.model_copy(update={"question": question.without_preview()}))
        stored = dump(kept.envelope()).encode()
        is_last = event.name in ENDINGS and not isinstance(event.data, Note)
        with self._changed:
            if self._failure:
                raise self._failure
            if self._backlog_bytes > self._address.backlog_bytes and not ends_the_run(event):
                behind = f"{self._address.backlog_bytes:,.0f} bytes behind (backlog_bytes)"
                raise BufferError(f"{self._address.name} is away or slow, and over {behind}")
            before = self._summariser.summary
            self._summariser.take(event)
            summary = None if self._summariser.summary is before else self._summariser.summary
            held = _Held(stored, is_last, summary, self._questions_in(event))
            if is_last and (pause := self._pause):
                asked = _asked(pause.question, Checking(answer_class=pause.answer_class))
                private = {"state": pause.state, "message": asked.message, "answer_class": pause.answer_class}
                held = held._replace(questions=((pause.stage_key, asked),), state=dump(private))
            self._hold(held)

    def keep(self, pause: Pause) -> None:
        self._pause = pause

    def close(self) -> None:
        self.close_soon()
        with self._changed:
            self._changed.wait_for(lambda: self._is_finished)
        if self._failure:
            raise self._failure

    def close_soon(self) -> None:
        """`close`, without waiting for what is held to be delivered."""
        with self._changed:
            if self._is_finished:
                return
            self._is_closing = True
            if self._claim.is_owner and not self._has_ending:
                self._hold(_Held(CLOSING, is_last=True))
            elif not self._backlog:
                self._finish(None)

    def flush(self, seconds: float | None = None) -> None:
        """Wait until the store has all that was written so far, or the sink has given up."""
        with self._changed:
            written = self._sent + len(self._backlog)
            self._changed.wait_for(lambda: self._sent >= written or self._is_finished, seconds)

    def _hold(self, held: _Held) -> None:
        self._backlog.append(held)
        self._backlog_bytes += len(held.stored)
        self._has_ending |= held.is_last
        if len(self._backlog) == 1:
            self._link.wake(self)

    def send(self) -> bool:
        began_at = time.monotonic()
        try:
            self._send_a_batch()
        except Exception as error:
            self._failing_since = self._failing_since or began_at
            has_time = time.monotonic() - self._failing_since < self._address.wait
            if isinstance(error, StoreError) and error.may_pass and has_time:
                return False
            self._finish(error)
        self._failing_since = None
        return True

    def _send_a_batch(self) -> None:
        # A batch whose reply was lost is repeated as it was, since the store takes a repeat as a whole.
        batch = self._unconfirmed_batch = self._unconfirmed_batch or self._next_batch()
        store = self._link.store
        receipt = store.append(batch)
        if receipt == "ended" and not batch.is_owner:
            self.hear(store.states([batch.run_id]).get(batch.run_id))
        # If the owner heard of a stop first, no one misses the last words of a part.
        if receipt != "ok" and not (receipt == "ended" and self._was_stopped):
            raise self._refusal(receipt)
        with self._changed:
            self._unconfirmed_batch = None
            self._sent += len(batch.events)
            self._backlog_bytes -= sum(len(self._backlog.popleft().stored) for _ in batch.events)
            self._changed.notify_all()
            if not self.confirmed_id:
                self._confirm()
            if self._backlog:
                self._link.wake(self)
            elif self._is_closing:
                self._finish(None)

    def _next_batch(self) -> Batch:
        taken: list[_Held] = []
        size = 0
        with self._changed:
            for held in self._backlog:
                taken.append(held)
                size += len(held.stored)
                if held.is_last or size >= _BATCH_BYTES or len(taken) == PAGE_ENTRIES:
                    break
        return replace(
            self._claim,
            sent=self._sent,
            events=[held.stored for held in taken],
            is_last=any(held.is_last for held in taken),
            summary=next((held.summary for held in reversed(taken) if held.summary), None),
            questions=dict(change for held in taken for change in held.questions),
            state=taken[-1].state if taken else None,
        )

    def _finish(self, failure: Exception | None) -> None:
        with self._changed:
            self._failure, self._is_finished = self._failure or failure, True
            self._link.leave(self)
            self._changed.notify_all()
            if failure and self._listener:
                self._listener.delivery_failed(failure)

    # Stops and answers

    def hear(self, state: State | None) -> None:
        if state is None:  # a write will tell whether the store has lost the run
            self._link.wake(self)
            return
        for stage, answer in state.answers.items():  # the store takes none after a stop, so these came first
            self._tell_of_answer(stage, answer)
        if state.stop_requested:
            self._tell_of_stop()

    def _tell_of_stop(self) -> None:
        with self._changed:
            is_news, self._was_stopped = not self._was_stopped, True
            if is_news and self._listener:
                self._listener.stop_requested()

    def _tell_of_answer(self, stage: str, answer: Answer) -> None:
        with self._changed:
            asked = self._unanswered.get(stage)
            if not (asked and asked.id == answer.question_id and self._listener):
                return
            del self._unanswered[stage]
            self._answer_ids[stage] = answer.id
            self._listener.answered(stage, json.loads(answer.value))

    def withdraw(self, stage_key: str) -> None:
        self.flush()  # or the question could reach the store after its withdrawal
        if (asked := self._unanswered.get(stage_key)) and not self._is_finished:
            store, run_id = self._link.store, self._claim.run_id
            if answer := with_retries(
                lambda: store.withdraw(run_id, stage_key, asked.id), self._address.wait
            ):
                self._tell_of_answer(stage_key, answer)

    def may_refuse(self, stage_key: str) -> None:
        self._checking[stage_key] = Checking(by_worker=True)

    def refuse(self, stage_key: str, reason: str) -> None:
        self._checking[stage_key] = Checking(True, self._answer_ids[stage_key], reason)

    def _questions_in(self, event: Event) -> _Questions:
        """The question that an event opens or closes, if any."""
        if not isinstance(progress := event.data, Progress):
            return ()
        stage = progress.stage
        if progress.status in STAGE_ENDINGS:
            if stage in self._asking:
                self._asking.remove(stage)
                for by_stage in self._unanswered, self._checking, self._answer_ids:
                    by_stage.pop(stage, None)
                return ((stage, None),)
        elif progress.question:
            asked = _asked(progress.question, self._checking.get(stage, Checking()))
            if (waiting := self._unanswered.get(stage)) is None or waiting.schema != asked.schema:
                self._asking.add(stage)
                self._unanswered[stage] = asked
                return ((stage, asked),)
        return ()


def _asked(question: Question, checking: Checking) -> Asked:
    deadline = question.schema.get(DEADLINE)
    timeout = deadline - time.time() if isinstance(deadline, int | float) else None
    return Asked(secrets.token_hex(8), dump(question.schema), question.message, timeout, dump(checking))


class KeepingSink(StoreSink):
    """For a run that is only watched here. It takes the first of `run_ids` that is free.

    Its caller is an event loop, which looks at its properties instead of waiting in `close`.
    """

    def __init__(
        self,
        address: Address,
        run_ids: Iterator[str],
        *,
        title: str | None = None,
        labels: Mapping[str, str] | None = None,
        takes_answers: bool = False,
        is_queued: bool = False,  # it is listed as `idle` until its first event
    ) -> None:
        super().__init__(address, next(run_ids), title=title, labels=labels)
        self.dialect: str | None = None  # of the stream as it was watched, since what is kept is native
        self._other_ids = run_ids
        self._status: RunStatus = "idle" if is_queued else "running"
        self._takes_answers = takes_answers
        self._link.wake(self)

    @property
    def run_id(self) -> str | None:
        """None until the store has the run."""
        return self.confirmed_id

    @property
    def is_sending(self) -> bool:
        return not self._is_finished

    @property
    def is_store_away(self) -> bool:
        return self._failing_since is not None

    @property
    def is_filling_up(self) -> bool:
        return self._backlog_bytes > self._address.backlog_bytes / 4

    def _send_a_batch(self) -> None:
        store = self._link.store
        while not self.confirmed_id:
            # A run that is queued, or has only parts so far, would accept us as its owner.
            state = store.states([self._claim.run_id]).get(self._claim.run_id)
            claim = replace(self._claim, summary=RunSummary(self._claim.run_id, self._status))
            if (not state or state.owner == claim.writer) and store.append(claim) == "ok":
                self._confirm()
            else:
                self._claim = replace(self._claim, run_id=next(self._other_ids))
        super()._send_a_batch()

    def _next_batch(self) -> Batch:
        batch = super()._next_batch()
        if not (summary := batch.summary):
            return batch
        named = replace(summary, run_id=batch.run_id, dialect=self.dialect or summary.dialect)
        return replace(batch, summary=named)

    def _questions_in(self, event: Event) -> _Questions:
        return super()._questions_in(event) if self._takes_answers else ()
