"""What agent frameworks stream. A new one is a module here and a line below.

These modules import no framework. They read its objects by attribute, and know its exceptions by name.
"""

from progress_core.dialects.base import Dialect
from progress_core.dialects.frameworks.gemini import Gemini
from progress_core.dialects.frameworks.langgraph import LangGraph
from progress_core.dialects.frameworks.openai_agents import OpenAIAgents
from progress_core.dialects.frameworks.pydantic_ai import PydanticAI

FRAMEWORKS: tuple[type[Dialect], ...] = (Gemini, LangGraph, OpenAIAgents, PydanticAI)

# Their `needs_input` is an interrupt or an approval, which stays open until the framework is called again.
INTERRUPTIBLE = frozenset({LangGraph.name, OpenAIAgents.name, PydanticAI.name})
