import asyncio
import json
import pickle

import anthropic
import httpx2
import openai
import pytest

from progress_adapters import Emitter, FollowError, PublicError
from progress_adapters.emitter.work import Work
from progress_adapters.testing import assert_run
from progress_core import Tracker
from tests.support import FIXTURES, sse

ASK = {"model": "any", "messages": [{"role": "user", "content": "Weather?"}], "max_tokens": 9}


def client(kind, *bodies):
    """A real SDK client, whose requests are answered with these bodies in turn."""
    answers = iter(bodies)
    transport = httpx2.MockTransport(
        lambda request: httpx2.Response(
            200, headers={"content-type": "text/event-stream"}, content=next(answers)
        )
    )
    http = httpx2.AsyncClient if kind.__name__.startswith("Async") else httpx2.Client
    return kind(api_key="none", base_url="http://127.0.0.1", http_client=http(transport=transport))


def chat(text, *, tool=None, error=None):
    call = {
        "index": 0,
        "id": "c",
        "type": "function",
        "function": {"name": tool, "arguments": '{"in": "Oslo"}'},
    }
    delta = {"role": "assistant", "content": text} | ({"tool_calls": [call]} if tool else {})
    chunks = [
        {"choices": [{"index": 0, "delta": delta}]},
        {"error": error} if error else {"choices": []},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if tool else "stop"}]},
        {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}},
    ]
    common = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "any"}
    return "".join(f"data: {json.dumps(common | chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


def message(text, *, tool=None):
    start = {"id": "1", "type": "message", "role": "assistant", "model": "any", "content": []}
    call = {"type": "tool_use", "id": "c", "name": tool, "input": {}}
    arguments = {"type": "input_json_delta", "partial_json": '{"in": "Oslo"}'}
    calling = [
        ("content_block_start", {"index": 1, "content_block": call}),
        ("content_block_delta", {"index": 1, "delta": arguments}),
        ("content_block_stop", {"index": 1}),
    ]
    stop = {"stop_reason": "tool_use" if tool else "end_turn"}
    events = [
        ("message_start", {"message": start | {"usage": {"input_tokens": 10, "output_tokens": 0}}}),
        ("content_block_start", {"index": 0, "content_block": {"type": "text", "text": ""}}),
        ("content_block_delta", {"index": 0, "delta": {"type": "text_delta", "text": text}}),
        ("content_block_stop", {"index": 0}),
        *(calling if tool else []),
        ("message_delta", {"delta": stop, "usage": {"output_tokens": 2}}),
        ("message_stop", {}),
    ]
    return sse(*((name, {"type": name} | data) for name, data in events))


@pytest.mark.parametrize(
    "kind", [openai.OpenAI, openai.AsyncOpenAI, anthropic.Anthropic, anthropic.AsyncAnthropic]
)
async def test_a_tool_loop_is_one_run(kind):
    body = chat if "OpenAI" in kind.__name__ else message
    sdk = client(kind, body("Let me look.", tool="weather"), body("It rains."))
    create = sdk.chat.completions.create if body is chat else sdk.messages.create

    async def turn():
        if kind.__name__.startswith("Async"):
            return await emit.follow(await create(**ASK, stream=True))
        return emit.follow(create(**ASK, stream=True))

    with Emitter(tracker := Tracker()) as emit:
        while (view := await turn()).status == "needs_input":
            with emit.stage(view.stages[0].label):
                pass
        emit.result(view.result)
    assert_run(
        tracker.view,
        stages={"model": "done", "weather": "done", "model#2": "done"},
        text="Let me look.\n\nIt rains.",
        result="It rains.",
    )
    assert (tracker.view.usage.input_tokens, tracker.view.usage.output_tokens) == (20, 4)


def test_the_sdks_helpers_still_give_the_tool_calls():
    with Emitter(tracker := Tracker()) as emit:
        with client(anthropic.Anthropic, message("A", tool="t")).messages.stream(**ASK) as stream:
            emit.follow(stream)
            assert stream.get_final_message().content[1].input == {"in": "Oslo"}
        with client(openai.OpenAI, chat("B", tool="t")).chat.completions.stream(**ASK) as stream:
            emit.follow(stream)
            (call,) = stream.get_final_completion().choices[0].message.tool_calls
            assert call.function.arguments == '{"in": "Oslo"}'
        emit.result(1)
    assert_run(tracker.view, text="A\n\nB")


def test_a_providers_error_is_returned_and_logged_but_not_sent(caplog):
    sdk = client(openai.OpenAI, chat("", error={"message": "Bad key hunter2"}), chat("Hello"))
    with Emitter(tracker := Tracker()) as emit:
        failed = emit.follow(sdk.chat.completions.create(**ASK, stream=True), check=False)
        assert (failed.status, tracker.view.stages[0].status) == ("failed", "failed")
        assert "hunter2" in failed.error.message
        assert "hunter2" in caplog.text
        assert "hunter2" not in tracker.view.model_dump_json()
        emit.result(emit.follow(sdk.chat.completions.create(**ASK, stream=True)).result)
    assert_run(tracker.view, stages={"model": "done"}, text="Hello")
    assert tracker.view.stages[0].attempt == 2


def test_a_cut_stream_is_unfinished_and_its_text_can_be_kept_back():
    with Emitter(tracker := Tracker()) as emit, emit.stage("outer"):
        view = emit.follow([(FIXTURES / "minagent-cut.sse").read_bytes()], "helper", text=False, check=False)
        emit.result(1)
    assert (view.status, bool(view.text)) == ("incomplete", True)
    assert_run(tracker.view, stages={"outer": "done", "outer/helper": "unfinished"}, text="")
    assert tracker.view.stages[1].detail == "no_result"


async def test_cancelling_closes_the_stream_which_shows_its_step_meanwhile():
    waiting, closed = asyncio.Event(), []

    async def stream():
        try:
            yield {"event": "tool_call", "data": {"id": "1", "name": "search"}}
            waiting.set()
            await asyncio.Event().wait()
        finally:
            closed.append(True)

    with Emitter(tracker := Tracker()) as emit:
        task = asyncio.create_task(emit.follow(stream()))
        await waiting.wait()
        assert tracker.view.stages[0].detail == "search"
        task.cancel()
        await asyncio.wait([task])
        assert (tracker.view.stages[0].status, closed) == ("unfinished", [True])


@pytest.mark.parametrize(("before", "expected"), [("", "Final"), ("Mine", "Mine\n\nFinal")])
def test_a_stream_takes_back_only_its_own_text(before, expected):
    stream = sse(("text", {"delta": "Draft"}), ("text", {"delta": "Final", "reset": True}), ("result", 1))
    with Emitter(tracker := Tracker()) as emit:
        emit.text(before)
        emit.result(emit.follow(stream).result)
    assert_run(tracker.view, text=expected)


@pytest.mark.parametrize("wrong", [None, "http://127.0.0.1", openai.types.chat.ChatCompletion.construct()])
def test_what_is_no_stream_is_refused(wrong):
    with Emitter(Tracker()) as emit, pytest.raises(TypeError, match="Cannot follow"):
        emit.follow(wrong)


def test_a_calls_view_is_no_result():
    with Emitter(tracker := Tracker()) as emit, pytest.raises(ValueError, match="view's `result`"):
        emit.result(emit.follow([sse(("text", {"delta": "half"}))], check=False))
    assert tracker.view.status == "failed"


def step(key, status, **fields):
    return "progress", {"stage": key, "status": status, **fields}


def test_steps_are_nested_and_a_retry_takes_their_keys_again():
    begun = [step("plan", "running", kind="agent"), step("read", "running", parent="plan", subject="a.py")]
    with Emitter(tracker := Tracker(strict=True)) as emit:
        emit.follow([sse(*begun, ("error", {"message": "No"}))], "graph", steps=True, check=False)
        assert [stage.status for stage in tracker.view.stages] == ["failed"] * 3
        ended = [step("read", "failed", detail="Missing"), step("plan", "done"), ("result", 1)]
        emit.result(emit.follow([sse(*begun, *ended)], "graph", steps=True, kind="agent").result)
    assert [(s.key, s.label, s.status, s.attempt, s.kind, s.subject) for s in tracker.view.stages] == [
        ("graph", "graph", "done", 2, "agent", None),
        ("graph/plan", "plan", "done", 2, "agent", None),
        ("graph/plan/read", "read", "failed", 2, None, "a.py"),
    ]
    assert (tracker.view.result, tracker.view.stages[2].detail) == (1, "Missing")


async def test_cancelling_leaves_no_step_running():
    async def stream():
        yield sse(step("search", "running"))
        task.cancel()
        await asyncio.Event().wait()

    with Emitter(tracker := Tracker()) as emit:
        await asyncio.wait([task := asyncio.create_task(emit.follow(stream(), steps=True))])
        assert [stage.status for stage in tracker.view.stages] == ["unfinished"] * 2


def test_steps_past_the_readers_depth_do_not_fail_the_run():
    chain = [step(str(level), "running", parent=str(level - 1) if level else None) for level in range(33)]
    with Emitter(tracker := Tracker()) as emit:
        emit.result(emit.follow([sse(*chain, ("result", 1))], steps=True).result)
    assert (tracker.view.result, len(tracker.view.stages)) == (1, 34)


CUT_SHORT = chat("Once upon").replace('"stop"', '"length"')


@pytest.mark.parametrize(
    ("work", "status", "code"),
    [
        (lambda emit: unchecked(emit, CUT_SHORT).result, "incomplete", "truncated"),
        (lambda emit: emit.result(unchecked(emit, CUT_SHORT).result), "incomplete", "truncated"),
        (lambda emit: unchecked(emit, CUT_SHORT).text, "succeeded", None),
        (lambda emit: unchecked(emit, CUT_SHORT) and unchecked(emit, sse()).result, "failed", "no_result"),
    ],
)
def test_a_run_whose_last_call_was_cut_short_and_that_has_no_result_is_truncated(work, status, code):
    Work(work, (), None).run(tracker := Tracker())
    assert_run(tracker.view, status, error=code)


def unchecked(emit, body):
    return emit.follow([body], check=False)


HALF = sse(("text", {"delta": "Half"}))


def raising(error, cause=None):
    yield HALF
    raise error from cause


@pytest.mark.parametrize(
    ("stream", "status", "code", "message"),
    [
        (lambda: [CUT_SHORT], "incomplete", "truncated", "limit"),
        (lambda: [HALF], "incomplete", "no_result", "broke off"),
        (lambda: [sse(("stop", {"reason": "cancelled"}))], "cancelled", "cancelled", "cancelled"),
        (lambda: [sse(("error", {"message": "Closed", "code": "shut"}))], "failed", "shut", "Closed"),
        (lambda: [chat("", error={"message": "hunter2", "code": "key"})], "failed", "key", "in its log"),
        (lambda: raising(KeyError("hunter2")), "failed", "local_error", "in its log"),
        (lambda: raising(PublicError("Sold out", code="gone")), "failed", "gone", "Sold out"),
        (
            lambda: raising(KeyError("hunter2"), PublicError("Sold out", code="gone")),
            "failed",
            "gone",
            "Sold",
        ),
    ],
)
def test_a_call_that_goes_wrong_raises_and_ends_the_run_as_it_ended(stream, status, code, message):
    with pytest.raises(FollowError) as raised, Emitter(tracker := Tracker()) as emit, emit.stage("outer"):
        emit.result(emit.follow(stream()).text)
    error = tracker.view.error
    assert (tracker.view.status, error.remote_code or error.code) == (status, code)
    assert message in error.message
    assert "hunter2" not in tracker.view.model_dump_json()
    assert {stage.status for stage in tracker.view.stages} == {
        "failed" if status == "failed" else "unfinished"
    }
    assert pickle.loads(pickle.dumps(raised.value)).view.status == status


def test_a_retry_replaces_the_text_of_the_attempt_that_failed():
    with Emitter(tracker := Tracker()) as emit:
        emit.text("Mine")
        with pytest.raises(FollowError) as raised:
            emit.follow(raising(error := KeyError()))
        assert (raised.value.__cause__, tracker.view.text) == (error, "Mine\n\nHalf")
        emit.result(emit.follow([chat("Whole")]).result)
    assert_run(tracker.view, text="Mine\n\nWhole", stages={"model": "done"})


def test_a_calls_warnings_are_the_runs():
    with Emitter(tracker := Tracker(strict=True)) as emit:
        call = emit.follow([chat("")])
        emit.result(call.result)
    assert [warning.code for warning in tracker.view.warnings] == ["empty_result"]
    assert tracker.view.error.code == "protocol_error"
    assert "in its log" in tracker.view.warnings[0].message


def test_a_call_whose_stream_is_torn_after_its_result_raises():
    with pytest.raises(FollowError, match="cut off"), Emitter(Tracker()) as emit:
        emit.follow([b'{"id":1,"event":"result","data":1}\n{"id":2,"ev'])
