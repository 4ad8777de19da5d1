"""Nothing is sent that the result's type does not declare, or that a reader would refuse."""

import io
from dataclasses import dataclass
from typing import Annotated, Generic, NamedTuple, TypeVar

import pytest
from pydantic import AfterValidator, AliasChoices, BaseModel, Field, RootModel, SerializeAsAny
from typing_extensions import TypedDict

from progress_adapters import Emitter
from progress_adapters.testing import assert_run
from progress_core import Limits, Tracker
from tests.support import view_of

T = TypeVar("T")


class Public(BaseModel, frozen=True):
    name: str


class Open(BaseModel, extra="allow"):
    name: str


class Closed(BaseModel, extra="forbid"):
    name: str


class Renamed(BaseModel):
    title: str = Field("", validation_alias=AliasChoices("name", "other"))


class Box(BaseModel, Generic[T]):
    item: T


@dataclass
class Plain:
    name: str


@dataclass
class PlainUser(Plain):
    password_hash: str


class Typed(TypedDict):
    name: str


class Pair(NamedTuple):
    user: Public


def user(base=Public):
    class User(base):
        password_hash: str

    return User(name="Ann", password_hash="hunter2")


ANN = {"name": "Ann"}
ROW = ANN | {"password_hash": "hunter2"}


@pytest.mark.parametrize(
    ("result_type", "value", "sent"),
    [
        (Public, user(), ANN),
        (Public, ROW, ANN),
        (Public, PlainUser(**ROW), ANN),
        (Open, user(Open), ANN),
        (Closed, user(Closed), ANN),
        (Plain, PlainUser(**ROW), ANN),
        (Typed, ROW, ANN),
        (list[Renamed], [ROW], [ANN]),
        (Public | int | None, user(), ANN),
        (SerializeAsAny[Public], user(), ANN),
        (dict[int, list[Public]], {1: [user()]}, {"1": [ANN]}),
        (set[Public], {user()}, [ANN]),
        (Pair, Pair(user()), [ANN]),
        (RootModel[list[Public]], [user()], [ANN]),
        (Box[Open], {"item": user(Open)}, {"item": ANN}),
        (Box[Public], Box(item=user()), {"item": ANN}),
        (Annotated[int, AfterValidator(lambda number: number * 2)], 2, 2),
    ],
)
def test_a_result_has_the_declared_types_fields_alone(result_type, value, sent):
    with Emitter(file := io.BytesIO(), result_type=result_type) as emit:
        emit.result(value)
    assert_run(view_of(file.getvalue()), result=sent)
    assert_run(view_of(file.getvalue(), result_type=result_type))


def test_a_result_that_no_reader_takes_is_refused():
    with pytest.raises(ValueError, match="frame_bytes"), Emitter(file := io.BytesIO()) as emit:
        emit.result("x" * 33 * 2**20)
    assert_run(view_of(file.getvalue()), "failed", error="limit_exceeded")


def test_a_long_delta_is_sent_in_pieces():
    limits = Limits(frame_bytes=2 * 2**20)
    with Emitter(file := io.BytesIO(), limits=limits) as emit:
        emit.text("Draft")
        emit.text(text := "x" * 3 * 2**20, reset=True)
        emit.result(1)
    assert view_of(file.getvalue(), limits=limits).text == text


@pytest.mark.parametrize("limit", [{"stages": 5}, {"events": 20}, {"run_bytes": 2000}])
def test_a_worker_is_stopped_at_a_readers_limit(limit):
    def work(emit):
        for _ in range(100):
            emit.start("step").finish()
        emit.result(1)

    with (
        pytest.raises(ValueError, match=next(iter(limit))),
        Emitter(Tracker(), limits=Limits(**limit)) as emit,
    ):
        work(emit)


@pytest.mark.parametrize("finishes", [True, False])
def test_a_part_that_dies_in_its_text_leaves_a_warning(finishes):
    with Emitter(file := io.BytesIO()) as emit:
        part = Emitter(file, part="east").__enter__()
        part.text("The first half")
        if finishes:
            part.__exit__(None, None, None)
        emit.result(1)
    warnings = view_of(file.getvalue()).warnings
    assert [warning.code for warning in warnings] == ([] if finishes else ["unfinished_text"])
    assert view_of(file.getvalue(), strict=True).status == ("succeeded" if finishes else "failed")
