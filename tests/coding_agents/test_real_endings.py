"""Every way in which the real Claude Code, Codex and Gemini CLI end a run or take text back.

Each row is read twice: from what the CLI printed, and from the session file that it saved.
"""

import json
import subprocess
from dataclasses import dataclass, field
from itertools import pairwise
from signal import SIGINT

import pytest

from tests.coding_agents.clis import PROMPT, Claude, Codex, Gemini
from tests.coding_agents.mock_model import INPUT_TOKENS, Call, MockModel, Raw, Refuse, Say, Stop
from tests.coding_agents.test_real_clis import PATCH
from tests.dialects.streams import views_of
from tests.support import wait_until

pytestmark = pytest.mark.slow

GOOD = Say("Good.")
HALT = """echo '{"continue": false, "stopReason": "Halt"}'"""
DENY = """echo '{"decision": "deny", "reason": "Halt"}'"""
AGAIN = "echo again >&2; exit 2"
SAVED = {Claude: ".claude/projects/*/*.jsonl", Codex: ".codex/sessions/**/*.jsonl"}


@dataclass
class Row:
    """`ending` is an error's code or `succeeded`. `words` are in that error's message, or are the result."""

    replies: list
    ending: str
    words: str = ""
    text: str | None = None  # of a success, if it is not the result
    warns: str | None = None
    prompt: str = PROMPT
    flags: list = field(default_factory=list)
    hook: tuple[str, str] | None = None
    saved: str | None = None  # the ending in the session file, if that tells less


def recovers(*setbacks, **more):
    return Row([*setbacks, GOOD], "succeeded", "Good.", **more)


def once(command):
    return f"test -e once || {{ touch once; {command}; }}"


def responded(kind, **response):
    return Raw([{"type": f"response.{kind}", "response": {"id": "resp", **response}}])


