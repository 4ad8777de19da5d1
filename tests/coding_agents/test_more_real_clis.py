"""The pinned opencode, Copilot CLI and pi at work under `agent-progress run`, against the mock model."""

import pytest

from progress_core.dialects.agents.tools import changed_files
from tests.coding_agents.clis import PROMPT, Copilot, Opencode, Pi
from tests.coding_agents.mock_model import Call, Refuse, Say
from tests.coding_agents.test_real_clis import CHECK, assert_clean_success, plan_rows, rows, todos, warnings

pytestmark = pytest.mark.slow

TOUCH = Call("bash", {"command": "touch b.txt", "description": "Make a file"})


def test_opencode_mends_a_file(tmp_path):
    opencode = Opencode(tmp_path)
    path = str(opencode.greeting)
    view, exit_code = opencode.run(
        Call("todowrite", {"todos": todos("content", "in_progress", "pending", priority="high")}),
        Call("bash", {"command": CHECK}),
        Call("task", {"description": "Look at it", "prompt": "Read helo", "subagent_type": "general"}),
        Say("It says helo."),
        Call("made_up", {}),
        Call("read", {"filePath": path}),
        Call("edit", {"filePath": path, "oldString": "helo", "newString": "hello"}),
        Call("todowrite", {"todos": todos("content", "completed", "completed", priority="high")}),
        Say("Mended."),
    )
    assert rows(view) == [
        *plan_rows("done", "done", "done"),
        ("bash", "grep", "failed"),
        ("task", "Look at it", "done"),
        ("made_up", None, "failed"),
        ("read", "greeting.txt", "done"),
        ("edit", "greeting.txt", "done"),
    ]
    assert_clean_success(view, exit_code, requests=8)  # it does not print its sub-agent's
    assert view.usage.cost_usd > 0
    assert (changed_files(view.stages), opencode.greeting.read_text()) == (["greeting.txt"], "hello\n")


def test_copilot_mends_a_file(tmp_path):
    copilot = Copilot(tmp_path)
    path = str(copilot.greeting)
    insert = "INSERT INTO todos (id, title) VALUES ('a', 'Check the greeting'), ('b', 'Mend it')"
    task = {"description": "Look at it", "name": "look", "prompt": "Read", "agent_type": "explore"}
    view, exit_code = copilot.run(
        Call("sql", {"description": "Plan", "query": insert}),
        Call("bash", {"command": CHECK, "description": "Check"}),
        Call("task", task | {"mode": "sync"}),
        Call("view", {"path": path}),
        Say("It says helo."),
        Refuse(529),
        Call("edit", {"path": path, "old_str": "helo", "new_str": "hello"}),
        Call("sql", {"description": "Tick", "query": "UPDATE todos SET status = 'done'"}),
        Say("Men", cut=True),
        Say("ded."),
        flags=["--allow-all-tools"],
    )
    assert rows(view) == [
        ("sql", "Plan", "done"),
        *plan_rows("done", "done", "done"),
        ("bash", "Check", "failed"),
        ("task", "Look at it", "done"),
        ("  view", "greeting.txt", "done"),
        ("Retry", "529, try 1", "done"),
        ("edit", "greeting.txt", "done"),
        ("sql", "Tick", "done"),
    ]
    assert (exit_code, view.result, view.text, view.warnings) == (0, "Mended.", "Mended.", ())
    assert (view.model, bool(view.session_id)) == ("claude-sonnet-4-5", True)
    assert not [hidden for hidden in ("hunter2", "helo", PROMPT) if hidden in view.model_dump_json()]
    assert (changed_files(view.stages), copilot.greeting.read_text()) == (["greeting.txt"], "hello\n")


def test_pi_mends_a_file(tmp_path):
    pi = Pi(tmp_path)
    view, exit_code = pi.run(
        Call("bash", {"command": CHECK}),
        Refuse(529),
        Call("edit", {"path": str(pi.greeting), "edits": [{"oldText": "helo", "newText": "hello"}]}),
        Say("Mended."),
    )
    assert rows(view) == [
        ("bash", "grep", "failed"),
        ("Retry", "529, try 1 of 2", "done"),
        ("edit", "greeting.txt", "done"),
    ]
    assert_clean_success(view, exit_code, requests=3)
    assert (view.model, view.usage.cost_usd) == ("m", 0.0033)
    assert (changed_files(view.stages), pi.greeting.read_text()) == (["greeting.txt"], "hello\n")


@pytest.mark.parametrize("cli", [Opencode, Copilot, Pi])
def test_an_error_of_the_api_fails_the_run(tmp_path, cli):
    view, exit_code = cli(tmp_path).run(Refuse(400))
    assert (exit_code, view.error.code, view.text) == (1, "remote_error", "")
    assert view.error.message.removeprefix("400 ") == "The mock says 400"


@pytest.mark.parametrize("cli", [Opencode, Copilot, Pi])
def test_a_token_limit_truncates_the_run(tmp_path, cli):
    view, exit_code = cli(tmp_path).run(Say("It is", cut=True))
    assert (exit_code, view.error.code) == (3, "truncated")


def test_opencode_stops_at_a_denial(tmp_path):
    opencode = Opencode(tmp_path)
    opencode.settings = {"permission": {"bash": "ask"}}
    view, exit_code = opencode.run(TOUCH, Say("I may not."))
    assert (exit_code, view.status, list(warnings(view))) == (4, "needs_input", ["permission_denied"])


def test_copilots_autopilot_is_denied_its_shell_and_runs_out_of_turns(tmp_path):
    flags = ["--autopilot", "--max-autopilot-continues", "1"]
    view, exit_code = Copilot(tmp_path).run(TOUCH, Say("I may not."), flags=flags)
    assert (exit_code, view.error.code, list(warnings(view))) == (3, "truncated", ["permission_denied"])
