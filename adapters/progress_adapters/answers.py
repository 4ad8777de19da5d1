"""A question's schema as the fields of a form, and what a person typed as its answer.

The terminal, the page and the `answer` command all read answers here. Whether one fits is checked later.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any, Literal

from progress_core.json_values import dump, quote
from progress_core.view import DEADLINE

Schema = dict[str, Any]
Typed = str | list[str]  # a list holds the ticked choices
Kind = Literal[
    "choice", "choices", "text", "integer", "number", "date", "time", "date-time", "list", "json", "any"
]
Problem = Kind | Literal["required", "unknown_key"]

# How to fill in each kind of field.
HINTS: dict[Kind, str] = {
    "choice": "one of the choices",
    "choices": "some of the choices, with commas between them",
    "text": "your answer",
    "integer": "a whole number",
    "number": "a number",
    "date": "a date, as YYYY-MM-DD",
    "time": "a time, as HH:MM",
    "date-time": "a date and time, as YYYY-MM-DD HH:MM",
    "list": "a list, with commas between its items",
    "json": "JSON",
    "any": "your answer, as text or JSON",
}
_DEEPEST = 4  # a schema may refer to itself
_MOST_FIELDS = 100
_YES_OR_NO = {"yes": True, "y": True, "no": False, "n": False}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_MOMENTS: dict[Kind, type[date | time]] = {"date": date, "time": time, "date-time": datetime}
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_NO_JSON: Any = object()


@dataclass(frozen=True)
class Field:
    """One thing to fill in. A question that asks for no object has one field, with an empty path."""

    path: tuple[str, ...]
    label: str
    kind: Kind
    schema: Schema  # with references followed, and without the option of null
    choices: list[tuple[str, Any]]  # each one's label and value
    required: bool  # to be in the answer, if only as null
    nullable: bool

    @property
    def name(self) -> str:
        return "/".join(key.replace("~", "~0").replace("/", "~1") for key in self.path)

    @property
    def default(self) -> str | None:
        """What holds if it is left empty, in words."""
        if (default := self.schema.get("default")) in (None, "", []):
            return None
        labels = {dump(value): label for label, value in self.choices}
        items = default if isinstance(default, list) and self.kind != "json" else [default]
        return ", ".join(
            labels.get(dump(item)) or (item if isinstance(item, str) else dump(item)) for item in items
        )

    @property
    def is_yes_or_no(self) -> bool:
        return self.kind == "choice" and [label for label, _ in self.choices] == ["Yes", "No"]


class TypedAnswerError(ValueError):
    """What was typed cannot be read as what the field asks for."""

    def __init__(self, field: Field, problem: Problem, detail: str = "") -> None:
        self.field, self.problem, self.detail = field, problem, detail
        if problem == "required" or problem == "unknown_key":
            words = "is needed" if problem == "required" else f"has no key {detail}"
        else:
            labels = ", ".join(label for label, _ in field.choices)
            words = f"must be {HINTS[problem]}{f': {quote(labels)}' if labels else ''}"
        super().__init__(f"{field.label or 'The answer'} {words}.")


def fields_of(schema: Schema) -> list[Field]:
    """The schema is the producer's, and may have any shape."""
    whole, fields = _field(schema, schema), []
    for field in _leaves(whole, schema):
        fields.append(field)
        if len(fields) > _MOST_FIELDS:
            return [whole]
    return fields


def deadline_of(schema: Schema) -> float | None:
    """When the question stops waiting, in seconds since 1970."""
    deadline = schema.get(DEADLINE)
    return deadline if isinstance(deadline, int | float) and 0 < deadline < 1e11 else None


def read_answer(typed: str | Mapping[str, Typed], schema: Schema) -> Any:
    """The JSON value that one line means, or a form's fields by their names. Raises `TypedAnswerError`."""
    whole = _field(schema, schema)
    if isinstance(typed, str) or "" in typed:
        return _read(typed if isinstance(typed, str) else typed[""], whole, schema)
    return _read_form(typed, whole, schema)


