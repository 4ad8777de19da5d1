"""The pinned Claude Code, Codex and Gemini CLI at work under `agent-progress run`, against the mock model."""

from signal import SIGINT
from subprocess import DEVNULL, PIPE, Popen

import pytest

from progress_core import RunView
from progress_core.dialects.agents.tools import changed_files, maintains_plan
from tests.coding_agents.clis import PROMPT, Claude, Codex, Gemini
from tests.coding_agents.mock_model import INPUT_TOKENS, OUTPUT_TOKENS, Call, MockModel, Refuse, Say
from tests.support import COMMAND, wait_until

pytestmark = pytest.mark.slow

STEPS = "Check the greeting", "Mend it"
CHECK = "TOKEN=hunter2 grep -q hello greeting.txt"
PATCH = """*** Begin Patch
*** Update File: greeting.txt
@@
-helo
+hello
*** Add File: a.txt
+a
*** End Patch"""


def rows(view):
    shown = (stage for stage in view.stages if not maintains_plan(stage))
    return [("  " * stage.depth + stage.label, stage.subject, stage.status) for stage in shown]


def plan_rows(*statuses):
    return [
        (label, None, status)
        for label, status in zip(["Plan", *(f"  {step}" for step in STEPS)], statuses, strict=True)
    ]


def todos(name, *statuses, **more):
    return [{name: step, "status": status, **more} for step, status in zip(STEPS, statuses, strict=True)]


def warnings(view):
    return {warning.code: warning.message for warning in view.warnings}


def assert_clean_success(view, exit_code, *, requests):
    assert (exit_code, view.result, view.warnings) == (0, "Mended.", ())
    assert view.usage.input_tokens == requests * INPUT_TOKENS
    assert view.usage.output_tokens == requests * OUTPUT_TOKENS
    assert view.session_id
    assert not [hidden for hidden in ("hunter2", "helo", PROMPT) if hidden in view.model_dump_json()]


@pytest.mark.parametrize("flags", [[], ["--include-partial-messages"]], ids=["whole", "partial"])
def test_claude_mends_a_file(tmp_path, flags):
    claude = Claude(tmp_path)
    path = str(claude.greeting)
    view, exit_code = claude.run(
        Call("TodoWrite", {"todos": todos("content", "in_progress", "pending", activeForm="Working")}),
        Call("Bash", {"command": f"{CHECK} || exit 2"}),
        Call("Agent", {"description": "Look at it", "prompt": "Read helo", "run_in_background": False}),
        Call("Read", {"file_path": path}),
        Say("It says helo."),
        Refuse(529),
        Call("Read", {"file_path": path}),
        Call("Edit", {"file_path": path, "old_string": "helo", "new_string": "hello"}),
        Call("Bash", {"command": CHECK, "description": "Check again"}),
        Call("TodoWrite", {"todos": todos("content", "completed", "completed", activeForm="Working")}),
        Say("Mended."),
        flags=[*flags, "--allowedTools", "Bash,Edit,TodoWrite"],
        CLAUDE_CODE_ENABLE_TASKS=0,
    )
    assert rows(view) == [
        *plan_rows("done", "done", "done"),
        ("Bash", "grep", "failed"),
        ("Agent", "Look at it", "done"),
        ("  Read", "greeting.txt", "done"),
        ("Retry", "529, try 1 of 2", "done"),
        ("Read", "greeting.txt", "done"),
        ("Edit", "greeting.txt", "done"),
        ("Bash", "Check again", "done"),
    ]
    assert_clean_success(view, exit_code, requests=10)
    assert view.model.startswith("claude-")
    assert view.usage.cost_usd > 0
    assert (changed_files(view.stages), claude.greeting.read_text()) == (["greeting.txt"], "hello\n")


def test_codex_mends_a_file(tmp_path):
    codex = Codex(tmp_path)
    view, exit_code = codex.run(
        Call("update_plan", {"plan": todos("step", "in_progress", "pending")}),
        Call("exec_command", {"cmd": CHECK}),
        Refuse(503),
        Call("apply_patch", PATCH),
        Call("exec_command", {"cmd": CHECK}),
        Call("update_plan", {"plan": todos("step", "completed", "completed")}),
        Say("Mended."),
        flags=["--sandbox", "workspace-write"],
    )
    files = ["a.txt", "greeting.txt"]
    assert rows(view) == [
        *plan_rows("done", "done", "done"),
        ("Command", "grep", "failed"),
        ("Retry", "503, try 1 of 2", "done"),
        ("File change", "2 files", "done"),
        *(("  File change", path, "done") for path in files),
        ("Command", "grep", "done"),
    ]
    assert_clean_success(view, exit_code, requests=6)
    assert (changed_files(view.stages), codex.greeting.read_text()) == (files, "hello\n")


