"""What coding agents print when they run headless. A new one is a module here and a line below."""

from progress_core.dialects.agents.acp import Acp
from progress_core.dialects.agents.claude_code import ClaudeCode
from progress_core.dialects.agents.claude_session import ClaudeSession
from progress_core.dialects.agents.codex import Codex
from progress_core.dialects.agents.codex_rollout import CodexRollout
from progress_core.dialects.agents.copilot import Copilot
from progress_core.dialects.agents.cursor import Cursor
from progress_core.dialects.agents.gemini_cli import GeminiCli
from progress_core.dialects.agents.opencode import Opencode
from progress_core.dialects.agents.pi import Pi
from progress_core.dialects.base import Dialect

# Cursor comes before Claude Code, whose lines its own resemble.
CODING_AGENTS: tuple[type[Dialect], ...] = (
    Acp,
    Cursor,
    ClaudeSession,
    ClaudeCode,
    Codex,
    CodexRollout,
    GeminiCli,
    Opencode,
    Copilot,
    Pi,
)
