"""Claude Code as a CI gate."""

import sys

import pytest

from progress_core import Tracker
from progress_core.dialects.agents.tools import maintains_plan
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
        ({"terminal_reason": "prompt_too_long", "is_error": True}, "truncated"),
        ({"terminal_reason": "aborted_tools", "is_error": True}, "cancelled"),
        ({"deferred_tool_use": {"name": "Bash"}}, "needs_input"),
        ({"terminal_reason": "stop_hook_prevented"}, "remote_error"),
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


def test_the_lines_of_a_message_stay_together_when_one_is_taken_back():
    lines = [
        claude_says("It is ", uuid="a"),
        claude_says("not ", uuid="b"),
        claude_says("18.", uuid="c"),
        claude_says("Mild.", message_id="msg_2", uuid="d", supersedes=["b", "unknown"]),
    ]
    assert view_of(as_lines(lines)).text == "It is 18.\n\nMild."


def test_after_many_retractions_only_the_answers_are_left():
    view = view_of(as_lines(streams.claude_retractions(1000, "Yes" * 100)))
    assert (view.status, view.text) == ("succeeded", "\n\n".join(["Yes" * 100] * 1000))


@pytest.mark.parametrize(
    ("then", "options", "exit_code"),
    [("pass", [], 0), ("sys.exit(1)", [], 1), ("time.sleep(100)", ["--timeout", 3], 3)],
)
def test_a_held_result_counts_only_if_the_command_ends_well(then, options, exit_code):
    program = f"import sys, time; print(sys.stdin.read(), flush=True); {then}"
    stream = as_lines([INIT, *BACKGROUND, NOTIFIED, EARLY])
    assert command("run", *options, "--", sys.executable, "-c", program, stdin=stream).returncode == exit_code


def call(call_id, tool, reply="", *, is_error=False, **arguments):
    result = {"type": "tool_result", "tool_use_id": call_id, "content": reply, "is_error": is_error}
    use = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
    return [claude_says(use), claude_line("user", message={"content": [result]})]


def codes(view):
    return [warning.code for warning in view.warnings]


def test_tasks_keep_the_numbers_that_the_cli_gave_them():
    lines = [
        *call("a", "TaskCreate", "Task #7 created successfully: Test", subject="Test"),
        *call("b", "TaskCreate", "Task #8 created successfully: Ship", subject="Ship"),
        *call("c", "TaskUpdate", taskId="7", status="completed"),
        *call("d", "TaskUpdate", taskId="8", status="deleted"),
        *call("e", "TaskUpdate", taskId="2", status="completed"),  # from before the session was resumed
    ]
    view = view_of(as_lines([*lines, FINAL]))
    shown = [(stage.label, stage.status) for stage in view.stages if not maintains_plan(stage)]
    assert shown == [("Plan", "done"), ("Test", "done"), ("Ship", "unfinished"), ("Task #2", "done")]
    assert codes(view) == []


def test_a_refused_todo_list_is_no_plan():
    todos = [{"content": "Test", "status": "pending"}]
    view = view_of(as_lines([*call("a", "TodoWrite", "No such tool", is_error=True, todos=todos), FINAL]))
    assert ([(stage.label, maintains_plan(stage)) for stage in view.stages], codes(view)) == (
        [("TodoWrite", False)],
        [],
    )


def test_a_failed_command_shows_the_end_of_its_output():
    lines = call("a", "Bash", "Exit code 1\n" + "passed " * 200 + "1 failed", is_error=True, command="pytest")
    detail = view_of(as_lines(lines), tool_details=True).stages[0].detail
    assert detail.startswith("pytest → exit code 1: …")
    assert detail.endswith("passed 1 failed")


@pytest.mark.parametrize(
    ("then", "warnings"),
    [
        ([KILLED], ["work_abandoned"]),
        ([*call("stop", "TaskStop", task_id="task"), KILLED], []),
        ([NOTIFIED], []),
    ],
)
def test_work_is_abandoned_unless_the_agent_stopped_it(then, warnings):
    view = view_of(as_lines([*BACKGROUND, *then, FINAL]))
    assert (view.result, codes(view)) == ("Final", warnings)


@pytest.mark.parametrize(
    ("then", "status"), [([], "unfinished"), ([NOTIFIED | {"status": "failed"}], "failed")]
)
def test_a_task_that_leaves_the_list_is_not_waited_for(then, status):
    listed = claude_line("system", subtype="background_tasks_changed", tasks=[{"task_id": "task"}])
    view = view_of(as_lines([*BACKGROUND, listed, listed | {"tasks": []}, *then, FINAL]))
    assert (view.result, view.stages[0].status) == ("Final", status)


def test_a_prompt_that_a_hook_blocks_fails_the_run():
    blocked = claude_line("system", subtype="informational", content="Not today", prevent_continuation=True)
    assert view_of(as_lines([blocked, FINAL])).error.message == "Not today"


@pytest.mark.parametrize(("then", "result"), [([], "It is 18."), (call("a", "Read"), "")])
def test_an_empty_result_gives_way_to_the_last_message_but_not_to_narration(then, result):
    lines = [claude_says("Looking."), claude_says("It is 18.", message_id="msg_2"), *then, claude_result("")]
    assert view_of(as_lines(lines)).result == result


def spending(message_id, tokens):
    line = claude_says("Hm.", message_id=message_id)
    line["message"]["usage"] = {"input_tokens": tokens, "cache_read_input_tokens": 100, "output_tokens": 1}
    return line


@pytest.mark.parametrize("then", [[], [FINAL | {"is_error": True, "usage": {"input_tokens": 0}}]])
def test_a_broken_run_keeps_the_tokens_that_were_told_truly(then):
    usage = view_of(as_lines([spending("a", 1), spending("a", 1), spending("b", 20), *then])).usage
    assert (usage.input_tokens, usage.output_tokens, usage.cost_usd) == (221, None, None)


