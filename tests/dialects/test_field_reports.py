"""What servers in the field send that their protocols' own SDKs do not."""

import re

import pytest

from tests.dialects import streams
from tests.dialects.streams import ANSWERS, as_lines, as_sse, chunk, views_of
from tests.support import view_of


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("Send it?", "Send it?"),
        ('{"message": "Send it?"}', "Send it?"),
        ({"args": "secret"}, "waiting for input"),
    ],
)
def test_an_interrupt_as_a_custom_event_needs_input(value, message):
    *events, finished = streams.ag_ui(["Drafted."])
    view = view_of(as_sse([*events, {"type": "CUSTOM", "name": "on_interrupt", "value": value}, finished]))
    assert (view.status, message in view.error.message) == ("needs_input", True)


@pytest.mark.parametrize(
    ("dialect", "error"),
    [
        ("ag-ui", {"type": "RUN_ERROR", "message": "Stopped", "code": "abort"}),
        ("openai-chat", {"error": {"message": "Stopped", "type": "AbortError"}}),
    ],
)
def test_an_abort_that_is_sent_as_an_error_cancels(dialect, error):
    assert view_of(as_sse([*ANSWERS[dialect](["Hi"])[:-1], error])).status == "cancelled"


def test_a_call_that_a_policy_denies_needs_no_output():
    start, *rest = streams.vercel(["I may not."])
    denied = [
        {"type": "tool-input-available", "toolCallId": "c", "toolName": "drop", "input": {}},
        {"type": "tool-approval-request", "approvalId": "a", "toolCallId": "c"},
        {"type": "tool-approval-response", "approvalId": "a", "approved": False},
    ]
    view = view_of(as_sse([start, *denied, *rest]))
    assert (view.result, view.stages[0].status) == ("I may not.", "failed")


@pytest.mark.parametrize(
    "empty", [{"function_call": {"name": "", "arguments": ""}}, {"tool_calls": [{"id": "", "function": {}}]}]
)
def test_an_empty_call_is_no_call(empty):
    view = view_of(as_sse([chunk(content="Hi", **empty), chunk("stop", **empty)]))
    assert (view.result, view.stages) == ("Hi", ())


@pytest.mark.parametrize(
    ("older", "result"), [({"final": True}, {"city": "Oslo"}), ({}, {"data": {"city": "Oslo"}})]
)
def test_only_a2a_0_3_over_rest_wraps_its_data_twice(older, result):
    events = [
        {
            "artifactUpdate": {
                "artifact": {"artifactId": "a", "parts": [{"data": {"data": {"city": "Oslo"}}}]}
            }
        },
        {"statusUpdate": {"status": {"state": "TASK_STATE_COMPLETED"}, **older}},
    ]
    assert view_of(as_sse(events)).result == result


@pytest.mark.parametrize(
    ("reason", "words"),
    [("length", "output tokens"), ("model_context_window_exceeded", "context"), ("max_turns", "turns")],
)
def test_a_limit_is_named(reason, words):
    assert words in view_of(as_sse(streams.openai_chat(["Hi"], reason))).error.message.partition("(")[0]


@pytest.mark.parametrize("dialect", ANSWERS)
def test_token_counts_may_be_written_as_fractions(dialect):
    whole = as_lines(ANSWERS[dialect](["Hi"]))
    fractions = re.sub(rb'((?:[tT]okens|"input|"output|"read)": ?\d+)', rb"\1.0", whole)
    assert view_of(fractions).usage == view_of(whole).usage


def test_the_times_of_ag_ui_are_the_runs():
    events = [
        event | {"timestamp": 1_790_000_000_000 + 500 * n} for n, event in enumerate(streams.ag_ui(["Hi"]))
    ]
    view = view_of(as_sse(events))
    assert (view.started_at, view.ended_at) == (1_790_000_000, 1_790_000_000 + (len(events) - 1) / 2)


@pytest.mark.parametrize("first", ["ag-ui", "claude-code", "codex", "gemini-cli", "anthropic"])
@pytest.mark.parametrize("second", ["ag-ui", "claude-code", "codex", "gemini-cli"])
def test_each_session_in_a_file_is_a_run(first, second):
    views = views_of(as_lines([*ANSWERS[first](["One"]), *ANSWERS[second](["Two"])]))
    assert [(view.dialect, view.result) for view in views] == [(first, "One"), (second, "Two")]


@pytest.mark.parametrize("second", ["claude-code", "cursor", "codex", "gemini-cli", "pi"])
def test_a_session_that_was_cut_does_not_swallow_another_agents(second):
    views = views_of(as_lines([*streams.claude_code(["One"])[:-1], *ANSWERS[second](["Two"])]))
    assert [(view.dialect, view.result) for view in views] == [("claude-code", None), (second, "Two")]


def test_each_whole_reply_in_a_file_is_a_run():
    replies = [
        {"id": text, "choices": [{"message": {"content": text}, "finish_reason": reason}]}
        for text, reason in (("One", "length"), ("Two", "stop"))
    ]
    assert [(view.text, view.result) for view in views_of(as_lines(replies))] == [
        ("One", None),
        ("Two", "Two"),
    ]
