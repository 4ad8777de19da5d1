"""opencode, Copilot CLI, pi and Cursor: what the real programs are hard to bring to print."""

import json

import pytest

from progress_core.dialects.agents.tools import changed_files
from tests.coding_agents import lines as say
from tests.coding_agents.lines import CU_INIT, NOW, PI_HEADER, PI_SETTLED, cp, cu, oc
from tests.dialects.streams import as_lines, views_of
from tests.support import command, view_of

PATCH = "*** Begin Patch\n*** Update File: a.py\n-SECRET\n*** Add File: b.py\n+b\n*** End Patch"
HALF, OVERLOADED = oc("text", text="Half"), {"type": "provider.overloaded", "message": "Overloaded"}
DELTA = {"timestamp_ms": NOW}


def run(*lines):
    return view_of(as_lines(lines))


def rows(view):
    return [("  " * stage.depth + stage.label, stage.subject, stage.status) for stage in view.stages]


def plan(view):
    steps = (stage for stage in view.stages if stage.parent == "plan")
    return [(step.label, step.status) for step in steps]


RETRIED = {
    "opencode 2": [
        oc("step_start"),
        HALF,
        say.oc_error(OVERLOADED),
        say.oc_error(OVERLOADED, "retry", attempt=1),
        *say.opencode(["Whole."]),
    ],
    "opencode 1": [oc("step_start"), HALF, *say.opencode(["Whole."])],
    "opencode compacts": [
        *say.opencode(["A summary of the conversation"]),
        oc("text", text="Continue", synthetic=True, metadata={"compaction_continue": True}),
        *say.opencode(["Whole."]),
    ],
    "copilot": [
        *say.cp_request(
            cp("assistant.message_delta", deltaContent="Half"), cp("session.error", message="Busy")
        ),
        *say.copilot(["Whole."]),
    ],
    "pi before willRetry": [
        PI_HEADER,
        *say.pi_try(*say.pi_reply("Half", reason="error", errorMessage="Overloaded")),
        {"type": "auto_retry_start", "attempt": 1},
        *say.pi_try(*say.pi_reply("Whole.")),
    ],
    "cursor": [
        CU_INIT,
        say.cu_say("Half", **DELTA),
        cu("retry", "starting", attempt=1),
        say.cu_say("Whole."),
        say.cu_result("HalfWhole."),
    ],
}


@pytest.mark.parametrize("name", RETRIED)
def test_a_failed_try_leaves_no_text(name):
    view = run(*RETRIED[name])
    assert (view.status, view.result, view.text) == ("succeeded", "Whole.", "Whole.")