def test_gemini_mends_a_file(tmp_path):
    gemini = Gemini(tmp_path)
    edit = {"file_path": "greeting.txt", "old_string": "helo", "new_string": "hello", "instruction": "Mend"}
    view, exit_code = gemini.run(
        Call("write_todos", {"todos": todos("description", "in_progress", "pending")}),
        Call("run_shell_command", {"command": CHECK}),
        Call("replace", edit),
        Call("run_shell_command", {"command": CHECK, "description": "Check again"}),
        Call("write_todos", {"todos": todos("description", "completed", "completed")}),
        Say("Mended."),
        flags=["--yolo"],
    )
    assert rows(view) == [
        *plan_rows("done", "done", "done"),
        ("run_shell_command", "grep", "failed"),
        ("replace", "greeting.txt", "done"),
        ("run_shell_command", "Check again", "done"),
    ]
    assert_clean_success(view, exit_code, requests=6)
    assert view.model == "gemini-2.5-pro"
    assert (changed_files(view.stages), gemini.greeting.read_text()) == (["greeting.txt"], "hello\n")


def test_claude_leaves_a_task_open_and_is_denied_two_tools(tmp_path):
    claude = Claude(tmp_path)
    view, exit_code = claude.run(
        *(Call("TaskCreate", {"subject": step, "description": step}) for step in STEPS),
        Call("TaskUpdate", {"taskId": "1", "status": "completed"}),
        Call("Write", {"file_path": str(claude.project / "a.txt"), "content": "a"}),
        Call("Bash", {"command": "touch b.txt"}),
        Say("I may not."),
        flags=["--allowedTools", "TaskCreate,TaskUpdate"],
        options=["--strict"],
    )
    assert rows(view)[:3] == plan_rows("unfinished", "done", "pending")
    assert warnings(view).keys() == {"permission_denied", "plan_unfinished"}
    assert warnings(view)["permission_denied"].endswith("to use Write and Bash.")
    assert (exit_code, changed_files(view.stages)) == (1, [])


def test_gemini_is_denied_its_shell(tmp_path):
    view, _ = Gemini(tmp_path).run(Call("run_shell_command", {"command": "touch b.txt"}), Say("I may not."))
    assert warnings(view) == {
        "permission_denied": "The agent was denied permission to use run_shell_command."
    }


def test_codex_leaves_a_command_running(tmp_path):
    view, _ = Codex(tmp_path).run(
        Call("exec_command", {"cmd": "sleep 60", "yield_time_ms": 250}), Say("Done.")
    )
    assert (view.status, rows(view)) == ("succeeded", [("Command", "sleep", "unfinished")])
    assert warnings(view) == {"work_abandoned": "The agent ended before this work did: sleep."}


@pytest.mark.parametrize("cli", [Claude, Codex, Gemini])
def test_an_error_of_the_api_fails_the_run(tmp_path, cli):
    view, exit_code = cli(tmp_path).run(Refuse(400))
    assert (exit_code, view.error.code, view.text) == (1, "remote_error", "")
    assert "The mock says 400" in view.error.message


@pytest.mark.parametrize("cli", [Claude, Codex])
def test_a_token_limit_truncates_the_run(tmp_path, cli):
    view, exit_code = cli(tmp_path).run(Say("It is", cut=True))
    assert (exit_code, view.error.code) == (3, "truncated")


def test_gemini_runs_out_of_turns(tmp_path):
    gemini = Gemini(tmp_path)
    gemini.max_turns = 1
    view, exit_code = gemini.run(Call("read_file", {"file_path": "greeting.txt"}))
    assert (exit_code, view.error.code, view.usage.input_tokens) == (3, "truncated", INPUT_TOKENS)


def test_claude_reports_its_cost_when_it_is_stopped(tmp_path):
    claude = Claude(tmp_path)
    with MockModel([Call("Bash", {"command": "touch started; tail -f greeting.txt"})]) as model:
        line = claude.command_line(model, ["--allowedTools", "Bash"], {})
        arguments = [*COMMAND, "run", "--format", "json", "--", *line]
        with Popen(arguments, cwd=claude.project, stdin=DEVNULL, stdout=PIPE) as watcher:
            try:
                wait_until((claude.project / "started").exists, 60)
            finally:
                watcher.send_signal(SIGINT)
            view = RunView.model_validate_json(watcher.communicate(timeout=60)[0])
    assert view.status == "cancelled"
    assert view.usage.cost_usd > 0
