"""What a person types, read as the answer to a question."""

from datetime import date
from enum import IntEnum
from typing import Any, Literal

import pytest
from pydantic import BaseModel, TypeAdapter

from progress_adapters.answers import TypedAnswerError, fields_of, read_answer


class Priority(IntEnum):
    LOW = 1
    VERY_HIGH = 2


class Address(BaseModel):
    street: str
    floor: int = 0


class Order(BaseModel):
    item: str
    note: str | None
    count: int = 1
    colours: list[Literal["red", "green"]] = ["red"]
    address: Address | None = None


class Chain(BaseModel):
    next: "Chain | None" = None


def schema(kind):
    return TypeAdapter(kind).json_schema()


@pytest.mark.parametrize(
    ("kind", "typed", "value"),
    [
        (str, " 42 ", " 42 "),
        (str, "null", "null"),
        (str | None, "42", "42"),
        (str | None, "true", "true"),
        (str | None, "", None),
        (int | None, "null", None),
        (int, str(2**60 + 1), 2**60 + 1),
        (int, "1e3", 1000),
        (float, ".5", 0.5),
        (bool, "Y", True),
        (bool, "false", False),
        (Literal["1", "Red"], "1", "1"),
        (Literal["1", "Red"], "red", "Red"),
        (Priority, "2", 2),
        (date, "2026-03-01", "2026-03-01"),
        (list[Literal["red", "green"]], "red, green", ["red", "green"]),
        (list[int], "1, 2", [1, 2]),
        (list[str], '["a, b"]', ["a, b"]),
        (int | str, "42", 42),
        (int | str, "[1]", "[1]"),
        (Any, '{"a": 1}', {"a": 1}),
        (Any, "NaN", "NaN"),
        (Address, '{"street": "A"}', {"street": "A"}),
    ],
)
def test_one_line(kind, typed, value):
    read = read_answer(typed, schema(kind))
    assert (read, type(read)) == (value, type(value))


@pytest.mark.parametrize(
    ("kind", "typed", "message"),
    [
        (int, "1.5", "The answer must be a whole number."),
        (float, "1e999", "must be a number"),
        (date, "1/3/26", "YYYY-MM-DD"),
        (bool, "maybe", "one of the choices: Yes, No"),
        (Address, "{", "must be JSON"),
        (Address, '{"street": "A", "flor": 2}', 'has no key "flor"'),
        (Order, '{"address": {"stret": "A"}}', 'Address has no key "stret"'),
        (Order, {"item": " "}, "Item is needed."),
        (Order, {"item": "tea", "address/floor": "2"}, "Address › Street is needed."),
    ],
)
def test_what_cannot_be_read_says_why(kind, typed, message):
    with pytest.raises(TypedAnswerError, match=message):
        read_answer(typed, schema(kind))


def test_a_form_leaves_out_what_is_empty():
    fields = {field.name: (field.kind, field.default) for field in fields_of(schema(Order))}
    assert fields == {
        "item": ("text", None),
        "note": ("text", None),
        "count": ("integer", "1"),
        "colours": ("choices", "red"),
        "address/street": ("text", None),
        "address/floor": ("integer", "0"),
    }
    typed = dict.fromkeys(fields, "") | {"item": "7", "colours": []}
    assert read_answer(typed, schema(Order)) == {"item": "7", "note": None, "colours": []}


def test_an_enum_s_members_are_named():
    (field,) = fields_of(schema(Priority) | {"enumNames": ["LOW", "VERY_HIGH"]})
    assert field.choices == [("Low", 1), ("Very high", 2)]


@pytest.mark.parametrize(
    "odd",
    [
        schema(Chain),
        {"$ref": "#"},
        {"$ref": "#/a/b", "a": 1},
        {"anyOf": [1, None]},
        {"type": [], "enum": 5, "properties": 1},
        {"type": "array", "items": []},
        {"properties": {"a": True}, "required": 1},
        {"properties": {key: {"$ref": "#"} for key in map(str, range(200))}},
    ],
)
def test_any_schema_gives_some_fields(odd):
    assert 1 <= len(fields_of(odd)) <= 100
