"""What a conversation in the Agent Client Protocol comes to."""

import json

import pytest

from progress_core import Tracker
from progress_core.dialects.agents.acp_answer import CLAUDE, CODEX, COPILOT, GEMINI, OPENCODE
from progress_core.dialects.agents.tools import changed_files
from tests.acp.messages import (
    ask,
    call,
    choose,
    diff,
    ended,
    error,
    opening,
    prompt,
    reply,
    request,
    say,
    stop,
    update,
)
from tests.dialects.streams import as_lines, views_of
from tests.support import command, view_of

CANCEL = request("session/cancel", sessionId="s")
GOOSES_ERROR = (
    "Ran into this error: Busy.\n\nPlease retry if you think this is a transient or recoverable error."
)
SYSTEM_ERROR = update("session_info_update", _meta={"codex": {"threadStatus": {"type": "systemError"}}})


def turn(*messages, agent="an-agent", **options):
    view = view_of(as_lines([*opening(agent), *messages]), **options)
    assert view.dialect == "acp"
    assert options or "SECRET" not in view.model_dump_json()
    return view


def open_question(*messages):
    tracker = Tracker()
    tracker.feed(as_lines([*opening(), *messages]))
    return tracker.view.stages[-1].question


def stages(view):
    return [(stage.label, stage.subject, stage.status) for stage in view.stages]


def cost(amount):
    return update("usage_update", used=9, size=99, cost={"amount": amount, "currency": "USD"})


def test_the_result_is_the_last_message_and_nothing_private_shows():
    view = turn(
        update("session_info_update", title="SECRET"),
        update("agent_thought_chunk", content={"type": "text", "text": "SECRET"}),
        say("First."),
        call(),
        ended(content=[{"type": "content", "content": {"type": "text", "text": "SECRET"}}]),
        say("All "),
        say("done."),
        stop(),
        say("Too late."),
    )
    assert (view.result, view.text, view.warnings) == ("All done.", "First.\n\nAll done.", ())
    assert (view.model, view.session_id, stages(view)) == ("model-1", "s", [("Command", "touch", "done")])


@pytest.mark.parametrize(
    ("fields", "label", "subject"),
    [
        ({"title": "Terminal", "rawInput": {}}, "Command", None),
        ({"rawInput": {"command": ["bash", "-lc", "git push SECRET"]}}, "Command", "git push"),
        ({"kind": "edit", "content": [diff("/repo/a.py", "SECRET", "")]}, "Edit", "a.py"),
        ({"kind": "read", "locations": [{"path": "/etc/hosts"}]}, "Read", "/etc/hosts"),
        ({"kind": "search", "rawInput": {"pattern": "SECRET", "path": "/repo/src"}}, "Search", "src"),
        ({"kind": "fetch", "title": "Get https://a.test/?k=SECRET"}, "Fetch", "a.test"),
        ({"kind": "novel"}, "Tool", None),
        (
            {"kind": "think", "name": "Task", "rawInput": {"description": "Look", "prompt": "SECRET"}},
            "Task",
            "Look",
        ),
    ],
)
def test_a_call_is_shown_by_its_kind_and_never_by_its_title(fields, label, subject):
    assert stages(turn(call(**fields))) == [(label, subject, "unfinished")]


def test_tool_details_show_the_command_and_its_output():
    output = [{"type": "content", "content": {"type": "text", "text": "No room"}}]
    view = turn(call(), ended(content=output, rawOutput={"metadata": {"exit": 2}}), tool_details=True)
    assert (view.stages[0].status, view.stages[0].detail) == ("failed", "touch SECRET → exit code 2: No room")


def test_only_changes_that_were_made_are_files_changed():
    both = [diff("/repo/a.py", "", "x"), diff("/repo/b.py", "", "x")]
    view = turn(
        *(call("1", "edit", content=both), ended("1")),
        *(
            call("2", "delete", locations=[{"path": "/repo/c.py"}]),
            ask(1, "2"),
            choose("once", 1),
            ended("2"),
        ),
        *(call("3", "edit", content=[diff("/repo/d.py", "", "x")]), ask(0, "3"), choose("no"), ended("3")),
    )
    assert changed_files(view.stages) == ["a.py", "b.py", "c.py"]


@pytest.mark.parametrize(
    "messages",
    [
        [update("plan", entries=[{"content": "Test", "status": "in_progress"}])],
        [update("plan_update", plan={"planId": "p", "entries": [{"content": "Test", "status": "pending"}]})],
        [
            call("t", "other", "todowrite", rawInput={}),
            ended("t", rawInput={"todos": [{"content": "Test", "status": "pending"}]}),
        ],
    ],
)
def test_a_plan_that_is_left_open_is_a_warning(messages):
    view = turn(*messages, say("Done."), stop())
    assert (view.stages[-1].label, [each.code for each in view.warnings]) == ("Test", ["plan_unfinished"])


