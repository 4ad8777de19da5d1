"""An iterable of a model's raw events may hold several turns, and may raise after the last."""

import pytest

from progress_adapters import watch
from tests.dialects import streams
from tests.dialects.streams import message_item, response

CALL = {"type": "function_call", "call_id": "c", "name": "add", "arguments": "{}"}
USAGE = {"input_tokens": 12, "output_tokens": 3}
ASKING = {
    "openai-responses": [
        *streams.openai_responses(["Looking."])[:-1],
        {"type": "response.output_item.done", "output_index": 1, "item": CALL},
        response("completed", message_item("Looking."), CALL, usage=USAGE),
    ],
    "anthropic": streams.anthropic(
        ["Looking."], "tool_use", [[{"type": "tool_use", "id": "c", "name": "add"}]]
    ),
}
each_api = pytest.mark.parametrize("dialect", ASKING)


def two_turns(dialect):
    return [*ASKING[dialect], *streams.ANSWERS[dialect](["It is ", "18."])]


def last_view(events):
    *_, view = watch(events)
    return view


def raising(events):
    yield from events
    raise RuntimeError("A guardrail tripped.")


@each_api
def test_the_last_turn_decides(dialect):
    view = last_view(two_turns(dialect))
    assert (view.status, view.text, view.warnings) == ("succeeded", "Looking.\n\nIt is 18.", ())
    assert view.result == ("It is 18." if dialect == "openai-responses" else view.text)
    assert [(stage.label, stage.status, stage.kind) for stage in view.stages] == [("add", "done", "tool")]
    assert (view.usage.input_tokens, view.usage.output_tokens, view.model) == (24, 6, "model")


@each_api
def test_no_cut_and_no_exception_gives_a_success(dialect):
    events = two_turns(dialect)
    for count in range(1, len(events)):
        waits = count == len(ASKING[dialect])
        assert last_view(events[:count]).status == ("needs_input" if waits else "incomplete")
        assert last_view(raising(events[: count + 1])).error.code == "local_error"


@pytest.mark.parametrize("dialect", streams.ANSWERS)
def test_frames_that_open_no_turn_leave_a_success_as_it_was(dialect):
    events = streams.ANSWERS[dialect](["Hi"])
    if dialect not in ("openai-chat", "vercel", "opencode", "pi"):  # which hold their endings and read on
        events += events
    view = last_view(events)
    assert (view.result, view.text, view.warnings) == ("Hi", "Hi", ())
    assert last_view(raising(events)).status == "failed"
