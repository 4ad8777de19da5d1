"""The Claude Agent SDK on the real CLI and a scripted model: the CLI's own table of endings, and more."""

import asyncio
import shlex
from contextlib import contextmanager

import pytest

from progress_adapters.testing import replay
from tests.coding_agents.clis import Claude
from tests.coding_agents.mock_model import Call, MockModel, Say
from tests.coding_agents.test_real_endings import CLAUDE, assert_ends_as, install_hook
from tests.frameworks.looking import last_view
from tests.support import require_module, wait_until

sdk = require_module("claude_agent_sdk")
pytestmark = pytest.mark.slow

# The SDK parses the CLI's lines, so one row stands for each field that it has to pass on.
ROWS = [
    "an answer that quotes errors",
    "a broken stream",
    "a refusal, then an answer",
    "a lost call, then an answer",
    "an answer in two pieces",
    "a denied call",
    "an API error",
    "refusals",
    "the output limit",
    "the limit on turns",
    "a hook stops the answer",
    "a command for the terminal",
]


@contextmanager
def answering(claude, replies, flags=(), **options):
    """The SDK's options. It starts the CLI through a script, which keeps this machine's environment out."""
    with MockModel(replies) as model:
        claude.arguments = ()
        line = claude.command_line(model, flags, {"CLAUDE_CODE_SDK_READS_SESSION_STATE": 1})
        script = claude.home / "claude"
        script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, line))} "$@"\n')
        script.chmod(0o700)
        yield sdk.ClaudeAgentOptions(
            cli_path=script, cwd=claude.project, permission_mode="default", **options
        )
    assert model.strays == []


@pytest.mark.parametrize("name", ROWS)
def test_how_it_ends(tmp_path, name):
    claude, row = Claude(tmp_path), CLAUDE[name]
    flags = [*row.flags, *(install_hook(claude, *row.hook) if row.hook else ())]
    with answering(claude, row.replies, flags) as options:
        assert_ends_as(replay(sdk.query(prompt=row.prompt, options=options)), row)


def after(name):
    return f"until test -e {name}; do sleep 0.05; done"


@pytest.mark.parametrize("takes_it_in", [False, True])
async def test_a_query_during_a_turn_that_claude_began_by_itself(tmp_path, takes_it_in):
    claude = Claude(tmp_path)
    server = Call("Bash", {"command": after("stop"), "run_in_background": True})
    busy = Call("Bash", {"command": f"touch busy; {after('asked')}"})
    own_turn = [busy] if takes_it_in else [Call("Bash", {"command": "true"}), Say("OTHER")]
    hook = install_hook(claude, "Stop", "test -e stop && touch busy; true")
    replies = [server, Say("Started."), *own_turn, Say("Two.")]
    with answering(claude, replies, hook, allowed_tools=["Bash"]) as options:
        async with sdk.ClaudeSDKClient(options) as client:
            await client.query("One")
            assert (await last_view(client)).result == "Started."  # though the command runs on
            (claude.project / "stop").touch()
            await asyncio.to_thread(wait_until, (claude.project / "busy").exists, 60)
            await client.query("Two")
            await client.get_mcp_status()
            (claude.project / "asked").touch()
            view = await asyncio.wait_for(last_view(client), 15)
    assert (view.result, view.text) == ("Two.", "Two.")
