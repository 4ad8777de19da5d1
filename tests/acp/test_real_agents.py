"""Real agents under `agent-progress acp`, against the mock model."""

import json
import signal
import subprocess
import time
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import expect

from tests.coding_agents import clis
from tests.coding_agents.mock_model import Call, MockModel, Refuse, Say
from tests.support import COMMAND, wait_until
from tests.tui.terminal import Terminal
from tests.web.conftest import browser  # noqa: F401
from tests.web.serving import serve_command

pytestmark = pytest.mark.slow

MAKE = "touch made.txt; echo hunter2"
SLOW = "touch made.txt; tail -f greeting.txt"


class Claude(clis.Claude):
    program, package = "claude-agent-acp", "@agentclientprotocol/claude-agent-acp"
    arguments, shell, key, allow = (), "Bash", "ANTHROPIC_API_KEY", "Yes"


class Gemini(clis.Gemini):
    arguments = "--acp", "--model", "gemini-2.5-pro"
    shell, key, allow = "run_shell_command", "GEMINI_API_KEY", "Allow"


class Opencode(clis.Opencode):
    arguments, shell, key, allow = ["acp"], "bash", "ANTHROPIC_API_KEY", "Allow once"


class Copilot(clis.Copilot):
    arguments, shell = ["--acp"], "bash"


@contextmanager
def command_line(agent, replies, *options, without=None):
    """The agent gets its environment through ours."""
    with MockModel(replies) as model:
        line = list(map(str, agent.command_line(model, (), {})))
        start = line.index(str(agent.path))
        environment = [word for word in line[2:start] if not word.startswith(f"{without}=")]
        ours = [*COMMAND, "acp", clis.PROMPT, *map(str, options), "--", *line[start:]]
        yield ["env", "-i", "-C", agent.project, "TERM=xterm-256color", "PYTHONUTF8=1", *environment, *ours]
    assert without or model.strays == []


@contextmanager
def started(agent, replies, *options, **more):
    with (
        command_line(agent, replies, "-f", "json", *options, **more) as line,
        subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def view_from(process):
    return json.loads(process.communicate(timeout=120)[0])


def running(agent, script):
    return [Call(agent.shell, {"command": script, "description": "Make a file"}), Say("Mended.")]


def made(agent):
    return (agent.project / "made.txt").exists()


@pytest.fixture
def agent(request, tmp_path):
    return request.param(tmp_path)


def each(*agents):
    return pytest.mark.parametrize("agent", agents, indirect=True)


@each(Claude, Gemini, Opencode, Copilot)
def test_nothing_is_done_with_no_one_to_ask(agent):
    with started(agent, running(agent, MAKE)) as process:
        view = view_from(process)
    assert (process.returncode, view["status"], made(agent)) == (4, "needs_input", False)
    assert "hunter2" not in json.dumps(view)


@each(Opencode)
def test_what_the_user_has_denied_is_not_asked_and_the_rest_is(agent):
    agent.settings = {"permission": {"bash": {"touch *": "deny", "ls *": "allow"}}}
    replies = [running(agent, "touch made.txt")[0], *running(agent, "ls -a")]
    with started(agent, replies) as process:
        stages = [(stage["label"], stage["status"]) for stage in view_from(process)["stages"]]
    assert stages == [("Command", "failed"), ("Command", "unfinished"), ("Permission", "unfinished")]
    assert not made(agent)


@each(Claude, Opencode)
@pytest.mark.parametrize("is_allowed", [True, False], ids=["allowed", "refused"])
def test_a_permission_is_answered_in_the_terminal(agent, is_allowed):
    with command_line(agent, running(agent, MAKE)) as line, Terminal(*line) as terminal:
        wait_until(lambda: MAKE in terminal.text, 120)
        time.sleep(1)  # a key that comes at once is taken to be meant for something else
        terminal.press("\x1b[C\r" if is_allowed else "\r")  # from the refusal, round to the first choice
        exit_code = terminal.exit_code()
    # After a refusal, opencode ends its turn without an answer.
    assert (exit_code, made(agent)) == (0 if is_allowed or isinstance(agent, Claude) else 3, is_allowed)
    assert ("denied permission" in terminal.scrollback, "hunter2" in terminal.scrollback) == (
        not is_allowed,
        False,
    )


@each(Claude, Gemini)
def test_a_permission_is_answered_from_the_page(agent, browser, tmp_path):  # noqa: F811
    store = f"sqlite:///{tmp_path}/runs.db"
    with started(agent, running(agent, MAKE), "--keep", f"{store}?run=job") as process:
        wait_until((tmp_path / "runs.db").exists)
        with serve_command(f"{store}?run=job", "--allow-control") as (_, url), browser.new_page() as page:
            page.goto(url)
            expect(page.get_by_text(MAKE).first).to_be_visible(timeout=120_000)
            page.get_by_role("button", name=agent.allow, exact=True).click()
            assert (view_from(process)["result"], made(agent)) == ("Mended.", True)
            expect(page.get_by_text("Mended.").first).to_be_visible(timeout=30_000)
            assert "hunter2" not in page.content()


@each(Claude, Gemini)
@pytest.mark.parametrize(("fate", "status"), [("stopped", "cancelled"), ("killed", "failed")])
def test_an_end_in_a_tool_call_leaves_no_process(agent, fate, status):
    with started(agent, running(agent, SLOW), "--permit", "execute") as process:
        wait_until(lambda: made(agent), 120)
        time.sleep(1.5)  # descendants are counted once a second
        descendants = psutil.Process(process.pid).children(recursive=True)
        if fate == "stopped":
            process.send_signal(signal.SIGINT)
        else:
            psutil.Process(process.pid).children()[0].kill()
        view = view_from(process)
    assert (view["status"], view["stages"][0]["status"]) == (status, "unfinished")
    assert not [each for each in descendants if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


@each(Claude, Gemini)
def test_an_agent_that_needs_a_login_says_so(agent):
    with started(agent, [Refuse(401)], without=agent.key) as process:
        view = view_from(process)
    assert (view["status"], view["text"]) == ("failed", "")
    assert "needs a login" in view["error"]["message"]


@each(Claude)
@pytest.mark.parametrize(
    ("event", "hook", "status"),
    [
        ("UserPromptSubmit", "exit 2", "failed"),
        ("PostToolUse", """echo '{"continue": false}'""", "incomplete"),
    ],
)
def test_a_hook_that_stops_the_work_is_no_success(agent, event, hook, status):
    (agent.home / ".claude").mkdir()
    hooks = {event: [{"hooks": [{"type": "command", "command": hook}]}]}
    (agent.home / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    with started(agent, [Call("Read", {"file_path": str(agent.greeting)}), Say("Mended.")]) as process:
        view = view_from(process)
    assert (view["status"], clis.PROMPT in json.dumps(view)) == (status, False)


@each(Claude, Copilot)
def test_a_models_error_is_no_answer(agent):
    with started(agent, [Refuse(400)]) as process:
        view = view_from(process)
    assert (view["status"], view["text"]) == ("failed", "")
    assert "The mock says 400" in view["error"]["message"]
