"""What a store does. The rules are in `rules`, so a kind of store only keeps, finds and reads runs."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import islice
from typing import Any, Literal, NamedTuple, Self

from progress_adapters.stores import rules
from progress_adapters.stores.address import Address
from progress_adapters.stores.indexes import ANSWERED, counters_for, indexes_for
from progress_adapters.stores.notifications import Callback, subscribed
from progress_adapters.stores.state import Answer, Batch, Receipt, Resumption, State
from progress_adapters.stores.summary import (
    RunSummary,
    Selection,
    can_be_stored,
    checked_labels,
    checked_title,
)
from progress_core import RunStatus
from progress_core.json_values import dump

PAGE_ENTRIES = 500
EVERY_RUN = Selection()

Offset = Any  # how far a log has been read, in the store's own terms. None is its start.


class Entry(NamedTuple):
    offset: Offset
    number: int
    event: bytes  # an envelope, without `id` and `run`
    is_last: bool


class Store(ABC):
    """Making one does no I/O. Its methods block, are safe to repeat, and may raise `StoreError`.

    Threads may share a store, except for `read`, which serves one reader.
    """

    def __init__(self, address: Address) -> None:
        self.address = address

    @abstractmethod
    def check(self) -> None:
        """Raise if the store cannot be read."""

    def prepare(self) -> None:
        """Raise if it is plain, without writing a run, that the store would take none."""
        self.check()

    # For workers

    def queue(self, run_id: str, title: str | None = None, labels: Mapping[str, str] | None = None) -> bool:
        """Add an `idle` run, which waits for an owner for however long. False if the id is taken."""
        run = RunSummary(run_id, title=checked_title(title), labels=checked_labels(labels))
        return self._apply(run_id, rules.queue(run, self.address.keep))[1].receipt == "ok"

    def announce(self, claim: Batch) -> None:
        """Add a run that is about to be claimed, unless it is there. It counts as dead if no claim comes."""
        run = RunSummary(claim.run_id, title=claim.title, labels=claim.labels)
        self._apply(claim.run_id, rules.announce(run, self.address))

    def append(self, batch: Batch) -> Receipt:
        """Number and store a batch: wholly or not at all, and once however often it is sent.

        Of the owners that claim a run, one gets "ok", and so does each repeat under that `writer`'s name.
        A claim whose summary is `idle` holds the run without beginning it, until a summary says `running`.
        """
        return self._apply(batch.run_id, rules.append(batch, self.address), batch.writer)[1].receipt

    @abstractmethod
    def beat(self, run_ids: Collection[str]) -> None:
        """Show that the workers of these runs live."""

    def withdraw(self, run_id: str, stage: str, question_id: str) -> Answer | None:
        """End the wait for an answer. Gives the one that was accepted; if there is none, none will be."""
        state, _ = self._apply(run_id, rules.withdraw(stage, question_id))
        answer = state.answers.get(stage) if state else None
        return answer if answer and answer.question_id == question_id else None

    def resumptions(self, limit: int = 50) -> list[Resumption]:
        """The queued runs that are to carry on from a pause, oldest first. Claim one before its work."""
        found: list[Resumption] = []
        for state in reversed(list(self._indexed([ANSWERED], EVERY_RUN, None, PAGE_ENTRIES))):
            if len(found) == limit:
                break
            if state.is_paused and state.answers:  # whoever answered did not live to do this
                state = self._hand_over(state) or state
            run_id = state.summary.run_id
            if state.is_resumption and state.is_queued and (private := self._private(run_id)):
                found.append(Resumption(run_id, *json.loads(private)))
        return list(dict.fromkeys(found))

    def listening(self, run_id: str | None, callback: Callback) -> AbstractContextManager[None]:
        """Be called back about the stops, answers and resumptions of a run, or with None of any.

        A process listens with one thread. It may miss a request whose sender dies, so look now and then.
        """
        return subscribed(self, type(self)._requests, run_id, callback)

    # For viewers

    def put_stop(self, run_id: str) -> bool:
        """Ask workers to stop, end a queued run, or drop a pause's question. False if there is none.

        From here on no answer is accepted. One that was accepted before stands.
        """
        return self._apply(run_id, rules.stop)[1].receipt == "ok"

    def put_answer(self, run_id: str, stage: str, answer: Answer) -> bool:
        """Accept an answer, if its question is open. For a pause, this queues a run with the answer's id."""
        state, change = self._apply(run_id, rules.answer(stage, answer))
        if (state := change.after or state) and state.is_paused and state.answers:
            self._hand_over(state)
        return change.receipt == "ok"

    def _hand_over(self, paused: State) -> State | None:
        """Queue the run that follows an answered pause, and give it. Anyone may finish what another began."""
        [answer], run = paused.answers.values(), paused.summary
        if not (private := self._private(run.run_id)):
            return None
        following = RunSummary(answer.id, title=run.title, labels=run.labels)
        state, change = self._apply(
            answer.id, rules.queue(following, paused.keep, dump([answer.value, private]))
        )
        self._apply(run.run_id, rules.hand_over)
        return change.after or state

    @abstractmethod
    def states(self, run_ids: Collection[str]) -> dict[str, State]:
        """Of those runs that the store has."""

    @abstractmethod
    def read(self, offsets: Mapping[str, Offset], wait: float) -> dict[str, list[Entry]]:
        """A page of what follows each run's offset. If there is nothing, wait up to `wait` seconds for it."""

    @abstractmethod
    def arrivals(self, after: Offset) -> list[tuple[Offset, str]]:
        """A page of the ids of the runs, in the order in which they came."""

    def summaries(
        self, selection: Selection = EVERY_RUN, limit: int = 50, before: str | None = None
    ) -> list[RunSummary]:
        """The selected runs that the address covers, newest first, from the one after `before`.

        Raises `KeyError` unless `before` is a run with the selected labels: no user is to learn of another's.
        """
        if before is not None:
            last = self.states([before]).get(before) if can_be_stored(before) else None
            if not (last and Selection(labels=selection.labels).matches(last.summary)):
                raise KeyError(before)
        listed = (
            state.listed for state in self._selected(selection, before, max(1, min(limit, PAGE_ENTRIES)))
        )
        return list(islice(listed, min(limit, 2**62)))

    def revision(self, labels: Mapping[str, str] | None = None) -> int:
        """One cheap read, which differs whenever a write has changed the listing of a run with these labels.

        A worker's death, a question's deadline and an expiry are no writes.
        """
        return self._counter(counters_for(Selection(labels=labels or {}))[0])

    def delete(self, run_id: str) -> Literal["ok", "live", "missing"]:
        """Erase a run, unless it is queued or running."""
        state, change = self._apply(run_id, rules.delete)
        if state and state.is_paused and state.answers:
            self._hand_over(state)
            state, change = self._apply(run_id, rules.delete)
        if state and not change.erases:
            return "live"
        self._scrub()  # for a missing run too: an earlier call may have failed just here
        return "ok" if state else "missing"

    def remove(
        self, older_than: float, status: RunStatus | None = None, labels: Mapping[str, str] | None = None
    ) -> int:
        """Erase the covered runs that ended so many seconds ago and await no answer. Gives their number."""
        selected = self._selected(Selection(status=status, labels=labels or {}), None, PAGE_ENTRIES)
        old = [
            state.summary.run_id
            for state in selected
            if not (state.is_live or state.is_paused) and state.now - state.heard_at >= older_than
        ]
        removed = sum(self._apply(run_id, rules.delete)[1].erases for run_id in old)
        if removed:
            self._scrub()
        return removed

    def _selected(self, selection: Selection, before: str | None, page: int) -> Iterator[State]:
        address = self.address
        if address.is_pattern:
            narrowed = replace(selection, prefix=max(selection.prefix, address.prefix, key=len))
            states = self._indexed(indexes_for(selection), narrowed, before, page)
        else:
            states = iter(self.states([] if before else [address.prefix]).values())
        return (run for run in states if address.covers(run.summary.run_id) and selection.matches(run.listed))

    # What each kind of store supplies, besides the public methods above

    @abstractmethod
    def _apply(self, run_id: str, rule: rules.Rule, writer: str = "") -> tuple[State | None, rules.Change]:
        """Make a rule's change as one step. Gives the state that it was made to, and the change."""

    @abstractmethod
    def _indexed(self, indexes: list[str], hint: Selection, before: str | None, page: int) -> Iterator[State]:
        """The runs that are in all these indexes, newest first. `hint` may be used to leave some out."""

    @abstractmethod
    def _private(self, run_id: str) -> str | None: ...

    @abstractmethod
    def _counter(self, number: int) -> int: ...

    @abstractmethod
    def _requests(self, after: Offset) -> tuple[Offset, list[str]]:
        """The runs with a new request, after a short wait for one. From None, only the log's end."""

    def _scrub(self) -> None:  # noqa: B027
        """Wipe what erased runs have left in the store's files."""

    @abstractmethod
    def close(self) -> None:
        """Let go of connections."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
