"""The openai and anthropic clients' own objects, pushed and watched."""

import anthropic
import httpx2
import openai
import pytest
from pydantic import BaseModel

from progress_adapters import awatch, watch
from progress_core import Tracker
from tests.dialects import streams
from tests.dialects.streams import DONE, as_sse, chunk, on_the_wire, sdk
from tests.support import view_of

DELTAS = ["It is ", "18 °C", " today."]
CHAT = {"model": "model", "messages": [{"role": "user", "content": "Hi"}]}
RESPONSES = {"model": "model", "input": "Hi"}
MESSAGES = CHAT | {"max_tokens": 9}
APIS = {
    "openai-chat": (openai.OpenAI, openai.AsyncOpenAI, lambda client: client.chat.completions, CHAT),
    "openai-responses": (openai.OpenAI, openai.AsyncOpenAI, lambda client: client.responses, RESPONSES),
    "anthropic": (anthropic.Anthropic, anthropic.AsyncAnthropic, lambda client: client.messages, MESSAGES),
}
each_api = pytest.mark.parametrize("dialect", APIS)
each_way = pytest.mark.parametrize("helper", [False, True], ids=["create", "stream"])


def opened(dialect, events, *, helper=False):
    kind, _, resource, request = APIS[dialect]
    api = resource(sdk(kind, on_the_wire(dialect, events)))
    return api.stream(**request) if helper else api.create(**request, stream=True)


def pushed(dialect, events, *, helper=False, **options):
    tracker = Tracker(**options)
    with opened(dialect, events, helper=helper) as stream:
        for event in stream:
            tracker.push(event)
    tracker.close()
    return tracker.view


@each_api
@each_way
def test_pushed_objects_give_the_view_that_the_bytes_give(dialect, helper):
    events = streams.ANSWERS[dialect](DELTAS)
    view = pushed(dialect, events, helper=helper, strict=True)
    assert (view.dialect, view.status, view.result) == (dialect, "succeeded", "It is 18 °C today.")
    assert view == view_of(on_the_wire(dialect, events))


@each_api
@each_way
def test_a_stream_that_is_cut_is_incomplete(dialect, helper):
    with opened(dialect, streams.ANSWERS[dialect](DELTAS)[:-1], helper=helper) as stream:
        *_, view = watch(stream)
    assert (view.status, view.text) == ("incomplete", "It is 18 °C today.")


@each_api
async def test_an_async_stream_is_watched(dialect):
    _, kind, resource, request = APIS[dialect]
    client = sdk(kind, on_the_wire(dialect, streams.ANSWERS[dialect](DELTAS)), client=httpx2.AsyncClient)
    views = [view async for view in awatch(await resource(client).create(**request, stream=True))]
    assert "It is " in [view.text for view in views]
    assert views[-1].result == "It is 18 °C today."


@each_api
def test_an_emoji_that_is_split_over_two_objects_is_joined(dialect):
    assert pushed(dialect, streams.ANSWERS[dialect](["\ud83d", "\ude00"])).result == "😀"


@each_api
def test_structured_output_is_validated(dialect):
    class Weather(BaseModel):
        celsius: int

    def view(*deltas):
        return pushed(dialect, streams.ANSWERS[dialect](deltas), result_type=Weather)

    assert view('{"celsius"', ": 18}").result == Weather(celsius=18)
    assert view('{"celsius": "mild"}').error.code == "invalid_result"


def test_the_error_that_an_sdk_raises_takes_a_held_success_back():
    with opened(
        "openai-chat", [*streams.openai_chat(DELTAS), {"error": {"message": "Overloaded"}}]
    ) as stream:
        *_, view = watch(stream)
    assert view.status == "failed"
    assert "Overloaded" in view.error.message


def test_objects_that_break_the_sdks_own_types_are_read(recwarn):
    events = [
        {"id": None, "object": "", "choices": []},
        chunk(content=[{"type": "thinking", "thinking": ["SECRET"]}, {"type": "text", "text": "Hi"}]),
        chunk(content=None, reasoning_content="SECRET", tool_calls=None),
        chunk("eos") | {"usage": {"prompt_tokens": 4, "completion_tokens": None, "cost": 0.5}},
    ]
    view = pushed("openai-chat", events, strict=True)
    assert (view.result, view.usage.input_tokens, view.usage.cost_usd) == ("Hi", 4, 0.5)
    assert view == view_of(as_sse(events) + DONE)
    assert not [warning for warning in recwarn if "serializ" in str(warning.message).lower()]


@each_way
def test_a_chat_call_waits_for_the_client(helper):
    def call(**function):
        return chunk(tool_calls=[{"index": 0, "function": function}])

    first = call(name="forecast", arguments="")
    first["choices"][0]["delta"]["tool_calls"][0] |= {"id": "call_1", "type": "function"}
    events = [first, call(arguments='{"city": '), call(arguments='"Oslo"}'), chunk("tool_calls")]
    view = pushed("openai-chat", events, helper=helper, tool_details=True)
    assert view.status == "needs_input"
    assert [(stage.label, stage.detail) for stage in view.stages] == [("forecast", '{"city": "Oslo"}')]


@each_way
def test_anthropic_tools_and_thinking(helper):
    error = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    blocks = [
        [
            {"type": "thinking", "thinking": "", "signature": ""},
            {"type": "thinking_delta", "thinking": "SECRET"},
        ],
        [
            {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}},
            {"type": "input_json_delta", "partial_json": '{"query": '},
            {"type": "input_json_delta", "partial_json": '"Oslo"}'},
        ],
        [{"type": "web_search_tool_result", "tool_use_id": "s1", "content": error}],
        [{"type": "text", "text": ""}, {"type": "text_delta", "text": "No "}],
        [{"type": "text", "text": ""}, {"type": "text_delta", "text": "luck."}],
    ]
    view = pushed(
        "anthropic", streams.anthropic(["Looking."], blocks=blocks), helper=helper, tool_details=True
    )
    assert view.result == "Looking.\n\nNo luck."
    assert [(stage.status, stage.detail) for stage in view.stages] == [
        ("failed", '{"query": "Oslo"} → unavailable')
    ]
    assert (view.usage.input_tokens, view.usage.output_tokens) == (12, 3)
