"""The Gemini API's replies, as bytes and through google-genai on a transport with no network."""

import json

import httpx
import pytest

from progress_adapters.testing import replay
from tests.frameworks.looking import (
    FAILED,
    GOOD,
    LIMIT,
    UNKNOWN,
    Products,
    assert_no_cut_or_exception_succeeds,
    ending,
    rows,
)
from tests.support import require_module, view_of


def chunk(*parts, reason=None, tokens=2, **more):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    candidate = {"content": {"role": "model", "parts": parts}} | ({"finishReason": reason} if reason else {})
    usage = {"promptTokenCount": 10, "candidatesTokenCount": tokens, "thoughtsTokenCount": 1}
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gemini-x", **more}


def as_sse(chunks):
    return "".join(f"data: {json.dumps(each)}\r\n\r\n" for each in chunks).encode()


def client(*bodies):
    genai = require_module("google.genai")
    bodies = iter(bodies)
    transport = httpx.MockTransport(lambda request: httpx.Response(200, content=next(bodies)))
    options = {
        "base_url": "http://127.0.0.1",
        "httpx_client": httpx.Client(transport=transport),
        "httpx_async_client": httpx.AsyncClient(transport=transport),
    }
    return genai.Client(api_key="unused", http_options=options)


def through_the_sdk(*responses, aio=False, read=replay, **config):
    sdk = client(*map(as_sse, responses))
    models = sdk.aio.models if aio else sdk.models
    return read(models.generate_content_stream(model="m", contents="PROMPT", config=config))


ANSWER = [chunk({"text": "SECRET", "thought": True}, "One ", tokens=1), chunk("lamp.", reason="STOP")]
CALL = {"functionCall": {"name": "search", "args": {"query": "lamp"}}}
WAYS = {
    "sse": lambda chunks: view_of(as_sse(chunks)),
    "array": lambda chunks: view_of(json.dumps(chunks, indent=2)),
    "sdk": through_the_sdk,
    "async sdk": lambda chunks: through_the_sdk(chunks, aio=True),
}
each_way = pytest.mark.parametrize("read", WAYS.values(), ids=WAYS)


@each_way
def test_an_answer(read):
    view = read(ANSWER)
    assert (view.dialect, view.status, view.model, view.warnings) == ("gemini", "succeeded", "gemini-x", ())
    assert view.text == view.result == "One lamp."
    assert (view.usage.input_tokens, view.usage.output_tokens) == (10, 3)


def test_a_reply_that_was_not_streamed_gives_the_typed_result():
    body = json.dumps(chunk('{"names": ["lamp"]}', reason="STOP"), indent=2).encode()
    sdk = client(body)
    reply = sdk.models.generate_content(model="m", contents="PROMPT", config={"response_schema": Products})
    for source in body, reply:
        assert replay(source, result_type=Products).result == Products(names=["lamp"])


@each_way
@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (chunk("f"), ("incomplete", "no_result")),
        (chunk("f", reason="MAX_TOKENS"), ("incomplete", "truncated")),
        (chunk(reason="TOO_MANY_TOOL_CALLS"), ("incomplete", "truncated")),
        (chunk(reason="OTHER"), ("incomplete", "no_result")),
        ({"candidates": [{"finishReason": "SAFETY"}]}, ("failed", "remote_error")),
        (chunk(reason="MALFORMED_FUNCTION_CALL"), ("failed", "remote_error")),
        (chunk(CALL, reason="STOP"), ("needs_input", "needs_input")),
    ],
)
def test_the_endings(read, last, expected):
    view = read([chunk("Hal"), last])
    assert (ending(view), view.text[:3]) == (expected, "Hal")


def test_every_reason_that_the_sdk_knows():
    types = require_module("google.genai.types")
    not_failed = {"STOP": GOOD} | dict.fromkeys(["MAX_TOKENS", "TOO_MANY_TOOL_CALLS"], LIMIT)
    not_failed |= dict.fromkeys(
        ["FINISH_REASON_UNSPECIFIED", "OTHER", "IMAGE_OTHER", "CONTINUATION"], UNKNOWN
    )
    endings = {it.value: ending(through_the_sdk([chunk("Hi", reason=it.value)])) for it in types.FinishReason}
    assert endings == {reason: not_failed.get(reason, FAILED) for reason in endings}
    for reason in types.BlockedReason:
        assert ending(through_the_sdk([{"promptFeedback": {"blockReason": reason.value}}])) == FAILED


