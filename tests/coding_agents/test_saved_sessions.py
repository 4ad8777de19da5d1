"""Session files as interactive sessions and older versions leave them. The real CLIs write the others."""

import json

import pytest

from progress_core.dialects.agents.tools import changed_files
from tests.coding_agents.saved_sessions import (
    CODEX_META,
    LONG_SESSIONS,
    START,
    claude,
    claude_call,
    codex_call,
    counted,
    event,
    item,
    prompt,
    reply,
    timed,
)
from tests.dialects.streams import as_lines, views_of

IDLE = claude("system", subtype="turn_duration")
COMMAND = prompt("<command-message>review</command-message>\n<command-name>/review</command-name>")
EXPANSION = prompt("secret", isMeta=True)
LOCAL_COMMAND = [
    prompt("<local-command-caveat>secret</local-command-caveat>", isMeta=True),
    prompt("<command-name>/model</command-name>"),
    prompt("<local-command-stdout>secret</local-command-stdout>"),
]
STARTED, COMPLETE, ASKED = (
    event("task_started"),
    event("task_complete"),
    event("user_message", message="secret"),
)


def said(text, **fields):
    return event("agent_message", message=text, **fields)


def read(lines):
    views = views_of(as_lines(timed(lines)))
    assert all("secret" not in view.model_dump_json() and not view.counts.rejected for view in views)
    return views


TURNS = {
    "local commands are no turns": ([*LOCAL_COMMAND, prompt(), reply("A"), *LOCAL_COMMAND], ["A"]),
    "nor is a shell command": ([prompt(), reply("A"), prompt("<bash-input>secret</bash-input>")], ["A"]),
    "a command that asks the model is one": (
        [prompt(), reply("A"), COMMAND, EXPANSION, reply("B")],
        ["A", "B"],
    ),
    "a skill is part of its turn": (
        [prompt(), *claude_call("c", "Skill"), COMMAND, EXPANSION, reply("A")],
        ["A"],
    ),
    "so is a compaction": (
        [prompt(), *claude_call("c", "Read"), prompt(isCompactSummary=True), reply("A")],
        ["A"],
    ),
    "a prompt in two lines": ([prompt(promptId="p"), prompt(promptId="p"), reply("A")], ["A"]),
    "a reply with no prompt": ([prompt(), reply("A"), IDLE, EXPANSION, reply("B")], ["A", "B"]),
    "an earlier turn's task": (
        [prompt(), reply("A"), prompt("<task-notification><task-id>old</task-id>"), reply("B")],
        ["A", "B"],
    ),
    "a turn that died": ([prompt(), *claude_call("c", "Read"), prompt(), reply("B")], ["no_result", "B"]),
    "narration": ([prompt(), reply("I will look.", "tool_use")], ["no_result"]),
    "reasoning alone": ([prompt(), reply({"type": "thinking", "thinking": "secret"})], ["no_result"]),
    "an open question": ([prompt(), claude_call("c", "AskUserQuestion")[0]], ["needs_input"]),
    "no reasons": ([prompt(), reply("A", None), prompt(), reply("B", None)], ["A", "no_result"]),
    "no word of sidechains": (
        [{key: line[key] for key in ("type", "sessionId", "message")} for line in (prompt(), reply("A"))],
        ["A"],
    ),
    "an error that only its words mark": (
        [
            *(prompt(), reply("A", None)),
            claude("assistant", message={"model": "<synthetic>", "content": "API Error: Aborted"}),
            *(prompt(), reply("B")),
        ],
        ["remote_error", "B"],
    ),
    "no reason, but a closing line": ([prompt(), reply("A", None), IDLE], ["A"]),
    "codex, cut": ([CODEX_META, STARTED, said("A"), counted(1), STARTED, said("B")], ["no_result"] * 2),
    "codex, the prompt first": (
        [CODEX_META, ASKED, STARTED, said("A"), COMPLETE, ASKED, STARTED, said("B"), COMPLETE],
        ["A", "B"],
    ),
    "codex, only commentary": ([CODEX_META, STARTED, said("A", phase="commentary"), COMPLETE], [""]),
    "codex, an error of its own line": (
        [STARTED, event("error", message="Busy"), COMPLETE],
        ["remote_error"],
    ),
    "codex, turns not marked": (
        [CODEX_META, ASKED, said("A"), counted(1), ASKED, said("B")],
        ["A", "no_result"],
    ),
}


