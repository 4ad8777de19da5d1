"""A LangGraph server's SSE, from a loopback server that speaks as it does."""

import json
from collections import namedtuple

import httpx2
import pytest

from progress_adapters import watch
from progress_adapters.sources.frameworks import langgraph_server
from progress_adapters.testing import replay
from tests.frameworks.looking import ending, rows
from tests.sources.servers import Server
from tests.support import command, view_of

RUN, THREAD = "/threads/t1/runs/r1", "/threads/t1"
PROMPT = {"type": "human", "id": "0", "content": "PROMPT"}
USAGE = {"input_tokens": 10, "output_tokens": 2}
ASKS = {"type": "ai", "id": "1", "content": "", "tool_calls": [{"id": "c", "name": "search", "args": {}}]}
FOUND = {"type": "tool", "id": "2", "content": "lamp", "name": "search", "tool_call_id": "c"}
SAYS = {"type": "ai", "id": "3", "content": "One lamp.", "usage_metadata": USAGE}
STATE = {"messages": [PROMPT, ASKS, FOUND, SAYS]}
RESULT = {"messages": [{"type": "ai", "content": "One lamp."}]}
WRITING = {"langgraph_node": "write", "langgraph_checkpoint_ns": "writer:a|write:b"}
METADATA = "metadata", {"run_id": "r1", "attempt": 1}


def delta(content, **more):
    return "messages|writer:a", [{"type": "AIMessageChunk", "id": "3", "content": content, **more}, WRITING]


PARTS = [
    METADATA,
    ("values", {"messages": [PROMPT]}),
    ("updates", {"plan": {"messages": [ASKS]}}),
    ("updates", {"tools": {"messages": [FOUND]}}),
    delta([{"type": "reasoning", "reasoning": "SECRET"}, "One "]),
    delta([{"type": "text", "text": "lamp."}], usage_metadata=USAGE),
    ("updates|writer:a", {"write": {"messages": [SAYS]}}),
    ("updates", {"writer": STATE}),
    ("values", STATE),
]


def as_sse(parts):
    frames = (f"event: {name}\r\ndata: {json.dumps(data)}\r\n\r\n" for name, data in parts)
    return "".join([": heartbeat\r\n\r\n", *frames]).encode()


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(langgraph_server, "_WAITS", (0, 0))
    servers = []

    def start(parts=PARTS, runs=("success",), thread=None, location=RUN, mount="", handler=None):
        statuses = list(runs)

        def answer(call):
            path = call.path.partition("?")[0].removeprefix(mount)
            if handler and handler(call, path):
                return
            if path.endswith("/stream"):
                call.reply(parts if isinstance(parts, bytes) else as_sse(parts), content_location=location)
            elif path == RUN:
                call.reply(json.dumps({"status": statuses.pop(0) if statuses[1:] else statuses[0]}).encode())
            elif path == THREAD:
                call.reply(
                    json.dumps(thread or {"thread_id": "t1", "status": "idle", "values": STATE}).encode()
                )
            else:
                call.reply(status=404)

        servers.append(Server(answer))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


def post(server, path="/threads/t1/runs/stream", **options):
    return list(watch(server.url + path, json={"assistant_id": "shop"}, **options))[-1]


def asked(server):
    return [f"{call.command} {call.path}" for call in server.calls]


def test_a_run_succeeds_once_the_server_confirms_it(serve):
    view = post(server := serve(runs=["running", "success"]), strict=True)
    assert (view.dialect, view.status, view.session_id) == ("langgraph", "succeeded", "t1")
    assert (view.text, view.result, view.usage.input_tokens) == ("One lamp.", RESULT, 10)
    assert rows(view) == [
        ("plan", "node", "done"),
        ("search", "tool", "done"),
        ("tools", "node", "done"),
        ("writer", "agent", "done"),
        ("  write", "node", "done"),
    ]
    assert asked(server) == ["POST /threads/t1/runs/stream", f"GET {RUN}", f"GET {RUN}", f"GET {THREAD}"]


def test_bytes_alone_are_incomplete_and_say_why():
    stream_part = namedtuple("StreamPart", "event data id")
    parts = [stream_part(name, data, None) for name, data in PARTS]
    dicts = [
        {"type": name.partition("|")[0], "ns": name.split("|")[1:], "data": data} for name, data in PARTS
    ]
    for view in view_of(as_sse(PARTS)), *map(replay, [iter([as_sse(PARTS)]), parts, dicts]):
        assert (ending(view), view.text) == (("incomplete", "no_result"), "One lamp.")
        assert "no closing frame" in view.error.message


@pytest.mark.parametrize(
    ("run", "thread", "expected"),
    [
        ("success", "interrupted", ("needs_input", "needs_input")),
        ("success", "busy", ("incomplete", "no_result")),
        ("interrupted", "idle", ("cancelled", "cancelled")),
        ("error", "error", ("failed", "remote_error")),
        ("timeout", "error", ("failed", "remote_error")),
        ("running", "busy", ("incomplete", "no_result")),
    ],
)
def test_the_server_decides_the_ending(serve, run, thread, expected):
    assert ending(post(serve(runs=[run], thread={"status": thread, "values": STATE}))) == expected


@pytest.mark.parametrize("mode", ["updates", "values"])
@pytest.mark.parametrize("interrupts", [[], [{"id": "i", "value": "Buy?"}]])
def test_an_interrupt_in_the_stream_needs_input(serve, mode, interrupts):
    parts = [*PARTS[:3], (mode, {"__interrupt__": interrupts})]
    for view in post(serve(parts, thread={"status": "interrupted"})), view_of(as_sse(parts)):
        assert view.status == "needs_input"
        assert view.error.message.endswith("Buy?" if interrupts else "input.")