LS = Call("Bash", {"command": "ls"})
CLAUDE = {
    "an answer that quotes errors": Row(
        [Say("API Error: 500 is a fault.")], "succeeded", "API Error: 500 is a fault."
    ),
    "a retry": recovers(Refuse(529)),
    "a broken stream": recovers(Stop("Bad", None), flags=["--include-partial-messages"]),
    "a refusal, then an answer": recovers(Stop("Bad", "refusal")),
    "a lost call, then an answer": recovers(Stop("Bad", "tool_use")),
    "an answer in two pieces": Row([Say("Go", cut=True), Say("od.")], "succeeded", "Good."),
    "the same, as deltas": Row(
        [Say("Go", cut=True), Say("od.")], "succeeded", "Good.", flags=["--include-partial-messages"]
    ),
    "a hook that asks for more": Row(
        [Say("One."), GOOD], "succeeded", "Good.", "One.\n\nGood.", hook=("Stop", once(AGAIN))
    ),
    "a denied call": recovers(Call("Bash", {"command": "touch a"}), warns="permission_denied"),
    "no closing answer": Row([LS, Say("")], "succeeded", warns="empty_result", saved="no_result"),
    "an API error": Row([Refuse(400)], "remote_error", "The mock says 400"),
    "refusals": Row([Stop("Bad", "refusal")], "remote_error", "safeguards"),
    "lost calls": Row([Stop("Bad", "tool_use")], "remote_error", "could not be parsed"),
    "the output limit": Row([Say("Go", cut=True)], "truncated", "output token"),
    "a full context": Row([Stop("Go", "model_context_window_exceeded")], "truncated", "context window"),
    "a long prompt": Row([Refuse(400, "prompt is too long: 3 tokens > 2 maximum")], "truncated", "too long"),
    "a paused turn": Row([Stop("Go", "pause_turn")], "truncated", "paused"),
    "the limit on turns": Row([LS], "truncated", "turns (2)", flags=["--max-turns", "2"]),
    "the budget": Row([LS], "truncated", "budget", flags=["--max-budget-usd", "0.001"], saved="no_result"),
    "a hook stops the prompt": Row([GOOD], "remote_error", "Halt", hook=("UserPromptSubmit", HALT)),
    "a hook blocks the prompt": Row(
        [GOOD], "remote_error", "again", hook=("UserPromptSubmit", AGAIN), saved="no_events"
    ),
    "a hook stops a call": Row([LS, GOOD], "remote_error", hook=("PostToolUse", HALT)),
    "a hook stops the answer": Row([GOOD], "remote_error", hook=("Stop", HALT)),
    "a hook that is never content": Row([GOOD], "remote_error", "hook", hook=("Stop", AGAIN)),
    "a command for the terminal": Row(
        [GOOD], "remote_error", "isn't available", prompt="/login", saved="no_events"
    ),
    "a command that fails": Row([GOOD], "remote_error", "No messages", prompt="/compact", saved="no_events"),
}
TOUCH = {"cmd": "touch a", "sandbox_permissions": "require_escalated", "justification": "To write"}
CODEX = {
    "a retry": recovers(Refuse(503)),
    "a broken stream": recovers(Stop("Bad", None)),
    "a filter, then an answer": recovers(Stop("Bad", "content_filter")),
    "an edit in the default sandbox": recovers(Call("apply_patch", PATCH), warns="permission_denied"),
    "a command that needs approval": recovers(Call("exec_command", TOUCH), warns="permission_denied"),
    "a patch that does not apply": recovers(Call("apply_patch", PATCH.replace("helo", "no"))),
    "no closing answer": Row(
        [Call("exec_command", {"cmd": "ls"}), responded("completed")], "succeeded", warns="empty_result"
    ),
    "an API error": Row([Refuse(400)], "remote_error", "The mock says 400"),
    "filters": Row([Stop("Bad", "content_filter")], "remote_error", "content_filter"),
    "broken streams": Row([Stop("Bad", None)], "remote_error", "stream disconnected"),
    "no quota": Row([responded("failed", error={"code": "insufficient_quota"})], "remote_error", "uota"),
    "the output limit": Row([Say("Go", cut=True)], "truncated", "max_output_tokens"),
    "a full context": Row(
        [responded("failed", error={"code": "context_length_exceeded"})], "truncated", "context window"
    ),
    "no reply": Row([responded("completed")], "no_result", "No reply"),
    "a hook stops the prompt": Row([GOOD], "no_result", "hook", hook=("UserPromptSubmit", HALT)),
}
READ = Call("read_file", {"file_path": "greeting.txt"})
HUGE_CALL = {
    "candidates": [
        {
            "content": {"parts": [{"functionCall": {"name": READ.tool, "args": READ.arguments}}]},
            "finishReason": "STOP",
        }
    ],
    "usageMetadata": {"promptTokenCount": 10_000_000},
}
GEMINI = {
    "a broken stream": Row([Stop("It is", None), Say("It is good.")], "succeeded", "It is good."),
    "a hook rejects an answer": recovers(Say("Bad."), hook=("AfterAgent", once(DENY))),
    "one object": Row([GOOD], "succeeded", "Good.", flags=["--output-format", "json"]),
    "an API error": Row([Refuse(400)], "remote_error", "The mock says 400"),
    "a blocked reply": Row([Stop("", "SAFETY")], "remote_error", "safety"),
    "a loop": Row([READ], "truncated", "Loop detected"),
    "a full context": Row([Raw([HUGE_CALL]), GOOD], "truncated", "context is full"),
    "a hook stops the prompt": Row([GOOD], "no_result", "hook", hook=("BeforeAgent", HALT)),
    "a hook blocks the prompt": Row([GOOD], "remote_error", "Halt", hook=("BeforeAgent", DENY)),
    "a hook blocks the request": Row([GOOD], "remote_error", "Halt", hook=("BeforeModel", DENY)),
    "a hook stops a call": Row([READ, GOOD], "remote_error", "Halt", hook=("BeforeTool", HALT)),
}
ROWS = {
    f"{cli.program}: {name}": (cli, row)
    for cli, rows in ((Claude, CLAUDE), (Codex, CODEX), (Gemini, GEMINI))
    for name, row in rows.items()
}


def output_of(agent, *replies, prompt=PROMPT, flags=(), hook=None, stop_at=None):
    with MockModel(replies) as model:
        line = [prompt if word == PROMPT else word for word in agent.command_line(model, [], {})]
        if "--output-format" in flags:
            del line[line.index("--output-format") : line.index("--output-format") + 2]
        line += [*flags, *(install_hook(agent, *hook) if hook else ())]
        with subprocess.Popen(
            line, cwd=agent.project, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        ) as cli:
            try:
                if stop_at:
                    wait_until((agent.project / stop_at).exists, 60)
                    cli.send_signal(SIGINT)
                output = cli.communicate(timeout=120)[0]
            finally:
                cli.kill()
    assert model.strays == []
    return output


