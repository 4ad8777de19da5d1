"""The providers' streams, for the frameworks' real model classes to read."""

import json

import httpx2


def sse(*events, named=False):
    frames = [
        (f"event: {each['type']}\n" if named else "") + f"data: {json.dumps(each)}\n\n" for each in events
    ]
    return "".join(frames).encode()


def chat(*words, reason="stop", **delta):
    """Chat Completions. With no reason, it is cut."""
    head = {"id": "chat-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    deltas = [({"content": word}, None) for word in words] + [(delta, None)] * bool(delta)
    deltas += [({}, each) for each in ([reason] if isinstance(reason, str) else reason or [])]
    choices = [{"index": 0, "delta": {"role": "assistant", **it}, "finish_reason": why} for it, why in deltas]
    return sse(*({**head, "choices": [choice]} for choice in choices))


def responses(*words, status="completed", reason=None, refusal=None):
    """The Responses API. With no status, it is cut."""
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    text = {"type": "output_text", "text": "".join(words), "annotations": []}
    part = {"type": "refusal", "refusal": refusal} if refusal else text
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": []}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    events = [
        {"type": "response.created", "response": {**response, "status": "in_progress"}},
        {"type": "response.output_item.added", "output_index": 0, "item": {**item, "content": []}},
        *({"type": "response.output_text.delta", **place, "delta": word, "logprobs": []} for word in words),
    ]
    if refusal:
        events.append({"type": "response.refusal.done", **place, "refusal": refusal})
    if status:
        ending = {"status": status, "output": [item], "incomplete_details": reason and {"reason": reason}}
        events.append({"type": f"response.{status}", "response": response | ending})
    return sse(*({**event, "sequence_number": number} for number, event in enumerate(events)))


def anthropic(*words, reason="end_turn"):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [],
        "usage": usage,
    }
    events = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": it}}
            for it in words
        ),
    ]
    if reason:
        events.append({"type": "content_block_stop", "index": 0})
        events.append({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage})
        events.append({"type": "message_stop"})
    return sse(*events, named=True)


def transport(*bodies, library=httpx2):
    """Gives these replies in turn, and then the last again. A number is an HTTP error."""
    left = list(bodies)

    def reply(request):
        body = left.pop(0) if left[1:] else left[0]
        if isinstance(body, int):
            return library.Response(body, json={"error": {"message": "Down."}})
        return library.Response(200, content=body, headers={"content-type": "text/event-stream"})

    return library.MockTransport(reply)


def async_client(client_class, *bodies):
    """An SDK's client that is given these replies."""
    http = httpx2.AsyncClient(transport=transport(*bodies))
    return client_class(api_key="dummy", base_url="http://127.0.0.1/v1", http_client=http, max_retries=0)