def _field(
    schema: Any, root: Schema, path: tuple[str, ...] = (), label: str = "", required: bool = True
) -> Field:
    options = list(_options(schema, root))
    others = [option for option in options if option.get("type") != "null"] or options or [{}]
    merged = others[0] if len(others) == 1 else {**_resolved(schema, root), "anyOf": others}
    listed = [_choices(option) for option in others]
    nullable = len(others) < len(options)
    choices = [choice for each in listed for choice in each] if all(listed) else []
    if choices and nullable and not path:
        choices.append(("None", None))
    kind: Kind = "choice" if choices else _kind(merged)
    if kind == "json" and merged.get("type") == "array":
        items = [_resolved(option, root) for option in _options(merged.get("items"), root)]
        if items and all(map(_choices, items)):
            kind, choices = "choices", [choice for item in items for choice in _choices(item)]
        elif len(items) == 1 and items[0].get("type") in ("string", "integer", "number"):
            kind = "list"
    return Field(path, label, kind, merged, choices, required, nullable)


def _resolved(schema: Any, root: Schema) -> Schema:
    """With its reference followed, if that leads to a place in the same schema."""
    if not isinstance(schema, dict):
        return {}
    target: Any = root
    if not isinstance(reference := schema.get("$ref"), str) or not reference.startswith("#"):
        return schema
    for key in reference.split("/")[1:]:
        target = target.get(key) if isinstance(target, dict) else None
    return {**target, **schema} if isinstance(target, dict) else schema


def _options(schema: Any, root: Schema) -> Iterator[Schema]:
    """The schemas of which the answer must fit one."""
    schema = _resolved(schema, root)
    if isinstance(listed := schema.get("anyOf") or schema.get("oneOf"), list):
        shared = {key: schema[key] for key in ("description", "default") if key in schema}
        yield from ({**_resolved(option, root), **shared} for option in listed)
    elif isinstance(types := schema.get("type"), list):
        yield from ({**schema, "type": each} for each in types)
    else:
        yield schema


def _kind(schema: Schema) -> Kind:
    match schema.get("type"):
        case "string":
            return next((kind for kind in _MOMENTS if kind == schema.get("format")), "text")
        case "integer" | "number" as kind:
            return "integer" if kind == "integer" else "number"
        case "object" | "array":
            return "json"
    return "any"


def _choices(schema: Schema) -> list[tuple[str, Any]]:
    values: Any
    if "const" in schema:
        values, names = [schema["const"]], [schema.get("title")]
    else:
        values = schema.get("enum", [True, False] if schema.get("type") == "boolean" else None)
        names = schema.get("enumNames", [])
    if not isinstance(values, list):
        return []
    if not isinstance(names, list) or len(names) != len(values):
        names = [None] * len(values)
    return [(_choice_label(value, name), value) for value, name in zip(values, names, strict=True)]


def _choice_label(value: Any, name: object) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, str) and value.strip():
        return value
    return _as_words(name) if isinstance(name, str) and name.strip() else dump(value)


def _as_words(name: str) -> str:
    """`VERY_HIGH` and `due_date` as people write them."""
    return name.replace("_", " ").capitalize() if name.isupper() or name.islower() else name


def _members(field: Field, root: Schema) -> list[Field]:
    """An object's own fields. There are none if it is to be typed as JSON."""
    properties, required = field.schema.get("properties"), field.schema.get("required")
    if field.choices or not isinstance(properties, dict) or len(field.path) >= _DEEPEST:
        return []
    members = []
    for key, schema in properties.items():
        title = schema.get("title") if isinstance(schema, dict) else None
        label = title if isinstance(title, str) and title.strip() else _as_words(key)
        is_required = isinstance(required, list) and key in required
        path = (*field.path, key)
        members.append(
            _field(schema, root, path, " › ".join(filter(None, [field.label, label])), is_required)
        )
    return members


def _leaves(field: Field, root: Schema, is_optional: bool = False) -> Iterator[Field]:
    if members := _members(field, root):
        for member in members:
            yield from _leaves(member, root, is_optional or field.nullable or not field.required)
    else:
        yield Field(**{**vars(field), "required": field.required and not is_optional})