def test_a_sub_agents_calls_are_beneath_it_and_its_text_is_not_the_answer():
    beneath = {"_meta": {"claudeCode": {"parentToolUseId": "task"}}}
    view = turn(
        call("task", "think", name="Task", rawInput={"description": "Look"}),
        call("1", **beneath),
        say("SECRET", **beneath),
        update("subagent_update", sessionId="child", title="Review"),
        call("2", session="child"),
        say("SECRET", session="child"),
    )
    assert [(stage.kind, stage.depth) for stage in view.stages] == [("agent", 0), ("tool", 1)] * 2


def test_an_open_question_has_the_whole_command_and_the_agents_choices():
    script = "echo SECRET\n" * 1000
    question = open_question(
        call(rawInput={"command": script, "cwd": "/else"}), ask(rawInput={"command": script})
    )
    assert (question.message, question.preview) == ("Allow Command (echo)?", f"{script}\n# in /else")
    assert question.schema["enum"] == ["Allow", "Always allow SECRET", "Reject"]
    assert "SECRET" not in repr(question.without_preview())


@pytest.mark.parametrize("lines", [3, 3000])
def test_an_open_question_has_the_whole_change(lines):
    same = "".join(f"same {number}\n" for number in range(5000))
    change = diff("/repo/a.py", same + "old\n" * lines + same, same + "new\n" * lines + same)
    preview = open_question(ask(kind="edit", content=[change])).preview.splitlines()
    assert preview[:2] == ["--- a.py", "+++ a.py"]
    assert (preview.count("-old"), preview.count("+new")) == (lines, lines)
    assert len(preview) <= 2 * lines + 14


def test_a_refusal_is_a_warning_if_the_agent_still_answers():
    view = turn(call(), ask(2), choose("no", 2), ended(), say("I could not."), stop())
    assert (view.status, [each.code for each in view.warnings]) == ("succeeded", ["permission_denied"])
    assert stages(view) == [("Command", "touch", "failed"), ("Permission", "refused", "done")]


@pytest.mark.parametrize(
    ("agent", "messages", "code", "words"),
    [
        ("any", [stop("max_tokens")], "truncated", "output tokens"),
        ("any", [stop("max_turn_requests")], "truncated", "requests"),
        ("any", [stop("refusal")], "remote_error", "refused"),
        ("any", [stop("novel")], "no_result", "novel"),
        ("any", [call(), ask()], "needs_input", "Command (touch)"),
        ("any", [call(), stop()], "no_result", "never finished"),
        ("any", [call(), ask(), choose("no"), stop()], "no_result", "was refused"),
        ("any", [call(), CANCEL, ended(), stop()], "cancelled", ""),
        ("any", [CANCEL, error(2, -32603, "Aborted")], "cancelled", ""),
        ("any", [error(2, -32603, "Internal error", details="No disk")], "remote_error", "No disk"),
        ("any", [error(2, -32000, "Authentication required")], "remote_error", "Run `agent login`"),
        ("any", [stop(request_id=7)], "no_result", ""),
        (GEMINI, [error(2, 400, json.dumps({"error": {"message": "Bad"}}))], "remote_error", "Bad"),
        (CLAUDE, [say("API Error: Flagged", messageId="x"), stop("refusal")], "remote_error", "Flagged"),
        (
            CLAUDE,
            [
                say("API Error: Long", messageId="x"),
                error(2, -1, "API Error: Long", errorKind="max_output_tokens"),
            ],
            "truncated",
            "Long",
        ),
        (
            CLAUDE,
            [say("Prompt is too long", messageId="x"), error(2, -1, "Prompt is too long")],
            "truncated",
            "long",
        ),
        (
            CLAUDE,
            [say("Unknown command", messageId="x"), stop(usage={"totalTokens": 0})],
            "remote_error",
            "Unknown",
        ),
        (CLAUDE, [call(), ended(), cost(1), stop()], "no_result", "Command (touch)"),
        (GEMINI, [call(), ended(), stop()], "no_result", "Command (touch)"),
        (CODEX, [SYSTEM_ERROR, say("Overloaded\n\n"), stop()], "remote_error", "Overloaded"),
        (CODEX, [SYSTEM_ERROR, say("Incomplete, reason: max_output_tokens"), stop()], "truncated", "max_"),
        (COPILOT, [say("Info: Waiting"), say("Error: 400 Bad"), stop()], "remote_error", "400 Bad"),
        ("any", [say("\n\nError: RetriableError: Closed"), stop()], "remote_error", "Closed"),
        ("any", [say("\n\nUpgrade your plan to continue"), stop()], "remote_error", "Upgrade"),
        ("any", [say(GOOSES_ERROR), stop()], "remote_error", "Busy"),
        (COPILOT, [say("Info: Operation cancelled by user"), stop()], "cancelled", ""),
    ],
)
def test_a_bad_ending_is_told_and_its_stand_in_is_no_text(agent, messages, code, words):
    view = turn(say("So far."), *messages, agent=agent)
    assert (view.error.code, view.text) == (code, "So far.")
    assert words in view.error.message