NO_SUCCESS = {
    "opencode stops on a call": (say.oc_step(say.oc_call("read", {}), reason="tool-calls"), "no_result"),
    "opencode says stop on a call": (say.oc_step(HALF, say.oc_call("read", {})), "no_result"),
    "opencode gives no reason": (say.oc_step(HALF, reason=None), "no_result"),
    "opencode is cut in a later step": ([*say.oc_step(HALF), oc("step_start")], "no_result"),
    "opencode fails after a step": ([*say.oc_step(HALF), say.oc_error({"name": "Odd"})], "remote_error"),
    "opencode's context is full": ([say.oc_error({"name": "ContextOverflowError"})], "truncated"),
    "opencode is aborted": ([say.oc_error({"type": "aborted", "message": "Shutdown"})], "cancelled"),
    "copilot stops on a call": (
        [*say.cp_say("Half"), *say.cp_call("view", {}), say.cp_result()],
        "no_result",
    ),
    "copilot exits 1 unexplained": ([*say.cp_say("Half"), say.cp_result(1)], "remote_error"),
    "copilot exits 0 after an error": (
        [cp("session.error", message="Quota"), say.cp_result()],
        "remote_error",
    ),
    "copilot is aborted": ([*say.cp_say("Half"), cp("abort"), say.cp_result()], "cancelled"),
    "copilot's context is full": (
        [cp("session.error", errorType="context_limit"), say.cp_result(1)],
        "truncated",
    ),
    "copilot's autopilot is blocked": (
        [*say.cp_say("Half"), cp("session.task_complete", success=False, outcome="blocked"), say.cp_result()],
        "needs_input",
    ),
    "copilot did not stream a piece": (
        [*say.cp_say(cut=True), *say.cp_request(cp("assistant.message", content="rest")), say.cp_result()],
        "lost_data",
    ),
    "pi stops on a call": ([PI_HEADER, *say.pi_try(*say.pi_call("read", {})), PI_SETTLED], "no_result"),
    "pi has no reply": ([PI_HEADER, *say.pi_try(), PI_SETTLED], "no_result"),
    "pi is aborted": ([*say.pi(["Half"]), PI_SETTLED | {"aborted": True}], "cancelled"),
    "pi is cut in a follow-up": ([*say.pi(["Half"]), {"type": "agent_start"}], "no_result"),
    "pi's provider filtered it": (say.pi_try(*say.pi_reply("Half", rawStopReason="SAFETY")), "remote_error"),
    "pi's context is full": (
        say.pi_try(*say.pi_reply(reason="error", errorMessage="400 prompt is too long")),
        "truncated",
    ),
    "cursor gives an unknown ending": ([CU_INIT, say.cu_result("Half", "paused")], "no_result"),
    "cursor fails under success": ([CU_INIT, say.cu_result("No credit", is_error=True)], "remote_error"),
}


@pytest.mark.parametrize("name", NO_SUCCESS)
def test_these_are_no_success(name):
    lines, code = NO_SUCCESS[name]
    view = run(*lines)
    assert name.startswith(view.dialect)
    assert (view.result, view.error.code) == (None, code)


@pytest.mark.parametrize("dialect", say.ANSWERS)
def test_the_result_is_the_last_reply(dialect):
    view = run(*say.long_run(dialect, 2))
    assert (view.text.count("Let me look."), len(view.stages), view.warnings) == (2, 2, ())
    assert view.result == "Done."


@pytest.mark.parametrize(
    ("lines", "sessions"),
    [
        ([*say.oc_step(HALF, reason="length"), *say.oc_step(session="ses_2")], ["ses_1", "ses_2"]),
        ([*say.cp_say("Half"), say.cp_result(1), *say.copilot(["Whole."])], ["session_1"] * 2),
        ([PI_HEADER, *say.pi_try(), PI_SETTLED, *say.pi_try(*say.pi_reply("Whole."))], ["session_1"] * 2),
        ([*say.cursor(["Half"])[:-1], *say.cursor(["Whole."])], ["session_1"] * 2),
    ],
    ids=list(say.ANSWERS),
)
def test_a_second_session_or_prompt_is_a_run_of_its_own(tmp_path, lines, sessions):
    (tmp_path / "log").write_bytes(as_lines(lines))
    views = [
        json.loads(line) for line in command("watch", tmp_path / "log", "-f", "json").stdout.splitlines()
    ]
    assert [view["session_id"] for view in views] == sessions
    assert [view["status"] == "succeeded" for view in views] == [False, True]


def test_opencode_times_a_call_from_its_start():
    call = say.oc_call("read", {}, time={"start": NOW + 1000}) | {"timestamp": NOW + 4000}
    [stage] = run(oc("step_start"), call).stages
    assert (stage.started_at, stage.ended_at) == (NOW / 1000 + 1, NOW / 1000 + 4)


@pytest.mark.parametrize(
    "lines",
    [say.oc_step(say.oc_call("apply_patch", {"patchText": PATCH})), say.cp_call("apply_patch", PATCH)],
    ids=["opencode", "copilot"],
)
def test_a_patch_names_its_files(lines):
    view = run(*lines)
    assert (view.stages[0].subject, changed_files(view.stages)) == ("2 files", ["a.py", "b.py"])
    assert "SECRET" not in view.model_dump_json()