@pytest.mark.parametrize(("lines", "endings"), TURNS.values(), ids=TURNS)
def test_each_turn_is_a_run(lines, endings):
    assert [view.error.code if view.error else view.result for view in read(lines)] == endings


def test_a_turn_has_its_own_times():
    first, second = read(
        [prompt(), *claude_call("c", "Read"), reply("A"), *LOCAL_COMMAND, prompt(), reply("B")]
    )
    spans = [(each.started_at - START, each.ended_at - START) for each in (first, first.stages[0], second)]
    assert spans == [(0, 3), (1, 2), (7, 8)]


def test_lines_that_a_resumed_session_repeats_are_read_once():
    first_turn, second_turn = (lines := timed([prompt(), reply("A"), prompt(), reply("B")]))[:2], lines[2:]
    views = views_of(as_lines([*first_turn, *second_turn, *first_turn]))
    assert [view.result for view in views] == ["A", "B"]


def test_a_step_keeps_its_name_in_a_later_turn():
    created = claude_call("a", "TaskCreate", "Task #1 created", subject="Ship")
    done = claude_call("b", "TaskUpdate", taskId="1", status="completed")
    _, second = read([prompt(), *created, reply("A"), prompt(), *done, reply("B")])
    assert ("Ship", "done") in [(stage.label, stage.status) for stage in second.stages]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda line: line | {"isSidechain": True},
        lambda line: claude(
            "progress", parentToolUseID="a", data={"type": "agent_progress", "message": line}
        ),
    ],
)
def test_a_sub_agents_calls_stand_beneath_it(wrap):
    call, result = claude_call("a", "Task", description="Look")
    inner = [prompt(), *claude_call("b", "Edit", file_path="/project/a.py"), reply("secret")]
    [view] = read([prompt(), call, *map(wrap, inner), result, reply("A")])
    assert [(stage.depth, stage.subject) for stage in view.stages] == [(0, "Look"), (1, "a.py")]
    assert (view.result, view.usage.input_tokens, changed_files(view.stages)) == ("A", 40, ["a.py"])


def test_codex_calls_are_told_by_their_outputs_where_nothing_else_tells():
    patch = "*** Begin Patch\n*** Update File: /project/a.py\n+secret\n*** End Patch"
    failure = json.dumps({"output": "secret", "metadata": {"exit_code": 2}})
    [view] = read(
        [
            *(CODEX_META, STARTED),
            *codex_call("a", "shell", '{"command": ["bash", "-lc", "git push secret"]}', failure),
            *codex_call("b", "shell", json.dumps({"command": ["apply_patch", patch]}), "Success."),
            *codex_call(
                "c", "exec_command", '{"cmd": "make"}', "Process running with session ID 7\nOutput:\n"
            ),
            *codex_call("d", "write_stdin", '{"session_id": 7}', "Process exited with code 0\nOutput:\n"),
            *codex_call("e", "exec_command", '{"cmd": "cat"}', "Exit code: 0\nOutput:\nExit code: 1"),
            *codex_call("f", "view_image", "{}", [{"type": "input_image", "image_url": "secret"}]),
            item("web_search_call", status="completed", action={"type": "search", "query": "secret"}),
            *(said("A"), COMPLETE),
        ]
    )
    assert [(stage.label, stage.subject, stage.status) for stage in view.stages] == [
        ("Command", "git push", "failed"),
        ("File change", "a.py", "done"),
        ("Command", "make", "done"),
        ("Command", "cat", "done"),
        ("view_image", None, "done"),
        ("Web search", None, "done"),
    ]
    assert (view.result, view.warnings, changed_files(view.stages)) == ("A", (), ["a.py"])


@pytest.mark.parametrize("dialect", LONG_SESSIONS)
def test_a_session_that_is_cut_keeps_its_earlier_turns_and_invents_no_success(dialect):
    lines = LONG_SESSIONS[dialect](2, 1)
    whole = views_of(as_lines(lines), dialect=dialect)
    assert [(view.dialect, view.result, view.usage.input_tokens > 0) for view in whole] == [
        (dialect, "Done.", True)
    ] * 2
    for end in range(len(lines)):
        assert [view for view in views_of(as_lines(lines[:end])) if view.status == "succeeded"] in (
            [],
            whole[:1],
        )
