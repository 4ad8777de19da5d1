"""The check that stands between a result and success."""

import re
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from progress_core.json_values import InvalidValueError, Unreadable, checked_copy, dump, load, quote
from progress_core.view import result_as_json


def type_name(result_type: Any) -> str:
    """What `validated_by` says: `Products`, `list[Product]`, or `json` when no type was given."""
    if result_type is None:
        return "json"
    if isinstance(result_type, type):
        return result_type.__name__
    if hasattr(result_type, "__metadata__"):  # Annotated: a title, if it has one, names it
        titles = [note.title for note in result_type.__metadata__ if getattr(note, "title", None)]
        return next((title for title in titles if isinstance(title, str)), type_name(result_type.__origin__))
    return re.sub(r"[\w<>]+\.", "", repr(result_type))


def validate(value: Any, result_type: Any, *, may_be_json_text: bool = False) -> Any:
    """The result as its type gives it. Raises `InvalidValueError`, whatever the user's validator raised."""
    if value is None:
        raise InvalidValueError((), "it is null")
    value = checked_copy(value)
    if result_type is None:
        return value
    try:
        return _as_type(value, result_type)
    except InvalidValueError:
        if may_be_json_text and isinstance(value, str):
            inner = load(value.encode())
            if not isinstance(inner, Unreadable):
                return validate(inner, result_type)
        raise


def _as_type(value: Any, result_type: Any) -> Any:
    try:
        # As JSON, because a strict model takes a date or a tuple from JSON but not from its Python form.
        adapter = TypeAdapter(result_type)
        result = adapter.validate_json(dump(value))
        _build_models(adapter.core_schema)
        result_as_json(result)  # a view must always be printable
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidValueError(first["loc"], quote(first["msg"].removeprefix("Value error, "))) from error
    except Exception as error:
        raise InvalidValueError((), quote(f"its validator raised {type(error).__name__}: {error}")) from error
    if result is None:
        raise InvalidValueError((), "its validator gave None")
    return result


def _build_models(schema: Any) -> None:
    """Build deferred models. Before pydantic 2.14, they can be validated and yet not be serialised."""
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        schema.model_rebuild()
    elif isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            _build_models(part)
