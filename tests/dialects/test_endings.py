"""How each protocol's runs end, and what its servers do besides the usual."""

import pytest

from progress_core import EndOfInput, Tracker
from tests.dialects import streams
from tests.dialects.streams import (
    DONE,
    a2a_artifact,
    a2a_status,
    as_sse,
    chunk,
    message_item,
    response,
    rpc,
)
from tests.support import view_of

HI = ["Hi"]
CALL = {"type": "function_call", "call_id": "c", "name": "add", "arguments": "{}"}
REFUSAL = message_item(None, content=[{"type": "refusal", "refusal": "No."}])
ELICITATION = rpc(method="elicitation/create", params={"message": "Which?"})
TOOL = {"type": "tool-input-available", "toolCallId": "c", "toolName": "add", "input": {}}


def responses(*last):
    return [*streams.openai_responses(HI)[:-1], *last]


def incomplete(reason):
    return responses(response("incomplete", incomplete_details={"reason": reason}))


def ag_ui(*events, **finished):
    return [*streams.ag_ui(HI)[:-1], *events, {"type": "RUN_FINISHED", **finished}]


def tool_call(**call):
    return chunk(tool_calls=[call])


def passed_on(reason, providers):
    last = chunk(reason)
    last["choices"][0]["native_finish_reason"] = providers
    return [chunk(content="Hi"), last]


def mcp_task(status, **more):
    return rpc(result={"taskId": "t", "status": status, **more})


def by(agent):
    return {"agent": {"agent_name": agent}}


