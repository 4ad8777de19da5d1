"""Each protocol's events for an answer that arrives in given deltas, and the SDKs' clients to read them."""

import json

import httpx2

from progress_core import Board
from tests.acp import messages as acp
from tests.coding_agents import lines

DONE = b"data: [DONE]\n\n"


def as_sse(events, *, named=False):
    return "".join(
        (f"event: {event['type']}\n" if named else "")
        + f"data: {json.dumps(event, separators=(',', ':'))}\n\n"
        for event in events
    ).encode()


def as_lines(events):
    return "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events).encode()


def chunk(finish_reason=None, **delta):
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "model",
        "choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}],
    }


def openai_chat(deltas, reason="stop"):
    return [chunk(role="assistant", content=""), *(chunk(content=delta) for delta in deltas), chunk(reason)]


def message_item(text, **more):
    content = [] if text is None else [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "content": content,
    } | more


def response(status, *output, **more):
    body = {"id": "resp_1", "object": "response", "created_at": 1, "model": "model", "output": list(output)}
    return {"type": f"response.{status}", "response": body | {"status": status} | more}


def openai_responses(deltas):
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    whole = message_item("".join(deltas))
    events = [
        response("in_progress") | {"type": "response.created"},
        {"type": "response.output_item.added", "output_index": 0, "item": message_item(None)},
        {"type": "response.content_part.added", **place, "part": message_item("")["content"][0]},
        *(
            {"type": "response.output_text.delta", **place, "delta": delta, "logprobs": []}
            for delta in deltas
        ),
        {"type": "response.output_text.done", **place, "text": "".join(deltas), "logprobs": []},
        {"type": "response.output_item.done", "output_index": 0, "item": whole},
        response("completed", whole, usage={"input_tokens": 12, "output_tokens": 3}),
    ]
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def anthropic(deltas, reason="end_turn", blocks=()):
    """`blocks` follow the text. Each is its start and then its deltas."""
    usage = {"input_tokens": 2, "cache_read_input_tokens": 10, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "model", "content": []}
    text = [{"type": "text", "text": ""}, *({"type": "text_delta", "text": delta} for delta in deltas)]
    events = [{"type": "message_start", "message": message | {"usage": usage}}]
    for index, (start, *pieces) in enumerate([text, *blocks]):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += ({"type": "content_block_delta", "index": index, "delta": piece} for piece in pieces)
        events.append({"type": "content_block_stop", "index": index})
    return [
        *events,
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 3}},
        {"type": "message_stop"},
    ]


def ag_ui(deltas):
    run = {"threadId": "thread_1", "runId": "run_1"}
    return [
        {"type": "RUN_STARTED", **run},
        {"type": "TEXT_MESSAGE_START", "messageId": "msg_1", "role": "assistant"},
        *({"type": "TEXT_MESSAGE_CONTENT", "messageId": "msg_1", "delta": delta} for delta in deltas),
        {"type": "TEXT_MESSAGE_END", "messageId": "msg_1"},
        {"type": "RUN_FINISHED", **run},
    ]


def vercel(deltas, reason="stop"):
    return [
        {"type": "start"},
        {"type": "start-step"},
        {"type": "text-start", "id": "0"},
        *({"type": "text-delta", "id": "0", "delta": delta} for delta in deltas),
        {"type": "text-end", "id": "0"},
        {"type": "finish-step"},
        {"type": "finish", "finishReason": reason},
    ]


def claude_line(kind, **fields):
    return {"type": kind, "session_id": "session_1", **fields}


def claude_says(*content, message_id="msg_1", **fields):
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
    return claude_line("assistant", message={"id": message_id, "content": blocks}, **fields)


def claude_result(result, **fields):
    return claude_line("result", subtype="success", is_error=False, result=result) | fields


