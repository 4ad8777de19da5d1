"""Claude Code as a CI gate."""

import sys

import pytest

from tests.dialects import streams
from tests.dialects.streams import as_lines, claude_line, claude_result, claude_says
from tests.support import command, view_of

AGENT = claude_says({"type": "tool_use", "id": "call", "name": "Agent", "input": {}})
STARTED = claude_line("system", subtype="task_started", task_id="task", tool_use_id="call")
LAUNCHED = claude_line("user", message={"content": [{"type": "tool_result", "tool_use_id": "call"}]})
NOTIFIED = claude_line("system", subtype="task_notification", task_id="task", status="completed")
KILLED = claude_line("system", subtype="task_updated", task_id="task", patch={"status": "killed"})
INIT = claude_line("system", subtype="init")
BACKGROUND = [AGENT, STARTED, LAUNCHED]
EARLY, FINAL = claude_result("Early"), claude_result("Final")


@pytest.mark.parametrize(
    ("fields", "ending"),
    [
        ({"is_error": True}, "remote_error"),
        ({"subtype": "error_max_structured_output_retries"}, "remote_error"),
        ({"stop_reason": "refusal"}, "remote_error"),
        ({"subtype": "error_max_turns", "is_error": True}, "truncated"),
        ({"subtype": "error_max_budget_usd"}, "truncated"),
        ({"stop_reason": "max_tokens"}, "truncated"),
        ({"terminal_reason": "aborted_tools", "is_error": True}, "cancelled"),
        ({"deferred_tool_use": {"name": "Bash"}}, "needs_input"),
        ({"terminal_reason": "stop_hook_prevented"}, "no_result"),
        ({"subtype": "novelty"}, "no_result"),
        ({"stop_reason": "tool_use", "result": ""}, "no_result"),
        ({"queued_turn_count": 1}, "no_result"),
    ],
)
def test_a_result_line_that_is_no_success(fields, ending):
    assert view_of(as_lines([FINAL | fields])).error.code == ending


@pytest.mark.parametrize("output", [{"ok": True}, [], False, 0])
def test_structured_output_is_the_result(output):
    line = claude_result("Done.", structured_output=output, stop_reason="tool_use")
    assert view_of(as_lines([line])).result == output


@pytest.mark.parametrize(
    ("lines", "result", "stage"),
    [
        ([*BACKGROUND, EARLY], None, "unfinished"),
        ([*BACKGROUND, EARLY, NOTIFIED], None, "done"),
        ([*BACKGROUND, EARLY, NOTIFIED, INIT, FINAL], "Final", "done"),
        ([*BACKGROUND, EARLY, NOTIFIED, FINAL | {"is_error": True}], None, "done"),
        ([*BACKGROUND, NOTIFIED, EARLY, INIT], None, "done"),
        ([*BACKGROUND, NOTIFIED, EARLY, INIT, FINAL], "Final", "done"),
        ([*BACKGROUND, KILLED, FINAL], "Final", "unfinished"),
        ([AGENT, STARTED, NOTIFIED, LAUNCHED, FINAL], "Final", "done"),
        ([AGENT, STARTED | {"ambient": True}, LAUNCHED, FINAL], "Final", "done"),
    ],
)
def test_a_result_waits_for_background_tasks(lines, result, stage):
    view = view_of(as_lines(lines))
    assert (view.result, [each.status for each in view.stages]) == (result, [stage])


def test_a_denied_permission_fails_a_strict_gate():
    stream = as_lines([INIT, FINAL | {"permission_denials": [{"tool_name": "Bash", "tool_use_id": "call"}]}])
    lenient, strict = command("watch", "-", stdin=stream), command("watch", "-", "--strict", stdin=stream)
    assert (lenient.returncode, strict.returncode) == (0, 1)
    assert b"denied permission to use Bash" in lenient.stdout


def test_a_repeated_line_is_dropped():
    lines = streams.claude_code(["ha", "ha"])
    view = view_of(as_lines(line for line in lines for _ in range(2)))
    assert (view.text, view.counts.duplicate) == ("haha", len(lines) - 1)


def test_the_deltas_of_a_retried_request_are_taken_back():
    abandoned = [line | {"uuid": None} for line in streams.claude_code(["It is 81"])[:4]]
    assert view_of(as_lines([*abandoned, *streams.claude_code(["It is ", "18."])])).text == "It is 18."


def test_a_superseded_message_is_taken_back():
    lines = [
        claude_says("Looking.", uuid="a"),
        claude_says("I cannot", message_id="msg_2", uuid="b"),
        claude_says("It is 18.", message_id="msg_3", uuid="c", supersedes=["b"]),
    ]
    assert view_of(as_lines(lines)).text == "Looking.\n\nIt is 18."


@pytest.mark.parametrize(
    ("then", "options", "exit_code"),
    [("pass", [], 0), ("sys.exit(1)", [], 1), ("time.sleep(100)", ["--timeout", 3], 3)],
)
def test_a_held_result_counts_only_if_the_command_ends_well(then, options, exit_code):
    program = f"import sys, time; print(sys.stdin.read(), flush=True); {then}"
    stream = as_lines([INIT, *BACKGROUND, NOTIFIED, EARLY])
    assert command("run", *options, "--", sys.executable, "-c", program, stdin=stream).returncode == exit_code
