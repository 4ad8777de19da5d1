"""Load what the options name: a result's schema or model, a dialect."""

import json
import os
import sys
from contextlib import redirect_stdout
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Annotated, Any

from pydantic import AfterValidator, Field, TypeAdapter

from progress_adapters.cli.errors import CallError
from progress_core import Dialect
from progress_core.dialects import NAMES
from progress_core.json_values import InvalidValueError, quote

_NOTES = {"$schema", "$id", "$comment", "title", "description"}


def result_model(name: str) -> Any:
    model = _imported("--result-model", name)
    try:
        if (
            not isinstance(model, type)
            and not hasattr(model, "__origin__")
            and not hasattr(model, "__value__")
        ):
            raise TypeError
        TypeAdapter(model)
    except Exception as error:
        raise CallError(f"--result-model: {name} is not a type that pydantic can validate.") from error
    return model


def dialect(name: str) -> str | type[Dialect]:
    if name in NAMES:
        return name
    if ":" not in name:
        raise CallError(
            f"--dialect: {name} is unknown. Give module:Name, file.py:Name, or one of {', '.join(NAMES)}."
        )
    found = _imported("--dialect", name)
    if not (isinstance(found, type) and issubclass(found, Dialect)):
        raise CallError(f"--dialect: {name} is not a subclass of progress_core.Dialect.")
    if found.__abstractmethods__ or not hasattr(found, "name"):
        raise CallError(f"--dialect: {name} needs a name and a read method.")
    return found


def result_schema(path: str) -> Any:
    """A type that accepts what the JSON Schema does. References are resolved inside the file alone."""
    import jsonschema
    import referencing.exceptions
    import referencing.jsonschema

    try:
        schema = json.loads(Path(path).read_bytes())
        kind = jsonschema.validators.validator_for(
            schema if isinstance(schema, dict) else {}, default=jsonschema.Draft202012Validator
        )
        kind.check_schema(schema)
        root = referencing.jsonschema.specification_with(kind.META_SCHEMA["$schema"]).create_resource(schema)
        _resolve_references(root, referencing.Registry().resolver_with_root(root))
    except OSError as error:
        raise CallError(f"--result-schema: cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise CallError(f"--result-schema: {path} is not JSON: {error}.") from error
    except jsonschema.SchemaError as error:
        problem = f"at {error.json_path}, {quote(error.message)}"
        raise CallError(f"--result-schema: {path} is not a valid JSON Schema: {problem}.") from error
    except referencing.exceptions.Unresolvable as error:
        problem = f"{path} refers to {error.ref}, which is not in the file"
        raise CallError(f"--result-schema: {problem}. Nothing is fetched.") from error
    if isinstance(schema, dict) and schema.keys() - _NOTES and not schema.keys() & kind.VALIDATORS:
        problem = f"{path} would accept anything, as none of its top-level keys is a rule of JSON Schema"
        raise CallError(f"--result-schema: {problem}. If it wraps a schema, give that alone.")
    validator = kind(schema, registry=referencing.Registry())

    def check(value: Any) -> Any:
        if error := jsonschema.exceptions.best_match(validator.iter_errors(value)):
            brief = error.message if len(error.message) < 150 else f'fails the schema\'s "{error.validator}"'
            raise InvalidValueError(tuple(error.absolute_path), brief)
        return value

    title = schema.get("title") if isinstance(schema, dict) else None
    return Annotated[Any, AfterValidator(check), Field(title=quote(title or Path(path).name))]


def _resolve_references(resource: Any, resolver: Any) -> None:
    """Now, so that a broken schema is a wrong call and not a failed run."""
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        resolver.lookup(resource.contents["$ref"])
    for inner in resource.subresources():
        _resolve_references(inner, resolver.in_subresource(inner))


def _imported(option: str, name: str) -> Any:
    if ":" not in name:
        raise CallError(
            f"{option} takes module:Name or file.py:Name, such as shop.models:Products, not {name}."
        )
    location, _, attribute = name.rpartition(":")
    is_file = location.endswith(".py")
    if is_file and not os.path.isfile(location):
        raise CallError(f"{option}: cannot load {name}: there is no file {location}.")
    if is_file:
        sys.path.append(os.path.dirname(os.path.abspath(location)))  # for its neighbours
    else:
        sys.path.insert(0, os.getcwd())
    try:
        with redirect_stdout(sys.stderr):  # standard output is the format's alone
            return attrgetter(attribute)(_module_at(location)) if is_file else resolve_name(name)
    except (Exception, SystemExit) as error:
        raise CallError(f"{option}: cannot load {name}: {type(error).__name__}: {error}") from error


@cache
def _module_at(path: str) -> ModuleType:
    """Under a name of its own, since the file may be called json.py."""
    spec = spec_from_file_location(f"_agent_progress_{Path(path).stem}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)  # dataclasses and pydantic look for it there
    spec.loader.exec_module(module)
    return module