@pytest.mark.parametrize(
    ("error", "code"), [("ValueError", "remote_error"), ("GraphRecursionError", "truncated")]
)
def test_an_error_frame_ends_the_run(serve, error, code):
    view = post(server := serve([*PARTS[:5], ("error", {"error": error, "message": "boom"})]))
    assert (view.error.code, view.text, len(server.calls)) == (code, "One ", 1)
    assert code == "truncated" or (view.error.message, view.error.remote_code) == ("boom", "ValueError")


def test_the_providers_token_limit_is_truncation(serve):
    parts = [METADATA, delta("One", response_metadata={"finish_reason": "length"})]
    assert post(serve(parts, thread={"status": "idle"})).error.code == "truncated"


def test_messages_alone_are_enough(serve):
    older = [
        ("messages/metadata", {"3": {"metadata": WRITING}}),
        ("messages/partial", [SAYS | {"content": "One "}]),
        ("messages/partial", [SAYS]),
    ]
    for parts in PARTS[4:6], older:
        view = post(serve([METADATA, *parts], thread={"status": "idle"}))
        assert (view.text, view.result, view.usage.input_tokens) == ("One lamp.", "One lamp.", 10)
        assert {stage.status for stage in view.stages} == {"done"}


@pytest.mark.parametrize("count", range(1, len(PARTS)))
def test_a_stream_that_closed_early_succeeds_only_with_the_threads_state(serve, count):
    assert post(serve(PARTS[:count], runs=["running"])).status == "incomplete"
    view = post(serve(PARTS[:count]))
    assert (view.result, view.text) == (RESULT, "One lamp.")


def test_a_torn_frame_or_a_broken_connection_is_incomplete(serve):
    def breaks(call, path):
        call.begin(content_location=RUN)
        call.send(as_sse(PARTS))
        return True

    for server in serve(as_sse(PARTS)[:-20]), serve(handler=breaks):
        assert (post(server).status, len(server.calls)) == ("incomplete", 1)


def test_a_timeout_keeps_its_own_cause(serve):
    def stalls(call, path):
        call.begin(content_location=RUN)
        call.send(as_sse(PARTS))
        call.hold()
        return True

    assert post(serve(handler=stalls), idle_timeout=0.2).error.code == "timeout"


@pytest.mark.parametrize("own_client", [False, True])
def test_the_users_credentials_are_sent_under_the_same_mount(serve, own_client):
    server = serve(mount="/api")
    with httpx2.Client(auth=("user", "password")) as client:
        options = {"client": client} if own_client else {}
        view = post(server, "/api/threads/t1/runs/stream?token=abc", headers={"x-api-key": "key"}, **options)
    assert view.status == "succeeded"
    assert asked(server)[1:] == [f"GET /api{RUN}?token=abc", f"GET /api{THREAD}?token=abc"]
    sent = {(call.headers["x-api-key"], call.headers["authorization"]) for call in server.calls}
    assert sent == {("key", "Basic dXNlcjpwYXNzd29yZA==" if own_client else None)}


def test_no_other_origin_is_asked(serve):
    other = serve()

    def redirects(call, path):
        if path == RUN:
            call.reply(status=302, location=other.url + RUN)
        return path == RUN

    for server, problem in (
        (serve(location=other.url + RUN), "another origin"),
        (serve(handler=redirects), "302"),
    ):
        view = post(server, headers={"x-api-key": "key"})
        assert (view.status, other.calls) == ("incomplete", [])
        assert problem in view.error.message


@pytest.mark.parametrize(
    ("location", "problem"),
    [("/threads/t1/runs/gone", "HTTP 404"), ("/runs/r1", "no run on a thread"), ("", "no run on a thread")],
)
def test_a_run_that_cannot_be_looked_up_is_incomplete(serve, location, problem):
    view = post(serve(location=location))
    assert (view.status, view.text) == ("incomplete", "One lamp.")
    assert problem in view.error.message


def test_another_protocols_server_is_not_asked(serve):
    server = serve([("text", {"delta": "Hi"})])
    assert (post(server).dialect, len(server.calls)) == ("native", 1)


def test_a_joined_run_is_resumed_while_it_runs(serve):
    def resumable(call, path):
        if path.endswith("/stream"):
            first = as_sse(PARTS[:5])[:-2] + b"id: 1-5\r\nretry: 1\r\n\r\n"
            call.reply(as_sse(PARTS[5:]) if call.headers["last-event-id"] == "1-5" else first)
        return path.endswith("/stream")

    server = serve(runs=["running"] * 3 + ["success"], handler=resumable)
    view = list(watch(f"{server.url}{RUN}/stream"))[-1]
    assert (view.status, view.text) == ("succeeded", "One lamp.")
    assert asked(server).count(f"GET {RUN}/stream") == 2


def test_a_recording_keeps_the_confirmation(serve, tmp_path):
    url, recording = f"{serve().url}/threads/t1/runs/stream", tmp_path / "run.sse"
    done = command("watch", url, "-d", "{}", "--format", "json", "--record", recording)
    assert (done.returncode, json.loads(done.stdout)) == (0, replay(recording).model_dump(mode="json"))


def test_the_command_takes_text_from(serve):
    url = serve().url + "/threads/t1/runs/stream"
    for node, text in ("write", "One lamp."), ("plan", ""):
        done = command("watch", url, "-d", "{}", "-f", "json", "--text-from", node)
        assert json.loads(done.stdout)["text"] == text