@each_way
def test_a_malformed_calls_arguments_are_not_quoted(read):
    said = {"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "Malformed: pay(card='SECRET')"}
    view = read([{"candidates": [said]}])
    assert view.error.remote_code == "MALFORMED_FUNCTION_CALL"
    assert "SECRET" not in view.model_dump_json()


def test_a_continued_answer_is_whole():
    view = WAYS["sse"]([chunk("One ", reason="CONTINUATION"), chunk("lamp.", reason="STOP")])
    assert view.result == "One lamp."


@each_way
def test_a_blocked_prompt_fails(read):
    view = read([{"promptFeedback": {"blockReason": "SAFETY"}}])
    assert (view.status, view.error.remote_code) == ("failed", "SAFETY")


@each_way
def test_an_error_after_the_answer_fails(read):
    view = read([*ANSWER, {"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}])
    assert (view.status, view.text) == ("failed", "One lamp.")
    assert "Overloaded" in view.error.message


@pytest.mark.parametrize("aio", [False, True])
def test_functions_that_the_sdk_runs_are_stages(aio):
    def search(query: str) -> str:
        return "lamp"

    def stock() -> str:
        raise ValueError("no stock")

    asking = [chunk("Looking.", CALL, {"functionCall": {"name": "stock", "args": {}}}, reason="STOP")]
    view = through_the_sdk(asking, ANSWER, aio=aio, tools=[search, stock])
    assert (view.status, view.text) == ("succeeded", "Looking.\n\nOne lamp.")
    assert rows(view) == [("search", "tool", "done"), ("stock", "tool", "failed")]
    assert (view.usage.input_tokens, view.usage.output_tokens) == (20, 6)


@each_way
def test_code_that_the_server_runs_is_a_stage(read):
    code = {"executableCode": {"language": "PYTHON", "code": "1/0"}}
    view = read([chunk(code), chunk({"codeExecutionResult": {"outcome": "OUTCOME_FAILED"}}), *ANSWER])
    assert (view.result, rows(view)) == ("One lamp.", [("Code execution", "tool", "failed")])


def test_no_cut_or_exception_succeeds():
    assert_no_cut_or_exception_succeeds(through_the_sdk(ANSWER, read=list), last_event_ends_it=True)
    for stream in as_sse(ANSWER).rstrip(), json.dumps(ANSWER).encode()[:-1]:
        assert {view_of(stream[:end]).status for end in range(len(stream))} == {"incomplete"}


def test_a_chat_runs_its_functions_and_sends_no_history():
    def search(query: str) -> str:
        return "lamp"

    sdk = client(as_sse([chunk("Looking.", CALL, reason="STOP")]), as_sse(ANSWER))
    view = replay(sdk.chats.create(model="m", config={"tools": [search]}).send_message_stream("PROMPT"))
    assert (view.result, rows(view)) == ("One lamp.", [("search", "tool", "done")])
    assert view.text == "Looking.\n\nOne lamp."
    assert view.usage.input_tokens == 20


@each_way
def test_an_image_is_part_of_the_result(read):
    image = {"mimeType": "image/png", "data": "+/+/"}
    view = read(
        [
            chunk({"inlineData": image, "thought": True}, "<think>No.</think>Here."),
            chunk({"inlineData": image}, reason="STOP"),
        ]
    )
    assert (view.result, view.warnings) == ({"text": "Here.", "files": [image]}, ())


def test_a_call_past_the_sdks_limit_never_runs():
    def search(query: str) -> str:
        return "lamp"

    asking = [chunk(CALL, reason="STOP")]
    view = through_the_sdk(
        *[asking] * 3, tools=[search], automatic_function_calling={"maximum_remote_calls": 2}
    )
    assert view.status == "needs_input"