ENDINGS = {
    "succeeded": {
        "chat, upper case": streams.openai_chat(HI, "STOP"),
        "chat, Anthropic's word": streams.openai_chat(HI, "end_turn"),
        "chat, a provider's unknown word": passed_on("stop", "finished_nicely"),
        "chat, audio": [chunk(audio={"transcript": "Hi"}), chunk(audio={"expires_at": 1})],
        "anthropic, OpenAI's word": streams.anthropic(HI, "stop"),
        "anthropic, a call before a fallback": streams.anthropic(
            HI, blocks=[[{"type": "tool_use", "id": "c", "name": "add"}], [{"type": "fallback"}]]
        ),
        "anthropic, not streamed": [
            {"type": "message", "content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"}
        ],
        "responses, not streamed": [response("completed", message_item("Hi"))["response"]],
        "responses, a sub-agent's answer": responses(
            {"type": "response.output_text.delta", "output_index": 1, "delta": "Ho", **by("/root/scout")},
            response("completed", message_item("Hi", **by("/root")), message_item("Ho", **by("/root/scout"))),
        ),
        "vercel, no text-start": [
            event for event in streams.vercel(["H", "i"]) if event["type"] != "text-start"
        ],
        "ag-ui, joined midway, with a snapshot": [
            streams.ag_ui(["H", "i"])[3],
            {"type": "MESSAGES_SNAPSHOT", "messages": [{"role": "assistant", "content": "Hi"}]},
            {"type": "RUN_FINISHED"},
        ],
        "a2a, 0.3 over REST": [
            {"message": {"messageId": "m", "role": "ROLE_AGENT", "content": [{"text": "Hi"}]}}
        ],
        "a2a, a task that was asked for": [
            {
                "id": "t",
                "contextId": "c",
                "status": {"state": "TASK_STATE_COMPLETED"},
                "artifacts": [{"artifactId": "a", "parts": [{"text": "Hi"}]}],
            }
        ],
        "mcp, a task and then its result": [mcp_task("working"), mcp_task("completed"), *streams.mcp(HI)],
        "mcp, a task that holds its result": [mcp_task("completed", result=streams.mcp(HI)[1]["result"])],
        "chat, an empty reason midway": [chunk("", content="Hi"), chunk("stop")],
        "chat, a reason on every chunk": [chunk("stop", content="H"), chunk("stop", content="i")],
        "chat, odd usage": [*streams.openai_chat(HI), {"choices": None, "usage": {"prompt_tokens": "n/a"}}],
        "chat, a second choice": [
            *streams.openai_chat(HI),
            {"choices": [{"index": 1, "delta": {"content": "Ho"}, "finish_reason": "length"}]},
        ],
        "chat, not streamed": [{"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}],
        "chat, legacy completions": [{"choices": [{"text": "Hi", "finish_reason": "stop"}]}],
        "chat, the server runs the tool": [
            tool_call(index=0, id="c", function={"name": "add"}),
            chunk("tool_calls"),
            chunk(role="tool", tool_call_id="c", content="5"),
            *streams.openai_chat(HI),
        ],
        "responses, resumed": streams.openai_responses(["H", "i"])[4:],
        "responses, resumed with no output": [
            *streams.openai_responses(["H", "i"])[4:-1],
            response("completed"),
        ],
        "responses, every number 0": [
            event | {"sequence_number": 0} for event in streams.openai_responses(["H", "i"])
        ],
        "responses, every event twice": [
            event for event in streams.openai_responses(["H", "i"])[:-2] for _ in range(2)
        ]
        + [response("completed")],
        "anthropic, a stop sequence": streams.anthropic(HI, "stop_sequence"),
        "vercel, no reason": streams.vercel(HI, None),
        "a2a, a continued task": [a2a_status("INPUT_REQUIRED", "task"), *streams.a2a(HI)[1:]],
        "mcp, a question that was answered": [ELICITATION, *streams.mcp(HI)],
        "mcp, a whole session": [
            rpc(result={"tools": []}),
            streams.mcp(HI)[0],
            rpc(result={}),
            *streams.mcp(HI),
        ],
    },
    "truncated": {
        "chat, Gemini's word": streams.openai_chat(HI, "MAX_TOKENS"),
        "chat, only the provider says so": passed_on("stop", "MAX_TOKENS"),
        "vercel, Anthropic's word": streams.vercel(HI, "max_tokens"),
        "responses, with a good word": incomplete("stop"),
        "responses, not streamed": [response("incomplete", message_item("Hi"))["response"]],
        "chat": streams.openai_chat(HI, "length"),
        "chat, then stop": [*streams.openai_chat(HI, "length"), chunk("stop")],
        "responses": incomplete("max_output_tokens"),
        "anthropic": streams.anthropic(HI, "model_context_window_exceeded"),
        "anthropic, paused": streams.anthropic(HI, "pause_turn"),
        "vercel, out of steps": streams.vercel(HI, "tool-calls"),
    },
    "no_result": {
        "chat, a provider's good word": passed_on("bored", "stop"),
        "responses, only commentary": [response("completed", message_item("Hi", phase="commentary"))],
        "responses, not streamed and queued": [response("queued")["response"]],
        "mcp, a task without its result": [mcp_task("completed", ttl=1)],
        "chat, no reason": [chunk(content="Hi")],
        "chat, an unknown reason": streams.openai_chat(HI, "bored"),
        "chat, cut after it went on": [*streams.openai_chat(HI), chunk(content=" and")],
        "chat, only thinking": streams.openai_chat(["<think>Hmm"]),
        "responses, an unknown reason": incomplete("steered"),
        "anthropic, no reason": streams.anthropic(HI, None),
        "ag-ui, an unknown outcome": ag_ui(outcome={"type": "paused"}),
        "vercel, cut in a second stream": [*streams.vercel(HI), {"type": "start"}],
        "a2a, an unknown state": [*streams.a2a(HI)[:-1], a2a_status("UNSPECIFIED")],
        "mcp, a task handle": [rpc(result={"task": {"taskId": "t", "status": "working"}})],
        "mcp, cut after an answered question": [ELICITATION, streams.mcp(HI)[0]],
    },
    "lost_data": {
        "chat, a call that never came": streams.openai_chat(HI, "tool_calls"),
        "anthropic, a call that never came": streams.anthropic(HI, "tool_use"),
        "anthropic, joined midway": streams.anthropic(["H", "i"])[3:],
        "vercel, joined midway": streams.vercel(["H", "i"])[4:],
        "ag-ui, joined midway": streams.ag_ui(["H", "i"])[3:],
        "responses, joined midway": [streams.openai_responses(["H", "i"])[4], response("completed")],
        "anthropic, started twice": [*streams.anthropic(HI)[:3], *streams.anthropic(HI)],
        "chat, content of no known shape": [chunk(content={"a": 1}), chunk("stop")],
    },
    "remote_error": {
        "chat, only the provider says so": passed_on("stop", "network_error"),
        "anthropic, an error after a ping": [{"type": "ping"}, {"type": "error", "error": {"type": "busy"}}],
        "mcp, a task": [mcp_task("failed", statusMessage="Out of disk")],
        "chat, a filter after stop": [*streams.openai_chat(HI), chunk("content_filter")],
        "chat, an error first": [{"error": {"message": "Loading the model"}}],
        "chat, vLLM's flat error": [chunk(content="Hi"), {"object": "error", "message": "No"}, chunk("stop")],
        "responses, a filter": incomplete("content_filter"),
        "responses, a refusal": [response("completed", REFUSAL)],
        "responses, a flat error": responses({"type": "error", "message": "No", "code": "server_error"}),
        "anthropic, a refusal": streams.anthropic(HI, "refusal"),
        "vercel, an error after finish": [*streams.vercel(HI), {"type": "error", "errorText": "No"}],
        "json-rpc, an error alone": [rpc(error={"code": -32601, "message": "No such method"})],
    },
    "needs_input": {
        "chat, a forced call": [tool_call(id="c", function={"name": "add"}), chunk("stop")],
        "chat, the old form": [chunk(function_call={"name": "add"}), chunk("function_call")],
        "responses, a call only in the last event": responses(response("completed", CALL)),
        "ag-ui, a call with no result": ag_ui(
            {"type": "TOOL_CALL_CHUNK", "toolCallId": "c", "toolCallName": "add"}
        ),
        "vercel, a call with no output": [TOOL, {"type": "finish"}],
        "a2a, a task that waits": [a2a_status("AUTH_REQUIRED", "task")],
        "mcp, a link to follow": [rpc(error={"code": -32042, "message": "Sign in"})],
    },
    "cancelled": {
        "mcp, a task": [mcp_task("cancelled")],
        "chat": streams.openai_chat(HI, "abort"),
        "responses": responses(response("cancelled") | {"type": "response.completed"}),
        "mcp": [rpc(error={"code": 0, "message": "Request cancelled"})],
    },
}


@pytest.mark.parametrize(
    ("ending", "name"), [(ending, name) for ending in ENDINGS for name in ENDINGS[ending]]
)
def test_ending(ending, name):
    view = view_of(as_sse(ENDINGS[ending][name]), DONE)
    assert (view.error.code if view.error else view.status) == ending
    if ending == "succeeded":
        assert (view.text, view.result, view.warnings) == ("Hi", "Hi", ())


def test_an_anthropic_error_may_come_first():
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    view = view_of(as_sse([error], named=True))
    assert (view.error.message, view.error.remote_code) == ("Overloaded", "overloaded_error")


def test_an_anthropic_stream_without_its_start_is_not_whole():
    view = view_of(as_sse(streams.anthropic(["one ", "two"])[3:]), dialect="anthropic")
    assert (view.text, view.error.code) == ("two", "lost_data")


@pytest.mark.parametrize(
    "identities",
    [
        [{"index": 0, "id": "a"}, {"index": 0, "id": "b"}],
        [{"id": "a"}, {"id": "b"}],
        [{"index": 0}, {"index": 1}],
        [{"index": 0, "id": "a"}, {"index": 1, "id": "a"}],
    ],
)
def test_chat_calls_are_told_apart_by_id_or_by_index(identities):
    calls = [tool_call(**each, function={"name": name}) for each, name in zip(identities, "xy", strict=True)]
    assert [stage.label for stage in view_of(as_sse(calls)).stages] == ["x", "y"]


@pytest.mark.parametrize("count", [2, 300])
def test_interleaved_artifacts_end_up_in_order(count):
    pieces = [a2a_artifact(name, name=name, append=True) for _ in range(count) for name in "ab"]
    assert view_of(as_sse([*pieces, a2a_status("COMPLETED")])).result == f"{'a' * count}\n\n{'b' * count}"
    cut = view_of(as_sse(pieces))
    assert cut.text.count("a") == cut.text.count("b") == count


def test_an_answer_of_files_alone_is_not_an_empty_string():
    file, image = {"url": "file.pdf"}, {"type": "image", "data": "AA==", "mimeType": "image/png"}
    assert view_of(as_sse([a2a_artifact(file), a2a_status("COMPLETED")])).result == [file]
    assert view_of(as_sse([rpc(result={"content": [image]})])).result == [image]


def test_a_shell_call_fails_by_its_outcome():
    events = []
    for index, outcome in enumerate([{"exit_code": 0}, {"exit_code": 2}, {"type": "timeout"}]):
        output = {"type": "shell_call_output", "output": [{"stderr": "boom", "outcome": outcome}]}
        for item in {"type": "shell_call"}, output:
            item["call_id"] = str(index)
            events.append({"type": "response.output_item.done", "output_index": len(events), "item": item})
    stages = view_of(as_sse(events), tool_details=True).stages
    assert [(stage.status, stage.detail) for stage in stages] == [
        ("done", None),
        ("failed", "exit code 2: boom"),
        ("failed", "timed out"),
    ]


def test_a_compactions_tokens_are_counted():
    turn = {"input_tokens": 100, "output_tokens": 10}
    iterations = [
        {"type": "compaction", "input_tokens": 900, "output_tokens": 5},
        {"type": "message", **turn},
    ]
    events = [streams.anthropic(HI)[0], {"type": "message_delta", "usage": turn | {"iterations": iterations}}]
    usage = view_of(as_sse(events)).usage
    assert (usage.input_tokens, usage.output_tokens) == (1010, 15)


def test_a_timeout_says_more_than_an_ending_that_is_unknown():
    tracker = Tracker()
    tracker.push(mcp_task("working"))
    tracker.push(EndOfInput("Nothing came for 5 s.", code="timeout"))
    assert (tracker.view.error.code, tracker.view.error.message) == ("timeout", "Nothing came for 5 s.")
