"""What the real Gemini CLI is hard to bring to print."""

import pytest

from tests.dialects.streams import as_lines
from tests.support import view_of

INIT = {"type": "init", "session_id": "session_1", "model": "auto"}
ANSWER = {"type": "message", "role": "assistant", "content": "Done.", "delta": True}
SUCCESS = {"type": "result", "status": "success", "stats": {}}
FAILURE = SUCCESS | {"status": "error"}


def error(message, severity="error"):
    return {"type": "error", "severity": severity, "message": message}


def run(*events):
    return view_of(as_lines([INIT, ANSWER, *events]))


@pytest.mark.parametrize(
    ("events", "code", "message"),
    [
        ([FAILURE | {"error": {"type": "FatalCancellationError", "message": "Bye"}}], "cancelled", "Bye"),
        ([error("Blocked"), FAILURE], "remote_error", "Blocked"),
        ([error("Blocked"), SUCCESS], "remote_error", "Blocked"),
        ([error("Blocked")], "no_result", "Blocked"),
        ([error("Maximum session turns exceeded"), SUCCESS], "truncated", "turns"),
        ([error("It was truncated because it exceeded the token limit."), FAILURE], "truncated", "token"),
        ([SUCCESS | {"status": "novelty"}], "no_result", "novelty"),
    ],
)
def test_an_ending_that_is_no_success(events, code, message):
    view = run(*events)
    assert (view.error.code, view.text) == (code, "Done.")
    assert message in view.error.message


def test_a_warning_is_no_ending():
    view = run(error("Slow today", "warning"), SUCCESS)
    assert (view.result, [warning.code for warning in view.warnings]) == ("Done.", ["server_warning"])


def test_a_tool_that_the_model_made_up_is_no_denial():
    call = {"type": "tool_use", "tool_id": "call", "tool_name": "teleport", "parameters": {}}
    refusal = {"type": "tool_result", "tool_id": "call", "status": "error"}
    view = run(call, refusal | {"error": {"type": "tool_not_registered"}}, SUCCESS)
    assert (view.stages[0].status, view.warnings) == ("failed", ())


def test_a_lost_line_spoils_the_answer():
    assert run({"type": "message", "role": "assistant"}, SUCCESS).error.code == "lost_data"
