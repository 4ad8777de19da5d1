"""The examples of the frameworks guide, run as a user would run them."""

import os
import subprocess
import sys

import pytest

from tests.frameworks import claude_cli
from tests.frameworks.test_gemini import ANSWER, as_sse
from tests.sources.servers import Server
from tests.support import ROOT, require_module

pytestmark = pytest.mark.slow


def output_of(name, **env):
    script = ROOT / "docs" / "examples" / f"with_{name}.py"
    done = subprocess.run([sys.executable, script], env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("name", "package"),
    [("langgraph", "langgraph"), ("openai_agents", "agents"), ("pydantic_ai", "pydantic_ai")],
)
def test_an_example_on_a_fake_model(name, package):
    require_module(package)
    output = output_of(name)
    assert "search" in output
    assert "The brass lamp costs $19." in output


def test_the_gemini_example():
    require_module("google.genai")
    server = Server(lambda call: call.reply(as_sse(ANSWER)))
    try:
        assert "One lamp." in output_of("gemini", GEMINI_API_KEY="unused", GOOGLE_GEMINI_BASE_URL=server.url)
    finally:
        server.stop()


def test_the_claude_example(tmp_path):
    require_module("claude_agent_sdk")
    cli, env = claude_cli.install(tmp_path, [{**claude_cli.RESULT, "result": "One lamp."}])
    assert "One lamp." in output_of("claude_agent_sdk", CLAUDE_CLI=str(cli), **env)
