"""A known agent that is run without the options that make it print events."""

import shlex

import pytest

from progress_core.dialects.agents.flags import missing_flag
from tests.coding_agents.clis import PROMPT, Claude, Codex, Gemini
from tests.coding_agents.mock_model import Say


@pytest.mark.parametrize(
    ("line", "missing"),
    [
        ("claude -p secret", "--output-format stream-json --verbose"),
        ("claude --print secret --output-format=stream-json", "--verbose"),
        ("/usr/bin/codex exec secret", "--json"),
        ("env -i HOME=/home/pi npx @openai/codex@1.2 secret", "exec --json"),
        ("sh -c 'cd app && gemini -p secret'", "--output-format stream-json"),
        ("opencode run secret", "--format json"),
        ("copilot.exe -p secret", "--output-format json"),
        ("pi -p secret", "--mode json"),
        ("cursor-agent -p secret", "--output-format stream-json"),
    ],
)
def test_the_missing_options_are_named(line, missing):
    assert f" only with `{missing}`," in missing_flag(shlex.split(line))


@pytest.mark.parametrize("line", ["codex exec --json secret", "gemini -o json", "cat claude", "sh -c ls"])
def test_nothing_is_said_of_a_whole_or_unknown_command(line):
    assert missing_flag(shlex.split(line)) is None


@pytest.mark.slow
@pytest.mark.parametrize("cli", [Claude, Codex, Gemini])
def test_a_real_cli_that_prints_text_shows_none_of_it(tmp_path, cli):
    agent, store = cli(tmp_path), tmp_path / "runs.db"
    agent.arguments = [
        word for word in cli.arguments if word not in ("--json", "--output-format", "stream-json")
    ]
    view, exit_code = agent.run(Say(f"You said: {PROMPT}"), options=["--keep", f"sqlite:///{store}"])
    assert (exit_code, view.error.code) == (3, "no_events")
    assert "json`, which the command lacks." in view.error.message
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("runs.db*"))
    assert (b"which the command lacks" in kept, PROMPT.encode() in kept) == (True, False)
    assert PROMPT not in view.model_dump_json()
