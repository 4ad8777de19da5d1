"""Whether an answer fits its question: the JSON Schema that viewers see, and then the asker's own type."""

import sys
from functools import reduce
from typing import Any

from pydantic import TypeAdapter, ValidationError

from progress_adapters.stores.errors import AnswerTooLargeError, InvalidAnswerError
from progress_core.json_values import InvalidValueError, checked_copy, dump, quote

MAX_ANSWER_BYTES = 64 * 1024


def checked_answer(value: Any, schema: dict[str, Any]) -> str:
    """The answer as JSON. Raises `InvalidAnswerError`."""
    try:
        value = checked_copy(value)
    except InvalidValueError as problem:
        raise InvalidAnswerError(f"The answer is not JSON: {problem}.") from None
    if len((text := dump(value)).encode()) > MAX_ANSWER_BYTES:
        raise AnswerTooLargeError(f"The answer is over the limit of {MAX_ANSWER_BYTES:,} bytes.")
    if misfit := _misfit(value, schema):
        raise InvalidAnswerError(f"The answer does not fit the question: {misfit}.")
    return text


def as_type(answer: str, answer_type: Any) -> Any:
    """An answer's JSON as its type. Raises `InvalidAnswerError`, with the reason that a validator gave."""
    try:
        return TypeAdapter(answer_type).validate_json(answer)
    except ValidationError as error:
        first = error.errors()[0]
        reason = InvalidValueError(first["loc"], quote(first["msg"].removeprefix("Value error, ")))
        raise InvalidAnswerError(f"The answer was not accepted: {str(reason).removesuffix('.')}.") from None


def class_name(answer_type: Any) -> str | None:
    """A name by which another process of the same program can find a class, with its validators."""
    if not isinstance(answer_type, type) or answer_type.__module__ == "builtins":
        return None
    return f"{answer_type.__module__}:{answer_type.__qualname__}"


def class_named(name: str | None) -> type | None:
    """The class, if this process has loaded it. Nothing is imported on a store's word."""
    module, _, path = (name or "").partition(":")
    found = reduce(lambda owner, part: getattr(owner, part, None), path.split("."), sys.modules.get(module))
    return found if isinstance(found, type) else None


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