@pytest.mark.parametrize(
    ("agent", "messages"),
    [
        (CLAUDE, [say("> Notice", _meta={"claudeCode": {"kind": "informational"}})]),
        (GEMINI, [say("[MODE_UPDATE] default")]),
        (
            CODEX,
            [
                say("Err", messageId="1"),
                update("session_info_update", _meta={"codex": {"error": {"willRetry": 1}}}),
            ],
        ),
        (OPENCODE, [request("fs/write_text_file", 2, sessionId="s"), error(2, -32601, "Method not found")]),
    ],
)
def test_notices_and_the_clients_own_errors_leave_the_answer_alone(agent, messages):
    view = turn(*messages, say("Error: is what it printed."), stop(), agent=agent)
    assert view.result == view.text == "Error: is what it printed."


def test_a_turn_without_a_word_is_no_success_unless_it_is_a_command():
    assert turn(stop()).error.code == "no_result"
    command = request("session/prompt", 2, sessionId="s", prompt=[{"type": "text", "text": "/compact"}])
    assert views_of(as_lines([command, stop()]))[0].status == "succeeded"


def test_a_turn_that_was_cut_is_not_ended_by_the_next_conversation():
    views = views_of(as_lines([*opening(), say("Half"), *opening(), say("Whole."), stop()]))
    assert [(view.status, view.text) for view in views] == [("incomplete", "Half"), ("succeeded", "Whole.")]


def test_claude_codes_answer_in_pieces_is_whole():
    first, *pieces = (say(text, messageId=text) for text in ("Looking.", "One.", "Tw", "o."))
    assert turn(first, call(), ended(), *pieces, stop(), agent=CLAUDE).result == "One.\n\nTwo."


def test_copilots_failed_try_leaves_no_text():
    notice = say("Info: Response was interrupted due to a server error. Retrying...")
    assert turn(say("Half"), notice, say("Whole."), stop(), agent=COPILOT).text == "Whole."


def test_a_call_that_was_cancelled_is_not_done():
    assert stages(turn(call(), CANCEL, ended(), stop("cancelled"))) == [("Command", "touch", "unfinished")]


@pytest.mark.parametrize(
    ("agent", "usage", "tokens"),
    [
        (CLAUDE, {"inputTokens": 20, "cachedReadTokens": 5, "outputTokens": 3, "totalTokens": 28}, (25, 3)),
        (COPILOT, {"inputTokens": 25, "cachedReadTokens": 5, "outputTokens": 3, "totalTokens": 28}, (25, 3)),
        ("any", {"inputTokens": 25, "thoughtTokens": 2, "outputTokens": 1, "totalTokens": 28}, (25, 3)),
        (OPENCODE, {"inputTokens": 25, "outputTokens": 3, "totalTokens": 28}, (None, None)),
        ("any", None, (None, None)),
    ],
)
def test_usage_is_the_whole_turns_or_nothing(agent, usage, tokens):
    counted = turn(call(), ended(), cost(0.5), say("Done."), stop(usage=usage), agent=agent).usage
    assert (counted.input_tokens, counted.output_tokens, counted.cost_usd) == (*tokens, 0.5)


def test_claude_codes_usage_has_its_sub_agents():
    row = {"token_count": {"inputTokens": 20, "cachedInputTokens": 5, "outputTokens": 3, "totalTokens": 28}}
    ending = stop(usage={"inputTokens": 1}, _meta={"quota": {"model_usage": [row, row]}})
    counted = turn(say("Done."), ending, agent=CLAUDE).usage
    assert (counted.input_tokens, counted.output_tokens) == (50, 6)


def test_a_login_that_is_made_good_is_no_failure():
    *start, new_session, session, asked = opening()
    refused = [*start, new_session, error(1, -32000, "No key")]
    assert "needs a login: No key" in view_of(as_lines(refused)).error.message
    again = [request("authenticate", 5, methodId="key"), reply(5), new_session, session, asked]
    assert view_of(as_lines([*refused, *again, say("Hi"), stop()])).result == "Hi"


def test_a_loaded_sessions_history_is_not_this_turns():
    load = request("session/load", 1, sessionId="s", cwd="/repo")
    messages = [*opening()[:2], load, say("Old."), call(), cost(2), reply(1), prompt(2), say("New."), cost(3)]
    view = view_of(as_lines([*messages, stop()]))
    assert (view.text, view.stages, view.usage.cost_usd) == ("New.", (), 1)


def test_mcp_is_not_taken_for_it():
    assert view_of(as_lines([request("initialize", 0, protocolVersion="2025-06-18")])).dialect is None


@pytest.mark.parametrize("sides", ["both", "the agent's"])
def test_each_turn_is_a_run_with_its_own_cost(sides):
    messages = [*opening(), say("One."), cost(1), stop(), prompt(3), say("Two."), cost(3), stop(request_id=3)]
    if sides != "both":
        messages = [each for each in messages if "method" not in each or "id" not in each]
    views = map(json.loads, command("watch", "-", "-f", "json", stdin=as_lines(messages)).stdout.splitlines())
    told = [(view["result"], view["usage"]["cost_usd"], view["session_id"]) for view in views]
    assert told == [("One.", 1, "s"), ("Two.", 2, "s")]
