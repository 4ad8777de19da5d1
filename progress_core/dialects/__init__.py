"""The protocols that are read without being named. A new one is a module here and a line below."""

from progress_core.dialects.a2a import A2A
from progress_core.dialects.ag_ui import AgUi
from progress_core.dialects.agents import CODING_AGENTS
from progress_core.dialects.anthropic import Anthropic
from progress_core.dialects.base import Dialect
from progress_core.dialects.frameworks import FRAMEWORKS
from progress_core.dialects.mcp import Mcp
from progress_core.dialects.minagent import Minagent
from progress_core.dialects.openai_chat import OpenAIChat
from progress_core.dialects.openai_responses import OpenAIResponses
from progress_core.dialects.vercel import Vercel

# The native protocol is tried after these: its names (`result`, `error`) are the least telling.
DIALECTS: tuple[type[Dialect], ...] = (
    Minagent,
    AgUi,
    Vercel,
    OpenAIChat,
    OpenAIResponses,
    Anthropic,
    *CODING_AGENTS,
    *FRAMEWORKS,
    Mcp,  # before A2A, so it takes the bare JSON-RPC error that either may send
    A2A,
)

NAMES = ("native", *dict.fromkeys(dialect.name for dialect in DIALECTS))