def _read_form(typed: Mapping[str, Typed], parent: Field, root: Schema) -> Any:
    """What is left empty is left out, so that its default holds."""
    if parent.nullable and not _is_filled(typed, parent):
        return None
    answer = {}
    for field in _members(parent, root):
        given, key = typed.get(field.name, ""), field.path[-1]
        if _members(field, root):
            if field.required or _is_filled(typed, field):
                answer[key] = _read_form(typed, field, root)
        elif isinstance(given, list) or given.strip():
            answer[key] = _read(given, field, root)
        elif field.required and (field.nullable or field.kind in ("choices", "list")):
            answer[key] = None if field.nullable else []
        elif field.required:
            raise TypedAnswerError(field, "required")
    return answer


def _is_filled(typed: Mapping[str, Typed], parent: Field) -> bool:
    prefix = f"{parent.name}/" if parent.path else ""
    return any(given for name, given in typed.items() if name.startswith(prefix))


def _read(typed: Typed, field: Field, root: Schema) -> Any:
    if isinstance(typed, list):
        return [_chosen(item, field) for item in typed]
    line = typed.strip()
    if field.nullable and line in ("", "null"):
        return None
    value = _parsed(line)
    match field.kind:
        case "text":
            return typed
        case "choice":
            return _chosen(line, field)
        case "integer" | "number" if _NUMBER.fullmatch(line) and math.isfinite(number := float(line)):
            if field.kind == "number" or number.is_integer():
                return int(line) if line.lstrip("+-").isdecimal() else _whole(number, field)
        case "date" | "time" | "date-time":
            with suppress(ValueError):
                return _MOMENTS[field.kind].fromisoformat(line).isoformat()
        case "choices" | "list" if not isinstance(value, list):
            item = _field(field.schema.get("items"), root, field.path, field.label)
            parts = re.split("\n" if "\n" in typed else "[,，]", typed)
            return [_read(part.strip(), item, root) for part in parts if part.strip()]
        case "choices" | "list" | "json" if value is not _NO_JSON:
            _refuse_unknown_keys(value, field, root)
            return value
        case "any":
            return _any(typed, value, field.schema)
    raise TypedAnswerError(field, field.kind)


def _whole(number: float, field: Field) -> int | float:
    return int(number) if field.kind == "integer" else number


def _parsed(line: str) -> Any:
    try:
        return json.loads(line, parse_constant=lambda name: int(name))  # NaN is no JSON
    except (ValueError, RecursionError):
        return _NO_JSON


def _chosen(line: str, field: Field) -> Any:
    """The choice whose JSON, or else whose label, was typed."""
    folded = line.casefold()
    readings = (
        (value for _, value in field.choices if dump(value) == line),
        (value for label, value in field.choices if label == line),
        (value for label, value in field.choices if folded in (label.casefold(), dump(value))),
        (value for _, value in field.choices if value is _YES_OR_NO.get(folded, _NO_JSON)),
    )
    for values in readings:
        for value in values:
            return value
    raise TypedAnswerError(field, "choice")


def _any(typed: str, value: Any, schema: Schema) -> Any:
    """Of several types, the one that the line is JSON of. Failing that, it is text."""
    types = {str(option.get("type", "any")) for option in schema.get("anyOf") or [schema]}
    if value is _NO_JSON and _NUMBER.fullmatch(typed.strip()):
        value = float(typed)
    kind = _JSON_TYPES.get(type(value))
    if value is not _NO_JSON and ({kind, "any"} & types or (kind == "integer" and "number" in types)):
        return value
    return _YES_OR_NO.get(typed.strip().lower(), typed) if "boolean" in types else typed


def _refuse_unknown_keys(value: Any, field: Field, root: Schema) -> None:
    """A mistyped key would be ignored, and the default used in its place."""
    members = {member.path[-1]: member for member in _members(field, root)}
    if not (members and isinstance(value, dict)):
        return
    for key, item in value.items():
        if key in members:
            _refuse_unknown_keys(item, members[key], root)
        elif not field.schema.get("additionalProperties") and "patternProperties" not in field.schema:
            raise TypedAnswerError(field, "unknown_key", quote(dump(key)))