def test_partial_messages_tell_the_output_tokens_too():
    usage = view_of(as_lines(streams.claude_code(["Hm."])[:-1])).usage
    assert (usage.input_tokens, usage.output_tokens) == (12, 3)


def test_the_model_is_the_one_that_was_fallen_back_on():
    fallback = claude_line("system", subtype="model_fallback", fallback_model="small")
    assert view_of(as_lines([INIT | {"model": "large"}, fallback, claude_says("Hm.")])).model == "small"


def test_a_retry_fails_when_the_cli_gives_up():
    retry = claude_line("system", subtype="api_retry", attempt=3, max_retries=3, error="unknown")
    [stage] = view_of(as_lines([retry, claude_says("API Error", error="unknown")])).stages
    assert (stage.kind, stage.subject, stage.status) == ("retry", "unknown, try 3 of 3", "failed")


@pytest.mark.parametrize(
    ("lines", "carried", "ending"),
    [
        ([FINAL | {"subtype": "error_max_turns", "is_error": True}], None, "truncated"),
        ([], FINAL | {"subtype": "error_max_turns", "is_error": True}, "truncated"),
        ([], FINAL | {"is_error": True}, "remote_error"),
        ([], FINAL, "local_error"),
        ([*BACKGROUND, NOTIFIED, FINAL], None, "local_error"),
    ],
)
def test_an_error_result_outranks_the_exception_that_follows_it(lines, carried, ending):
    tracker, error = Tracker(), RuntimeError("exit code 1")
    error.data = carried
    tracker.feed(as_lines([INIT, *lines]))
    tracker.source_raised(error)
    assert tracker.view.error.code == ending


def no_turn(text, **fields):
    return claude_result(text, num_turns=0, **fields)


def notes(content):
    return claude_line("user", message={"content": content})


ERROR = "[API Error: 403 No access]"


@pytest.mark.parametrize(
    ("lines", "message", "text"),
    [
        ([no_turn("Unknown skill: tidy")], "Unknown skill: tidy", ""),
        ([notes("<local-command-stderr>No tag</local-command-stderr>"), no_turn("")], "No tag", ""),
        ([claude_says(ERROR), claude_result(ERROR)], ERROR, ""),
        ([claude_says(f"It is{ERROR}"), claude_result(f"It is{ERROR}")], ERROR, "It is"),
        ([FINAL | {"subtype": "error_during_execution", "error": "Archived"}], "Archived", ""),
    ],
)
def test_a_stand_in_is_no_answer(lines, message, text):
    view = view_of(as_lines([INIT, *lines]))
    assert (view.status, view.error.message, view.text) == ("failed", message, text)


@pytest.mark.parametrize(
    "answer", [f"The log says {ERROR}", f"{ERROR} means a bad key.", "Unknown command: /x"]
)
def test_an_answer_that_quotes_a_stand_in_is_an_answer(answer):
    assert view_of(as_lines([claude_says(answer), claude_result(answer, num_turns=1)])).result == answer


@pytest.mark.parametrize("first", [no_turn(""), EARLY | {"origin": {"kind": "task-notification"}}])
def test_a_resumed_sessions_first_result_is_not_the_prompts(first):
    [view] = streams.views_of(as_lines([INIT, first, INIT, FINAL]))
    assert view.result == "Final"


def test_an_answer_is_whole_when_the_result_holds_one_piece():
    assert (
        view_of(as_lines([claude_says("It is "), claude_says("18."), claude_result("It is ")])).result
        == "It is 18."
    )


@pytest.mark.parametrize("last", [AGENT, claude_says("It is", aborted=True)])
def test_the_last_reply_overrules_a_success(last):
    assert view_of(as_lines([last, FINAL])).status == "incomplete"


def test_lines_that_share_a_placeholder_are_no_repeats():
    view = view_of(as_lines(line | {"uuid": "x"} for line in streams.claude_code(["ha", "ha"])[:-5]))
    assert (view.text, view.counts.duplicate) == ("haha", 0)


def test_an_mcp_server_that_failed_is_a_warning():
    servers = [{"name": "tickets", "status": "failed"}, {"name": "wiki", "status": "connected"}]
    [warning] = view_of(as_lines([INIT | {"mcp_servers": servers}, FINAL])).warnings
    assert (warning.code, warning.message) == (
        "server_warning",
        "These MCP servers failed to start: tickets.",
    )


@pytest.mark.parametrize(
    ("session", "usage"), [(1100.0, (1100, 0.5)), (1150, (1150, 0.5)), (3300, (1100, None))]
)
def test_totals_with_no_word_of_this_runs_share_count_unless_they_hold_earlier_turns(session, usage):
    own = {"input_tokens": 1000.0, "cache_read_input_tokens": 100}
    result = FINAL | {"usage": own, "modelUsage": {"m": {"inputTokens": session}}, "total_cost_usd": 0.5}
    counted = view_of(as_lines([INIT | {"model": "m"}, spending("a", 1000.0), result])).usage
    assert (counted.input_tokens, counted.cost_usd) == usage


@pytest.mark.parametrize(
    ("between", "statuses"),
    [
        ([INIT], ["incomplete", "succeeded"]),
        ([claude_line("system", subtype="status", status="compacting"), INIT], ["succeeded"]),
        ([EARLY | {"is_error": True}, INIT], ["failed", "succeeded"]),
    ],
)
def test_a_session_that_starts_again_is_another_run(between, statuses):
    views = streams.views_of(as_lines([INIT, claude_says("Hm."), *between, FINAL]))
    assert [view.status for view in views] == statuses
