"""A known agent that is run without the options that make it print events."""

import shlex

import pytest

from progress_core.dialects.agents.flags import missing_flag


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