def test_a_price_of_nothing_is_no_price():
    usage = run(*say.pi(["Done."])).usage
    assert (usage.input_tokens, usage.output_tokens, usage.cost_usd) == (12, 3, None)


def test_copilots_answer_is_its_last_phase_whole():
    pieces = ("commentary", "Looking."), ("final_answer", "One."), ("final_answer", "Two.")
    messages = (cp("assistant.message", phase=phase, content=text) for phase, text in pieces)
    view = run(*say.cp_request(*messages), say.cp_result())
    assert (view.result, view.text) == ("One.\n\nTwo.", "Looking.\n\nOne.\n\nTwo.")


def test_copilot_leaves_a_sub_agent_running():
    *before, complete, end = say.cp_call("task", {"description": "Look"})
    started = cp("subagent.started", toolCallId="call_1", agentDisplayName="look") | {"agentId": "a"}
    aside = cp("assistant.message", content="An aside") | {"agentId": "a"}
    view = run(*before, started, complete, end, *say.cp_say("Done."), aside, say.cp_result())
    assert (view.result, view.text, rows(view)) == ("Done.", "Done.", [("task", "Look", "unfinished")])
    assert [warning.code for warning in view.warnings] == ["work_abandoned"]


@pytest.mark.parametrize(
    ("then", "statuses"),
    [
        ("SELECT * FROM todos", ["pending", "pending"]),
        ("UPDATE todos SET status='done', updated_at=datetime('now') WHERE id = 'A';", ["done", "pending"]),
        ("update todos\n set status = 'in_progress' where id in ('A', 'b')", ["running", "running"]),
        ("UPDATE todos SET status = 'done'; DELETE FROM todo_deps", ["done", "done"]),
        ("DELETE FROM todos WHERE id = 'b'", ["pending", "unfinished"]),
        ("UPDATE todos SET status = 'done' WHERE id LIKE 'a%'", ["unfinished", "unfinished"]),
    ],
)
def test_copilots_plan_is_read_from_its_sql(then, statuses):
    insert = (
        "INSERT INTO todos (id, title, description) VALUES\n('A', 'It''s (one); two', NULL), ('b','B','x')"
    )
    view = run(*say.cp_call("sql", {"query": insert}), *say.cp_call("sql", {"query": then}, "call_2"))
    expected = ["unfinished" if status == "running" else status for status in statuses]  # the run is cut
    assert plan(view) == list(zip(["It's (one); two", "B"], expected, strict=True))


def test_copilots_older_plan_is_a_checklist():
    view = run(*say.cp_call("update_todo", {"todos": "# Plan\n- [x] One\n  - [ ] Two"}))
    assert plan(view) == [("One", "done"), ("Two", "pending")]


@pytest.mark.parametrize(
    "narration",
    [
        [say.cu_say("Looking.", model_call_id="m", **DELTA)],
        [say.cu_say("Look"), say.cu_say("ing.")],
        [say.cu_say("Look", **DELTA), say.cu_say("ing.", **DELTA), say.cu_say("Looking.", model_call_id="m")],
        [*(say.cu_say(text, **DELTA) for text in ("Look", "ing.", "Looking.")), cu("interaction_query")],
    ],
    ids=["whole", "old deltas", "deltas", "before a query"],
)
def test_cursor_says_each_thing_once(narration):
    view = run(
        CU_INIT, *narration, *say.cu_call("ls", {}), say.cu_say("Done."), say.cu_result("Looking.Done.")
    )
    assert (view.text, view.result) == ("Looking.\n\nDone.", "Done.")


