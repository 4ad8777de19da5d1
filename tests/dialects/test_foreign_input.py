"""What is no stream of any dialect, or comes in between: error replies, look-alikes, a terminal's escapes."""

import json

import pytest

from tests.dialects.streams import ANSWERS, as_lines, on_the_wire
from tests.support import view_of

ERROR_REPLIES = [
    {"error": "Full"},
    {"error": {"message": "Full", "type": "invalid_request_error", "param": None, "code": None}},
    {"error": {"code": 404, "message": "Full", "status": "NOT_FOUND"}},
    {"type": "error", "error": {"type": "overloaded_error", "message": "Full"}, "request_id": "r"},
    {"object": "error", "message": "Full", "type": "BadRequestError", "code": 400},
    {"statusCode": 503, "message": "Full", "error": "Service Unavailable"},
    {"detail": "Full"},
    {"error": {"message": "Full", "code": 429}, "user_id": "user_1"},
    {"type": "about:blank", "title": "Service Unavailable", "status": 503, "detail": "Full"},
]
ESCAPES = ["\x1b]0;secret\x07", "\x1b]2;secret\x1b\\", "\x1b[?25l\x1b[0m"]
UNKNOWN = [
    "Here is the secret that you asked for.\n",
    "<html><title>secret</title>",
    '{"level": "warn", "error": "secret"}\n',
    '{"type": "note", "text": "secret"}\n{"type": "error", "message": "secret"}\n',
    '{"type": "message_start", "message": {"role": "user", "content": [{"type": "text", "text": "secret"}]}}',
    '{"type": "message_start", "message": {"content": [{"type": "text", "text": "secret"}]}}',
    '{"type": "message", "role": "user", "stop_reason": null, "content": "secret"}',
    '{"type": "text-block", "text": "secret"}',
    '{"type": "assistant", "session_id": "s", "text": "secret"}',
    '{"type": "result", "session_id": "s", "result": "secret"}',
]


@pytest.mark.parametrize("reply", ERROR_REPLIES)
@pytest.mark.parametrize("dialect", [None, "anthropic"])
def test_a_saved_error_reply_is_a_failure(reply, dialect):
    for saved in json.dumps(reply), json.dumps([reply], indent=2), f"HTTP/1.1 503\r\n\r\n{json.dumps(reply)}":
        error = view_of(saved, dialect=dialect).error
        assert (error.code, error.message) == ("remote_error", "Full")


@pytest.mark.parametrize("dialect", ANSWERS)
@pytest.mark.parametrize("line", [b'{"error": "Full"}', b'{"error": {"message": "Full"}}\n'])
def test_a_bare_error_line_fails_the_run(dialect, line):
    events = ANSWERS[dialect](["one"])[:-1]
    for stream in as_lines(events), on_the_wire(dialect, events).removesuffix(b"data: [DONE]\n\n"):
        error = view_of(stream + line).error
        assert (error.code, error.message) == ("remote_error", "Full")


@pytest.mark.parametrize("frame", ["{}\n", "data: {}\n\n"])
def test_a_bare_error_fails_a_native_run(frame):
    first = json.dumps({"id": 1, "event": "text", "data": {"delta": "one"}})
    view = view_of(frame.format(first) + frame.format('{"error": "Full"}'))
    assert (view.text, view.error.message) == ("one", "Full")


@pytest.mark.parametrize("dialect", ANSWERS)
def test_an_error_in_a_log_before_the_stream_is_not_the_runs(dialect):
    assert view_of(b'{"error": "No cache"}\n' + as_lines(ANSWERS[dialect](["one"]))).status == "succeeded"


@pytest.mark.parametrize("escape", ESCAPES)
def test_a_terminals_escapes_before_a_line_are_skipped(escape):
    lines = as_lines(ANSWERS["codex"](["one"])).decode().splitlines(keepends=True)
    assert view_of("".join(escape + line for line in [*lines, ""])) == view_of("".join(lines))


@pytest.mark.parametrize("text", UNKNOWN)
def test_an_unknown_format_is_not_guessed_at_or_quoted(text):
    view = view_of(text)
    assert (view.error.code, view.dialect) == ("no_events", None)
    assert "secret" not in view.model_dump_json()
