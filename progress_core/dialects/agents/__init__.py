"""What coding agents print when they run headless. A new one is a module here and a line below."""

from progress_core.dialects.agents.acp import Acp
from progress_core.dialects.agents.claude_code import ClaudeCode
from progress_core.dialects.agents.codex import Codex
from progress_core.dialects.agents.gemini_cli import GeminiCli
from progress_core.dialects.base import Dialect

CODING_AGENTS: tuple[type[Dialect], ...] = (Acp, ClaudeCode, Codex, GeminiCli)
