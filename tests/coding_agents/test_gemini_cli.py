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


@pytest.mark.parametrize(
    ("deltas", "text"),
    [
        ([(0, "It is"), (1, "It"), (1, " is 18.")], "It is 18."),
        ([(0, "It is"), (1, "It is"), (3, "It is 18.")], "It is 18."),
        ([(0, "The forecast says ra"), (1, "The forecast says snow.")], "The forecast says snow."),
        ([(0, "Again. "), (0, "Again. ")], "Again. Again. "),
        ([(0, "- src/package/module/a.py\n"), (1, "- src/package/module/b.py\n")], None),
        ([(0, "-----"), (1, "-----")], None),
    ],
)
def test_text_that_begins_again_after_a_pause_is_a_new_try(deltas, text):
    said = [ANSWER | {"content": delta, "timestamp": f"2026-01-01T00:00:0{at}Z"} for at, delta in deltas]
    assert view_of(as_lines([INIT, *said, SUCCESS])).result == (text or "".join(delta for _, delta in deltas))


def test_what_a_hook_says_in_the_models_place_is_no_answer():
    view = view_of(as_lines([INIT, error("Agent execution blocked: No", "warning"), ANSWER, SUCCESS]))
    assert (view.status, view.text) == ("failed", "")


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"warnings": ["Loop detected, stopping execution"]}, "truncated"),
        ({"warnings": ["Agent execution stopped: Halt"]}, "remote_error"),
        ({"error": {"type": "INVALID_STREAM", "message": "Blocked"}}, "remote_error"),
        ({"response": ""}, "no_result"),
    ],
)
def test_the_one_object_of_plain_json_can_be_no_success(fields, code):
    assert view_of(as_lines([{"response": "Done.", "stats": {"models": {}}} | fields])).error.code == code
