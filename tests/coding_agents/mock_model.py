"""A scripted model on loopback that speaks the APIs of Anthropic, OpenAI (Responses) and Gemini."""

import json
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Thread

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 50  # of every reply


@dataclass
class Say:
    text: str
    cut: bool = False  # by the limit on output tokens


@dataclass
class Stop:
    """Text, and then a finish reason in the API's own words. With None, the stream just breaks off."""

    text: str
    reason: str | None


@dataclass
class Raw:
    events: list[dict]


@dataclass
class Call:
    tool: str
    arguments: dict | str  # text is for one of Codex's free-form tools


@dataclass
class Refuse:
    status: int
    message: str | None = None
    code: str | None = None


class MockModel(ThreadingHTTPServer):
    """Gives its replies in order, and then the last one again."""

    def __init__(self, replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = deque(replies)
        self.numbers = count(1)
        self.strays = []  # the hosts that an agent asked for when it took this server as its proxy

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def next_reply(self):
        return self.replies.popleft() if len(self.replies) > 1 else self.replies[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        speak = next((speak for ending, speak in _APIS.items() if path.endswith(ending)), None)
        # An agent offers no tools in its side requests, such as for a title.
        reply = self.server.next_reply() if speak and request.get("tools") else Say("Aside")
        if speak is None or isinstance(reply, Refuse):
            status = reply.status if speak else 404
            error = {"type": "api_error", "code": status, "message": f"The mock says {status}"}
            if speak:
                error |= {name: sent for name in ("message", "code") if (sent := getattr(reply, name))}
            self._send(status, "application/json", json.dumps({"type": "error", "error": error}))
        elif isinstance(reply, Raw):
            self._send(200, "text/event-stream", "".join(map(_frame, reply.events)))
        else:
            events = speak(reply, next(self.server.numbers), request.get("model"))
            self._send(200, "text/event-stream", "".join(map(_frame, events)))

    def do_CONNECT(self):
        self.server.strays.append(self.path)
        self.send_error(403)

    def _send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


def _frame(event):
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


def _anthropic(reply, number, model):
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.tool, "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}, "tool_use"
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}
        reason = reply.reason if isinstance(reply, Stop) else "max_tokens" if reply.cut else "end_turn"
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": reason},
            "usage": {"output_tokens": OUTPUT_TOKENS},
        },
        {"type": "message_stop"},
    ][: None if reason else 3]


def _responses(reply, number, model):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    response = {"id": f"resp_{number}", "usage": usage | {"total_tokens": sum(usage.values())}}
    ending = {"type": "response.completed", "response": response}
    match reply:
        case Call(tool, str(text)):
            item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": tool, "input": text}
        case Call(tool, arguments):
            item = {"type": "function_call", "call_id": f"call_{number}", "name": tool}
            item["arguments"] = json.dumps(arguments)
        case Say(text) | Stop(text):
            item = {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": text}],
            }
            if isinstance(reply, Stop) or reply.cut:
                details = {"incomplete_details": {"reason": getattr(reply, "reason", "max_output_tokens")}}
                ending = {"type": "response.incomplete", "response": response | details}
    return [
        {"type": "response.created", "response": {"id": response["id"]}},
        {"type": "response.output_item.done", "output_index": 0, "item": item | {"id": f"item_{number}"}},
        ending,
    ][: None if getattr(reply, "reason", True) else 2]


def _gemini(reply, number, model):
    if isinstance(reply, Call):
        part, reason = {"functionCall": {"name": reply.tool, "args": reply.arguments}}, "STOP"
    elif isinstance(reply, Stop):
        part, reason = {"text": reply.text}, reply.reason
    else:
        part, reason = {"text": reply.text}, "MAX_TOKENS" if reply.cut else "STOP"
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": reason}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    return [{"candidates": [candidate], "usageMetadata": usage | {"totalTokenCount": sum(usage.values())}}]


_APIS = {"/messages": _anthropic, "/responses": _responses, ":streamGenerateContent": _gemini}
