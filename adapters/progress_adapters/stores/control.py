"""What a viewer can send back to a run: a stop, or an answer. These block, and may raise `StoreError`."""

import json
import secrets
from collections.abc import Callable
from typing import Any, TypeVar

from progress_adapters.stores.base import Store
from progress_adapters.stores.errors import (
    AnswerTooLargeError,
    InvalidAnswerError,
    NotOpenError,
    with_retries,
)
from progress_adapters.stores.state import Answer, Asked, State
from progress_core.json_values import InvalidValueError, checked_copy, dump, quote

T = TypeVar("T")

MAX_ANSWER_BYTES = 64 * 1024
_LONGEST_WAIT_SECONDS = 5  # outlasts a failover, but someone is waiting


def with_short_retries(store: Store, call: Callable[[], T]) -> T:
    """Make a call for a caller who waits, riding out a short absence of the store."""
    return with_retries(call, min(store.address.wait, _LONGEST_WAIT_SECONDS))


def state_of(store: Store, run_id: str) -> State:
    """Raises `KeyError` for a run that the store does not have, or that its address does not cover."""
    if not store.address.covers(run_id):
        raise KeyError(run_id)
    return with_short_retries(store, lambda: store.states([run_id]))[run_id]


def stop(store: Store, run_id: str) -> bool:
    """Ask a run's workers to stop. False if there is nothing to stop: it has ended, or they are dead.

    Raises `KeyError` for an unknown run.
    """
    state_of(store, run_id)
    return with_short_retries(store, lambda: store.put_stop(run_id))


def open_question(store: Store, run_id: str, stage: str | None) -> tuple[str, Asked]:
    """A stage and the question that it waits on. None stands for the only stage that does."""
    state = state_of(store, run_id)
    run = f"The run {dump(run_id)}"
    if not (state.is_live or state.is_paused):
        raise NotOpenError(f"{run} has ended, so it has no open question.")
    if stage in state.answers:
        raise NotOpenError(f"The question {dump(stage)} has been answered already.")
    waiting = sorted(state.open_questions)
    if stage is None and len(waiting) == 1:
        stage = waiting[0]
    if stage in waiting:
        return stage, state.questions[stage]
    if not waiting:
        raise NotOpenError(f"{run} has no open question.")
    problem = "several open questions" if stage is None else f"no open question {quote(dump(stage))}"
    raise NotOpenError(f"{run} has {problem}. Name one of the stages {', '.join(map(dump, waiting))}.")


def answer(store: Store, run_id: str, stage: str | None, value: Any) -> None:
    """Give a question its one answer, a JSON value.

    Raises `KeyError` for an unknown run, `NotOpenError`, and `InvalidAnswerError`.
    """
    stage, question = open_question(store, run_id, stage)
    given = Answer(question.id, secrets.token_hex(8), checked_answer(value, question))
    if not with_short_retries(store, lambda: store.put_answer(run_id, stage, given)):
        raise NotOpenError(f"The question {dump(stage)} has been answered already, or waits no longer.")


def checked_answer(value: Any, question: Asked) -> str:
    """The answer as JSON. Raises `InvalidAnswerError`."""
    try:
        value = checked_copy(value)
    except InvalidValueError as problem:
        raise InvalidAnswerError(f"The answer is not JSON: {problem}.") from None
    if len((text := dump(value)).encode()) > MAX_ANSWER_BYTES:
        raise AnswerTooLargeError(f"The answer is over the limit of {MAX_ANSWER_BYTES:,} bytes.")
    if misfit := _misfit(value, json.loads(question.schema)):
        raise InvalidAnswerError(f"The answer does not fit the question: {misfit}.")
    return text


def _misfit(value: Any, schema: dict[str, Any]) -> str | None:
    import jsonschema
    import referencing.exceptions

    try:
        kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        kind.check_schema(schema)
        # With a registry of its own, a validator fetches nothing.
        validator = kind(schema, registry=referencing.Registry(), format_checker=kind.FORMAT_CHECKER)
        error = jsonschema.exceptions.best_match(validator.iter_errors(value))
    except referencing.exceptions.Unresolvable as unresolvable:
        return f"its schema refers to {quote(unresolvable.ref)}, and nothing is fetched"
    except Exception as failure:  # the schema is the producer's, and may be broken in any way
        return f"its schema cannot be used: {quote(str(failure).splitlines()[0])}"
    return error and str(InvalidValueError(tuple(error.absolute_path), quote(error.message)))
