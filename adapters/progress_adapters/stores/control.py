"""What a viewer can do to a run: stop it, answer it, delete it. These block, and may raise `StoreError`."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from secrets import token_hex
from typing import Any, NamedTuple, TypeVar

from progress_adapters.stores.base import Store
from progress_adapters.stores.errors import InvalidAnswerError, NotOpenError, StoreError, with_retries
from progress_adapters.stores.fitting import as_type, checked_answer, class_named
from progress_adapters.stores.state import Answer, Asked, State
from progress_adapters.stores.summary import RunSummary, can_be_stored
from progress_core import Question
from progress_core.events import Note
from progress_core.json_values import dump, quote
from progress_core.masking import Secrets

T = TypeVar("T")

_LONGEST_WAIT_SECONDS = 5  # outlasts a failover, but someone is waiting
_POLL_SECONDS = 0.02


class Checking(NamedTuple):
    """How an answer is checked beyond its schema. A question keeps this as its `extra`."""

    by_worker: bool = False  # it may refuse the answer, and then asks afresh with the next two fields set
    refused_id: str | None = None
    reason: str | None = None
    answer_class: str | None = None  # for a pause, which has no worker

    @classmethod
    def of(cls, asked: Asked) -> "Checking":
        return cls(*json.loads(asked.extra or "[]"))


def patience(store: Store) -> float:
    """The seconds for which a caller who waits rides out an absence of the store."""
    return min(store.address.wait, _LONGEST_WAIT_SECONDS)


def with_short_retries(store: Store, call: Callable[[], T]) -> T:
    return with_retries(call, patience(store))


def state_of(store: Store, run_id: str) -> State:
    """Raises `KeyError` for a run that the store does not have, or that its address does not cover."""
    if not (can_be_stored(run_id) and store.address.covers(run_id)):
        raise KeyError(run_id)
    return with_short_retries(store, lambda: store.states([run_id]))[run_id]


def stop(store: Store, run_id: str) -> bool:
    """Ask a run's workers to stop, end a queued run, or drop a pause's question. False if there is none.

    Raises `KeyError` for an unknown run.
    """
    state_of(store, run_id)
    return with_short_retries(store, lambda: store.put_stop(run_id))


def delete(store: Store, run_id: str) -> None:
    """Raises `KeyError` for an unknown run, and `ValueError` for one that is queued or running."""
    state_of(store, run_id)
    if with_short_retries(store, lambda: store.delete(run_id)) == "live":
        raise ValueError(f"The run {dump(run_id)} has not ended. Stop it first.")


def questions_of(state: State) -> dict[str, Question]:
    """Those that would take an answer now, by stage."""
    return {
        key: Question(asked.message, json.loads(asked.schema)) for key, asked in state.open_questions.items()
    }


def masked(run: RunSummary, secrets: Secrets) -> RunSummary:
    """A summary as the command may show it."""
    if not secrets:
        return run
    note = secrets.masked_data(Note(model=run.model, session_id=run.session_id, error=run.error))
    assert isinstance(note, Note)
    return replace(
        run,
        title=run.title and secrets.masked(run.title),
        labels={name: secrets.masked(value) for name, value in run.labels.items()},
        error=note.error,
        model=note.model,
        session_id=note.session_id,
    )


def open_question(store: Store, run_id: str, stage: str | None) -> tuple[str, Asked]:
    """A stage and the question that it waits on. None stands for the only stage that does."""
    return _open_question(state_of(store, run_id), stage)


def _open_question(state: State, stage: str | None) -> tuple[str, Asked]:
    waiting, run = state.open_questions, f"The run {dump(state.summary.run_id)}"
    if stage is None and len(waiting) == 1:
        [stage] = waiting
    if stage in waiting:
        return stage, waiting[stage]
    if stage in state.answers or state.summary.next_run:
        raise NotOpenError("The question has been answered already, so this answer was not used.")
    if state.stop_requested:
        raise NotOpenError(f"{run} was stopped, so it has no open question.")
    if not (state.is_live or state.is_paused):
        raise NotOpenError(f"{run} has ended, so it has no open question.")
    if not waiting:
        raise NotOpenError(f"{run} has no open question.")
    problem = "several open questions" if stage is None else f"no open question {quote(dump(stage))}"
    raise NotOpenError(f"{run} has {problem}. Open: {', '.join(map(dump, sorted(waiting)))}.")


def answer(store: Store, run_id: str, stage: str | None, value: Any, *, may_wait: bool = True) -> str | None:
    """Give a question its one answer, a JSON value. For a pause, gives the id of the run that follows.

    Raises `KeyError` for an unknown run, `NotOpenError`, and `InvalidAnswerError`. If the worker has
    validators of its own, and the caller `may_wait`, this waits a moment to hear what they say.
    """
    state = state_of(store, run_id)
    stage, asked = _open_question(state, stage)
    checking, text = Checking.of(asked), checked_answer(value, json.loads(asked.schema))
    if answer_class := class_named(checking.answer_class):
        as_type(text, answer_class)
    # The run that follows a pause takes this id, so it has to be one that the address covers.
    prefix = store.address.prefix if store.address.is_pattern else ""
    given = Answer(asked.id, prefix + token_hex(12), text)
    if not with_short_retries(store, lambda: store.put_answer(run_id, stage, given)):
        raise NotOpenError(
            "The question has been answered already, or waits no longer. This answer was not used."
        )
    if checking.by_worker and may_wait:
        with suppress(StoreError):  # the store has accepted it
            _await_the_worker(store, run_id, stage, given)
    return given.id if state.is_paused else None


def _await_the_worker(store: Store, run_id: str, stage: str, given: Answer) -> None:
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        state = store.states([run_id]).get(run_id)
        if not (state and (asked := state.questions.get(stage))):
            return
        if asked.id != given.question_id:
            checking = Checking.of(asked)
            is_own = checking.refused_id == given.id
            raise InvalidAnswerError(checking.reason if is_own else "The answer was not accepted.")
