"""The guide shows what the command prints."""

import re

from tests.support import ROOT, command


def test_the_recorded_session_prints_the_lines_shown():
    guide = (ROOT / "docs/coding-agents.md").read_text("utf-8")
    arguments = re.search("^agent-progress (watch .*)", guide, re.MULTILINE)[1].split()
    shown = re.search("```text\n(.+?)```", guide, re.DOTALL)[1].splitlines()
    assert set(shown) <= set(command(*arguments, cwd=ROOT).stdout.decode().splitlines())