def install_hook(agent, event, command):
    """Gives the flags that it needs."""
    hooks = {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}
    if isinstance(agent, Claude):
        return ["--settings", json.dumps(hooks)]
    if isinstance(agent, Codex):
        (agent.home / ".codex/hooks.json").write_text(json.dumps(hooks))
        return ["--dangerously-bypass-hook-trust"]
    settings = agent.home / ".gemini/settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_bytes()) | hooks))
    return []


def saved_views(agent):
    return views_of(min(agent.home.glob(SAVED[type(agent)])).read_bytes())


def ending_of(view):
    assert PROMPT not in view.model_dump_json()
    return view.error.code if view.error else view.status


def assert_ends_as(view, row):
    assert ending_of(view) == row.ending, view.error
    if view.error:
        assert row.words in view.error.message
    else:
        assert (view.result, view.text) == (row.words, row.text or row.words)
        assert [warning.code for warning in view.warnings] == [row.warns] * bool(row.warns)


@pytest.mark.parametrize(("cli", "row"), ROWS.values(), ids=ROWS)
def test_the_ending(tmp_path, cli, row):
    agent = cli(tmp_path)
    [view] = views_of(output_of(agent, *row.replies, prompt=row.prompt, flags=row.flags, hook=row.hook))
    assert_ends_as(view, row)
    if cli in SAVED:
        [saved] = saved_views(agent)
        if row.saved:
            assert ending_of(saved) == row.saved
        else:
            assert_ends_as(saved, row)


def test_a_command_that_claude_runs_by_itself_is_a_success(tmp_path):
    [view] = views_of(output_of(Claude(tmp_path), GOOD, prompt="/context"))
    assert view.result.startswith("## Context Usage")


def summary(view):
    shown = [stage.subject for stage in view.stages if not stage.depth]
    return view.result or ending_of(view), view.usage.input_tokens / INPUT_TOKENS, shown


def test_each_turn_of_a_claude_session_has_its_own_result_and_usage(tmp_path):
    claude, resume = Claude(tmp_path), ["--continue", "--allowedTools", "Bash"]
    look = Call("Agent", {"description": "Look", "prompt": "Look at it", "run_in_background": False})
    wait = Call("Bash", {"command": "touch started; tail -f greeting.txt", "description": "Wait"})
    outputs = [
        output_of(claude, look, LS, Say("Seen."), Say("One.")),
        output_of(claude, LS, Say("Two."), flags=resume),
        output_of(claude, Say("A summary."), prompt="/compact", flags=resume),
        output_of(claude, wait, flags=resume, stop_at="started"),
        output_of(claude, Say("Four."), flags=resume),
    ]
    printed = [view for output in outputs for view in views_of(output)]
    assert views_of(b"".join(outputs)) == printed
    assert printed.pop(2).status == "succeeded"
    turns = [("One.", 4, ["Look"]), ("Two.", 2, ["ls"]), ("cancelled", 1, ["Wait"]), ("Four.", 1, [])]
    for views in printed, saved_views(claude):
        assert [summary(view) for view in views] == turns
        assert views[0].usage.cost_usd == pytest.approx(4 * views[3].usage.cost_usd)
        assert all(one.ended_at < other.started_at for one, other in pairwise(views))
    [sub_agent] = views_of(next(claude.home.glob(".claude/projects/*/*/subagents/*.jsonl")).read_bytes())
    assert summary(sub_agent) == ("Seen.", 2, ["ls"])


def test_each_turn_of_a_codex_session_has_its_own_result_and_usage(tmp_path):
    codex, write = Codex(tmp_path), ["-c", 'sandbox_mode="workspace-write"']
    plan = Call("update_plan", {"plan": [{"step": "Mend", "status": "completed"}]})
    outputs = [output_of(codex, plan, Call("apply_patch", PATCH), Say("One."), flags=write)]
    codex.arguments = "exec", "resume", "--last", *codex.arguments[1:]
    outputs.append(output_of(codex, Say("Two."), flags=["-c", "model_auto_compact_token_limit=500"]))
    output_of(codex, Call("exec_command", {"cmd": "touch started; sleep 60"}), flags=write, stop_at="started")
    turns = [("One.", 3, [None, "2 files"]), ("Two.", 2, []), ("cancelled", 1, ["touch, sleep"])]
    assert [summary(view) for view in views_of(b"".join(outputs))] == turns[:2]
    saved = saved_views(codex)
    assert [summary(view) for view in saved] == turns
    assert (saved[1].text, saved[1].model) == ("Two.", "gpt-5.5")
