"""A result as it is sent: valid, and with nothing that its declared type does not have."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from progress_core import RunView, results
from progress_core.json_values import checked_copy, dump
from progress_core.view import result_as_json


def sendable(value: Any, result_type: Any) -> Any:
    """The JSON value to send. Raises `ValueError`."""
    if isinstance(value, RunView):  # it would turn a call that failed into a success
        raise ValueError("it is a view. Give the view's `result`.")
    if result_type is None:
        return results.validate(to_jsonable_python(value, by_alias=True), None)
    adapter: TypeAdapter[Any] = TypeAdapter(result_type)
    given = _valid_json(value, result_type, adapter)
    # Reading it as the type leaves the declared fields, whatever classes the value was made of.
    declared = result_as_json(adapter.validate_json(dump(given), extra="ignore"))
    # A reader with the type validates once more. Aliases or validators may need the form that was given.
    for form in declared, _pruned(given, declared, dict(_aliases(adapter.core_schema))):
        with suppress(ValueError):
            if declared == given or result_as_json(results.validate(form, result_type)) == declared:
                return form
    return results.validate(declared, None)


def _valid_json(value: Any, result_type: Any, adapter: TypeAdapter[Any]) -> Any:
    try:
        given = checked_copy(to_jsonable_python(value, by_alias=True))
        results.validate(given, result_type)
    except ValueError as problem:
        try:  # a subclass's own fields may be no JSON, or forbidden by the declared type
            given = checked_copy(adapter.dump_python(value, mode="json", by_alias=True, warnings="error"))
            results.validate(given, result_type)
        except ValueError:
            raise problem from None
    return given


def _pruned(given: Any, declared: Any, aliases: dict[str, str]) -> Any:
    """`given`, without the keys that `declared` lacks."""
    if isinstance(given, dict) and isinstance(declared, dict):
        names = {key: key if key in declared else aliases.get(key) for key in given}
        return {
            key: _pruned(given[key], declared[name], aliases)
            for key, name in names.items()
            if name in declared
        }
    if isinstance(given, list) and isinstance(declared, list) and len(given) == len(declared):
        return [_pruned(*items, aliases) for items in zip(given, declared, strict=True)]
    return declared if isinstance(given, dict | list) else given


def _aliases(schema: Any) -> Iterator[tuple[Any, Any]]:
    """Each key that a field of a pydantic schema is read from, with the key that it is written as."""
    for name, part in schema.items() if isinstance(schema, dict) else enumerate(schema):
        if isinstance(part, dict) and str(part.get("type")).endswith("-field"):
            name, alias = part.get("name", name), part.get("validation_alias")
            for path in alias if isinstance(alias, list) else [alias or name]:
                yield path[0] if isinstance(path, list) else path, part.get("serialization_alias") or name
        if isinstance(part, dict | list):
            yield from _aliases(part)
