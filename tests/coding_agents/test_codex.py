"""What the real Codex is hard to bring to print."""

import pytest

from tests.dialects.streams import as_lines, codex
from tests.support import view_of

*OPENING, ANSWER, COMPLETED = codex(["Done."])
RETRY = {
    "type": "error",
    "message": "Reconnecting... 2/5 (stream disconnected, url: http://host/?key=secret)",
}


def item(item_id, kind, **fields):
    return {"type": "item.completed", "item": {"id": item_id, "type": kind, "status": "completed", **fields}}


def agents(tool, status):
    return item(tool, "collab_tool_call", tool=tool, agents_states={"thread_2": {"status": status}})


def run(*events):
    return view_of(as_lines([*OPENING, *events]))


@pytest.mark.parametrize(
    ("then", "status"),
    [([ANSWER, COMPLETED], "done"), ([{"type": "turn.failed"}], "failed"), ([], "unfinished")],
)
def test_a_retry_ends_with_the_request(then, status):
    [stage] = run(RETRY, RETRY, *then).stages
    assert (stage.kind, stage.subject, stage.status) == ("retry", "try 2 of 5", status)


@pytest.mark.parametrize(
    ("then", "warnings"),
    [([], ["work_abandoned"]), ([agents("wait", "completed")], []), ([agents("close_agent", "running")], [])],
)
def test_a_sub_agent_that_is_left_running_is_abandoned(then, warnings):
    view = run(agents("spawn_agent", "pending_init"), *then, ANSWER, COMPLETED)
    assert (view.status, [warning.code for warning in view.warnings]) == ("succeeded", warnings)


def test_a_declined_command_is_a_denial():
    view = run(item("call", "command_execution", command="rm a", status="declined"), ANSWER, COMPLETED)
    assert [warning.code for warning in view.warnings] == ["permission_denied"]


def test_a_full_context_window_truncates_the_run():
    error = {"message": "Codex ran out of room in the model's context window. Start a new thread."}
    assert run({"type": "turn.failed", "error": error}).error.code == "truncated"


def change(item_id, path, status):
    return item(item_id, "file_change", changes=[{"path": path}], status=status)


def mcp_failure(message):
    return item("call", "mcp_tool_call", tool="file", status="failed", error={"message": message})


@pytest.mark.parametrize(
    ("items", "is_denial"),
    [
        ([change("a", "a.py", "failed"), change("b", "b.py", "completed")], True),
        ([change("a", "a.py", "failed"), change("b", "a.py", "completed")], False),
        ([mcp_failure("user cancelled MCP tool call")], True),
        ([mcp_failure("user rejected MCP tool call")], True),
        ([mcp_failure("MCP tool call requires approval, but approval policy is never")], True),
        ([mcp_failure("No such ticket")], False),
    ],
)
def test_a_refusal_is_a_denial_unless_the_change_was_made_later(items, is_denial):
    assert [warning.code for warning in run(*items, ANSWER, COMPLETED).warnings] == [
        "permission_denied"
    ] * is_denial


def test_an_answer_stays_if_the_next_try_adds_nothing():
    assert run(ANSWER, RETRY, COMPLETED).result == "Done."
