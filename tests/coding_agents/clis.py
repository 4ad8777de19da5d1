"""The real CLIs, each with a home of its own, a dummy key and none of this machine's environment."""

import json
import os
from pathlib import Path
from typing import ClassVar

from progress_core import RunView
from tests.coding_agents.mock_model import MockModel
from tests.support import command, lacking, require

PINS = json.loads(Path(__file__).with_name("package.json").read_bytes())["dependencies"]
KEY = "not-a-key"
PROMPT = "Mend the greeting"


def pinned(program, package):
    """The program's path, if it is the pinned release. Any other is not even asked for its version."""
    path = Path(require(program))
    folder = next((above for above in path.resolve().parents if above.match(f"node_modules/{package}")), None)
    if not folder or json.loads((folder / "package.json").read_bytes()).get("version") != PINS[package]:
        lacking(f"the {program} on PATH is not {package}@{PINS[package]} from npm")
    return path


class Agent:
    """A CLI in a throwaway project, which holds `greeting.txt`."""

    def __init__(self, folder):
        self.path = pinned(self.program, self.package)
        self.home, self.project = folder / "home", folder / "project"
        self.home.mkdir()
        self.project.mkdir()
        self.greeting = self.project / "greeting.txt"
        self.greeting.write_text("helo\n")

    def run(self, *replies, flags=(), options=(), **variables):
        """The view and exit code of `agent-progress run`, given `options`. `flags` go to the CLI."""
        with MockModel(replies) as model:
            line = self.command_line(model, flags, variables)
            done = command("run", "--format", "json", *options, "--", *line, cwd=self.project)
        assert model.strays == []
        assert done.stdout, done.stderr.decode()
        return RunView.model_validate_json(done.stdout.splitlines()[-1]), done.returncode

    def command_line(self, model, flags, variables):
        environment = {
            "PATH": f"{Path(require('node')).parent}:{os.defpath}",
            "HOME": self.home,
            "TMPDIR": self.home,
            "HTTPS_PROXY": model.url,  # so that no request can leave this machine
            "NO_PROXY": "127.0.0.1",
            **self.configure(model.url),
            **variables,
        }
        settings = (f"{name}={value}" for name, value in environment.items())
        return ["env", "-i", *settings, self.path, *self.arguments, *flags]


class Claude(Agent):
    program, package = "claude", "@anthropic-ai/claude-code"
    arguments = "-p", PROMPT, "--output-format", "stream-json", "--verbose", "--permission-mode", "default"

    def configure(self, url):
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
            "DISABLE_AUTOUPDATER": 1,
            "DISABLE_TELEMETRY": 1,
            "CLAUDE_CODE_MAX_RETRIES": 2,
        }


class Codex(Agent):
    program, package = "codex", "@openai/codex"
    arguments = "exec", PROMPT, "--json", "--skip-git-repo-check"

    def configure(self, url):
        (self.home / ".codex").mkdir(exist_ok=True)
        (self.home / ".codex/config.toml").write_text(f"""
            model = "gpt-5.5"
            model_provider = "mock"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features = {{ plugins = false, apps = false }}
            tools.update_plan.enabled = true

            [model_providers.mock]
            name = "mock"
            base_url = "{url}/v1"
            env_key = "MOCK_KEY"
            wire_api = "responses"
            request_max_retries = 0
            stream_max_retries = 2
        """)
        return {"MOCK_KEY": KEY}


class Gemini(Agent):
    program, package = "gemini", "@google/gemini-cli"
    arguments = "-p", PROMPT, "--output-format", "stream-json", "--model", "gemini-2.5-pro"
    max_turns = -1

    def configure(self, url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "model": {"maxSessionTurns": self.max_turns},
        }
        (self.home / ".gemini").mkdir(exist_ok=True)
        (self.home / ".gemini/settings.json").write_text(json.dumps(settings))
        return {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",  # it would start Node twice
            "METADATA_SERVER_DETECTION": "none",
        }


class Opencode(Agent):
    program, package = "opencode", "opencode-ai"
    arguments = "run", "--format", "json", PROMPT
    settings: ClassVar = {}

    def configure(self, url):
        settings = {
            "model": "anthropic/claude-sonnet-4-5",
            "autoupdate": False,
            "share": "disabled",
            "enabled_providers": ["anthropic"],
            "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}},
        }
        (self.home / ".config/opencode").mkdir(parents=True, exist_ok=True)
        (self.home / ".config/opencode/opencode.json").write_text(json.dumps(settings | self.settings))
        downloads = "AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"
        offline = {f"OPENCODE_DISABLE_{download}": 1 for download in downloads}
        return {"ANTHROPIC_API_KEY": KEY, "npm_config_offline": "true", **offline}


class Copilot(Agent):
    program, package = "copilot", "@github/copilot"
    arguments = "-p", PROMPT, "--output-format", "json"

    def configure(self, url):
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": url,
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "claude-sonnet-4-5",
        }


class Pi(Agent):
    program, package = "pi", "@earendil-works/pi-coding-agent"
    arguments = "--provider", "mock", "--model", "m", "--mode", "json", PROMPT

    def configure(self, url):
        model = {"id": "m", "cost": {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0}}
        provider = {"baseUrl": url, "api": "anthropic-messages", "apiKey": KEY, "models": [model]}
        folder = self.home / ".pi/agent"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "models.json").write_text(json.dumps({"providers": {"mock": provider}}))
        (folder / "settings.json").write_text(json.dumps({"retry": {"maxRetries": 2, "baseDelayMs": 10}}))
        return {"PI_OFFLINE": 1, "PI_TELEMETRY": 0, "PI_SKIP_VERSION_CHECK": 1}