def test_cursors_tools():
    read = {"toolCall": {"readToolCall": {"args": {"path": "/project/a.py"}, "result": {"success": {}}}}}
    steps = [{"assistantMessage": {"text": "SECRET"}}, read]
    todos = [{"id": str(n), "content": f"Step {n}", "status": "TODO_STATUS_PENDING"} for n in (1, 2)]
    view = run(
        CU_INIT,
        *say.cu_call("updateTodos", {"todos": todos}),
        *say.cu_call(
            "task", {"description": "Look", "prompt": "SECRET"}, success={"conversationSteps": steps}
        ),
        *say.cu_call("shell", {"command": "pytest -k SECRET"}, failure={"exitCode": 1}, isBackground=False),
        *say.cu_call("shell", {"command": "rm SECRET"}, rejected={"reason": ""}),
        *say.cu_call("glob", {"globPattern": "*.py", "targetDirectory": "/project/src"}),
        *say.cu_call("mcp", {"toolName": "search", "args": {"query": "SECRET"}}),
        *say.cu_call("write", {"path": "/project/b.py", "fileText": "SECRET"}),
        *say.cu_call(
            "updateTodos", {"todos": [{"id": "1", "status": "TODO_STATUS_COMPLETED"}], "merge": True}
        ),
        say.cu_result("Done."),
    )
    assert rows(view)[4:-1] == [
        ("task", "Look", "done"),
        ("  read", "a.py", "done"),
        ("shell", "pytest", "failed"),
        ("shell", "rm", "failed"),
        ("glob", "src/*.py", "done"),
        ("search", None, "done"),
        ("write", "b.py", "done"),
    ]
    assert plan(view) == [("Step 1", "done"), ("Step 2", "pending")]
    assert [warning.code for warning in view.warnings] == ["permission_denied", "plan_unfinished"]
    assert (view.text, changed_files(view.stages)) == ("Done.", ["b.py"])
    assert "SECRET" not in view.model_dump_json()


@pytest.mark.parametrize("words", ["Prompt is too long", "The input exceeds the maximum number of tokens"])
def test_a_full_context_is_a_limit_whichever_agent_tells_of_it(words):
    streams = [
        [say.oc_error({"name": "APIError", "data": {"message": words}})],
        [*say.cp_request(cp("session.error", errorType="query", message=words)), say.cp_result(1)],
        [PI_HEADER, *say.pi_try(*say.pi_reply(reason="error", errorMessage=words))],
        [CU_INIT, say.cu_result(words, is_error=True)],
        [{"type": "turn.failed", "error": {"message": words}}],
        [{"type": "result", "status": "error", "stats": {}, "error": {"message": words}}],
    ]
    errors = [run(*lines).error for lines in streams]
    assert {(error.code, error.message) for error in errors} == {("truncated", words)}


def test_counts_that_are_written_as_text_count():
    usage = run(CU_INIT, cu("result", "success", result="A", usage={"inputTokens": "12"})).usage
    assert usage.input_tokens == 12


def test_cursors_narration_is_no_answer():
    started, ended = say.cu_call("shell", {"command": "make"})
    opening, result = [CU_INIT, say.cu_say("I will run it."), started], say.cu_result("I will run it.")
    assert run(*opening, result).error.code == "no_result"
    view = run(*opening, ended, result)
    assert (view.result, [warning.code for warning in view.warnings]) == ("", ["empty_result"])


def test_opencodes_failure_is_not_hidden_by_resuming_its_session():
    error = say.oc_error({"name": "APIError", "data": {"message": "Revoked"}})
    views = views_of(as_lines([oc("step_start"), error, *say.opencode(["Whole."])]))
    assert [view.status for view in views] == ["failed", "succeeded"]


def test_a_description_that_quotes_its_command_is_no_subject():
    call = say.oc_call("bash", {"command": "mysql -pSECRET", "description": "Run mysql -pSECRET"})
    assert rows(run(call)) == [("bash", "mysql", "done")]


def test_opencode_warns_of_a_reply_that_broke_off_and_was_followed_up():
    view = run(*say.oc_step(reason="unknown"), HALF, *say.opencode([" an answer."]))
    assert (view.status, [warning.code for warning in view.warnings]) == ("succeeded", ["server_warning"])
