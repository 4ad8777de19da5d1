"""`agent-progress acp`, with an agent that does what its prompt lists."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from progress_adapters import Runs
from tests.support import COMMAND, command, wait_until
from tests.tui.terminal import Terminal

pytestmark = pytest.mark.slow

AGENT = [sys.executable, str(Path(__file__).with_name("scripted_agent.py"))]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def acp(prompt, *options, agent=AGENT, **more):
    done = command("acp", prompt, "-f", "json", *options, "--", *agent, **more)
    return json.loads(done.stdout), done


def started(prompt, *options):
    line = [*COMMAND, "acp", prompt, "-f", "json", *options, "--", *AGENT]
    return subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)


def log():
    return Path("log").read_text().splitlines() if Path("log").exists() else []


def replayed():
    return json.loads(command("watch", "recording", "-f", "json").stdout)


def has_ended(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_what_is_permitted_is_allowed_once_and_the_rest_needs_input():
    view, done = acp("edit write edit execute", "--permit", "edit", "--record", "recording")
    assert log() == ["mode careful", "edit once", "write -32601", "edit once", "cancel", "execute cancelled"]
    assert (done.returncode, view["status"], done.stderr) == (4, "needs_input", b"")
    assert "--permit execute" in view["error"]["message"]
    assert replayed() == view


def test_a_piped_prompt_a_flood_on_standard_error_and_outputs_without_the_command():
    outputs = [f"--output={name}={name}" for name in ("events", "ndjson", "plain", "markdown", "html")]
    view, done = acp("-", "--permit", "all", "--strict", *outputs, stdin=b"flood execute")
    assert (done.returncode, view["result"], done.stderr) == (0, "Finished.", b"")
    assert [path.name for path in Path().iterdir() if "WHOLE" in path.read_text("utf-8")] == []


def test_an_agent_with_no_mode_that_asks_is_said_to_have_none():
    view, done = acp("write", agent=[*AGENT, "--no-modes"])
    assert (view["status"], b"may act unasked" in done.stderr) == ("succeeded", True)


@pytest.mark.parametrize(
    ("prompt", "agent", "status", "words"),
    [
        ("die", AGENT, "failed", "exited with code 7"),
        ("quit", AGENT, "incomplete", "in the middle of its turn"),
        ("execute", [*AGENT, "--fixed-mode"], "failed", "The mode is fixed"),
        ("hello", [sys.executable, "-c", "print(42)"], "failed", "Agent Client Protocol"),
    ],
)
def test_a_bad_end_is_told_and_replays(prompt, agent, status, words):
    view, done = acp(prompt, "--record", "recording", agent=agent)
    assert (b"Out of memory" in done.stderr) == (prompt == "die")
    assert (view["status"], log()[1:]) == (status, [])
    assert words in view["error"]["message"]
    assert replayed() == view


@pytest.mark.parametrize(("step", "cost"), [("work", 7), ("hang", None)])
def test_a_stop_cancels_the_turn_and_then_the_processes(step, cost):
    with started(step, "--record", "recording") as process:
        tool = int(wait_until(lambda: log()[1:])[0].split()[1])
        process.send_signal(signal.SIGINT)
        view = json.loads(process.communicate(timeout=60)[0])
    assert (view["status"], view["stages"][0]["status"], log()[-1]) == ("cancelled", "unfinished", "cancel")
    assert (view["usage"] or {}).get("cost_usd") == cost
    assert has_ended(tool)
    assert replayed() == view


def test_a_cap_cancels_the_turn_and_says_why():
    view, _ = acp("spend work", "--max-cost", "1", "--record", "recording")
    assert (view["status"], "--max-cost" in view["error"]["message"]) == ("cancelled", True)
    assert replayed() == view


def test_a_question_is_answered_through_the_store_which_then_keeps_only_its_subject(tmp_path):
    store = f"sqlite:///{tmp_path}/runs.db"
    runs = Runs(store)

    def question():
        stages = runs.view("job").stages if runs.list() else ()
        return next((stage.question for stage in stages if stage.question), None)

    with started("execute execute", "--keep", f"{store}?run=job", "-o", "ndjson=views") as process:
        assert "WHOLE" in wait_until(question).preview
        assert command("answer", f"{store}?run=job", "Reject").returncode == 0
        wait_until(lambda: "execute no" in log() and question())
        runs.stop("job")
        assert process.wait(60) == 5
    assert log()[1:] == ["execute no", "cancel", "execute cancelled"]
    assert [stage.subject for stage in runs.view("job").stages] == [
        "touch, echo",
        "refused",
        "touch, echo",
        None,
    ]
    assert not [path for path in tmp_path.iterdir() if b"WHOLE" in path.read_bytes()]


def test_a_plain_log_asks_in_the_terminal_and_takes_no_key_from_before():
    with Terminal(*COMMAND, "acp", "execute", "-f", "plain", "--", *AGENT) as terminal:
        terminal.press("1\n1")
        terminal.wait_for("Type a number")
        assert "│ echo 'WHOLE \\x1b[8mCOMMAND'" in terminal.text
        assert "3. Reject" in terminal.text
        wait_until(lambda: terminal.press("3\n") or time.sleep(0.2) or log()[1:])
        assert (terminal.exit_code(), log()[1:]) == (0, ["execute no"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["Hello"], b"then the agent"),
        (["Hello", "--", "absent"], b"not found"),
        ([" ", "--", *AGENT], b"empty"),
    ],
)
def test_a_wrong_call_is_explained(arguments, words):
    done = command("acp", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True)