def claude_code(deltas):
    *partial, block_stop, message_delta, message_stop = [
        claude_line("stream_event", event=event, parent_tool_use_id=None) for event in anthropic(deltas)
    ]
    text = "".join(deltas)
    ending = [claude_says(text), block_stop, message_delta, message_stop, claude_result(text)]
    lines = [claude_line("system", subtype="init"), *partial, *ending]
    return [line | {"uuid": f"{number:036}"} for number, line in enumerate(lines)]


def claude_retractions(count, answer="x" * 100):
    """Each message replaces a draft of itself."""
    for number in range(count):
        yield claude_says("No", message_id=f"draft_{number}", uuid=f"d{number}")
        yield claude_says(answer, message_id=f"msg_{number}", uuid=f"m{number}", supersedes=[f"d{number}"])
    yield claude_result(answer)


def codex(messages):
    items = (
        {"id": f"item_{number}", "type": "agent_message", "text": text}
        for number, text in enumerate(messages)
    )
    return [
        {"type": "thread.started", "thread_id": "thread_1"},
        {"type": "turn.started"},
        *({"type": "item.completed", "item": item} for item in items),
        {"type": "turn.completed", "usage": {"input_tokens": 12, "output_tokens": 3}},
    ]


def gemini_cli(deltas):
    return [
        {"type": "init", "session_id": "session_1", "model": "model"},
        *({"type": "message", "role": "assistant", "content": delta, "delta": True} for delta in deltas),
        {"type": "result", "status": "success", "stats": {"input_tokens": 12, "output_tokens": 3}},
    ]


def rpc(**fields):
    return {"jsonrpc": "2.0", "id": 1, **fields}


def a2a_artifact(*parts, name="answer", append=False):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    update = {"taskId": "task_1", "artifact": {"artifactId": name, "parts": parts}, "append": append}
    return rpc(result={"artifactUpdate": update})


def a2a_status(state, key="statusUpdate"):
    return rpc(result={key: {"taskId": "task_1", "status": {"state": f"TASK_STATE_{state}"}}})


def a2a(deltas):
    updates = (a2a_artifact(delta, append=number > 0) for number, delta in enumerate(deltas))
    return [a2a_status("SUBMITTED", "task"), *updates, a2a_status("COMPLETED")]


def mcp(deltas):
    progress = {"progressToken": "p", "progress": 1, "total": 2}
    return [
        {"jsonrpc": "2.0", "method": "notifications/progress", "params": progress},
        rpc(result={"content": [{"type": "text", "text": "".join(deltas)}]}),
    ]


def minagent(deltas):
    tokens = ({"event": "token", "data": {"text": delta}} for delta in deltas)
    return [*tokens, {"event": "final", "data": {"content": "".join(deltas)}}]


ANSWERS = {
    "acp": acp.answer,
    "ag-ui": ag_ui,
    "vercel": vercel,
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "claude-code": claude_code,
    "codex": codex,
    "gemini-cli": gemini_cli,
    **lines.ANSWERS,
    "a2a": a2a,
    "mcp": mcp,
    "minagent": minagent,
}


def on_the_wire(dialect, events):
    """The events, framed as that protocol's servers do it."""
    if dialect in ("acp", "claude-code", "codex", "gemini-cli", *lines.ANSWERS):
        return as_lines(events)
    if dialect == "minagent":
        return "".join(
            f"event: {each['event']}\ndata: {json.dumps(each['data'])}\n\n" for each in events
        ).encode()
    return as_sse(events, named=dialect in ("anthropic", "openai-responses"))


def replying(chunks, client=httpx2.Client):
    """An HTTP client with no network, whose every request is answered with these chunks."""

    def reply(request):
        body = iter(chunks) if client is httpx2.Client else b"".join(chunks)
        return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=body)

    return client(transport=httpx2.MockTransport(reply))


def sdk(kind, *chunks, client=httpx2.Client):
    return kind(api_key="none", base_url="http://127.0.0.1", http_client=replying(chunks, client))


def views_of(stream, **options):
    """The final view of each run in a stream."""
    board = Board(**options)
    board.feed(stream)
    board.close()
    return list(board.views.values())
