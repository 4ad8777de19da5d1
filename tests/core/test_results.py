import json
from datetime import date
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from progress_core import RunState, Tracker
from progress_core.json_values import MAX_DEPTH
from tests.support import sse, view_of


class Product(BaseModel):
    model_config = ConfigDict(strict=True)

    unit_price: float = Field(alias="unitPrice")
    added: date


SENT = {"unitPrice": 1.5, "added": "2026-01-02"}


def pushed(result, **options):
    tracker = Tracker(**options)
    tracker.push({"id": 1, "event": "result", "data": result})
    return tracker.view


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def test_the_result_is_an_instance_of_its_type_under_its_own_config():
    view = pushed([SENT], result_type=list[Product])
    assert (view.result[0].added, view.validated_by) == (date(2026, 1, 2), "list[Product]")
    assert json.loads(view.model_dump_json())["result"] == [SENT]
    assert pushed(SENT, result_type=Product).validated_by == "Product"


@pytest.mark.parametrize("result", [0, False, "", [], {}, nested(MAX_DEPTH)], ids=range(6))
def test_an_empty_or_deep_result_is_a_result(result):
    view = pushed(result)
    assert view.status == "succeeded"
    assert json.loads(view.model_dump_json())["result"] == result


def crash(value):
    raise KeyError("boom")


@pytest.mark.parametrize(
    ("result", "result_type", "words"),
    [
        ([{**SENT, "unitPrice": "1.5"}], list[Product], "0.unitPrice"),
        ({"a": [float("nan")]}, None, "a.0: NaN"),
        ({"a": {1}}, None, "a: this set"),
        ({1: 2}, None, "not JSON"),
        (10**5000, None, "too long"),
        (nested(MAX_DEPTH + 1), None, f"over {MAX_DEPTH}"),
        (1, Annotated[int, AfterValidator(crash)], "KeyError"),
        (1, Annotated[int, AfterValidator(lambda value: None)], "None"),
        (json.dumps(SENT), Product, "object"),
    ],
    ids=range(9),
)
def test_an_invalid_result_fails_the_run_and_names_the_path(result, result_type, words):
    view = pushed(result, result_type=result_type)
    assert (view.error.code, view.result, view.validated_by) == ("invalid_result", None, None)
    assert words in view.error.message


def test_a_number_too_large_for_a_float_is_infinity():
    assert view_of(b"id: 1\nevent: result\ndata: [1e999]\n\n").error.code == "invalid_result"


def test_another_protocols_string_is_read_as_json_if_its_type_needs_that():
    stream = sse(("final", {"content": json.dumps(SENT)}))
    assert view_of(stream, result_type=Product).result.unit_price == 1.5
    assert view_of(stream, result_type=str).result == view_of(stream).result == json.dumps(SENT)
    assert view_of(sse(("final", {"content": "words"})), result_type=Product).error.code == "invalid_result"


def test_the_caller_cannot_change_a_result_afterwards():
    sent = {"items": [1]}
    view = pushed(sent)
    sent["items"].append(float("nan"))
    assert view.result == {"items": [1]}


def test_a_wrong_option_raises_at_once():
    with pytest.raises(Exception, match="Unable to generate"):
        RunState(result_type=Tracker)
    with pytest.raises(TypeError, match="list of names"):
        RunState(stages="a,b")
    with pytest.raises(ValueError, match="Unknown dialect"):
        Tracker(dialect="klingon")


def test_a_model_that_defers_its_build_is_a_result_like_any_other():
    class Lazy(BaseModel, defer_build=True):
        count: int

    view = view_of(sse(("result", [{"count": 1}])), result_type=list[Lazy])
    assert view.model_dump(mode="json")["result"] == [{"count": 1}]
