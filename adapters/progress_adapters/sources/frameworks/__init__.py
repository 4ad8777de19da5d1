"""What it takes to read a framework's own object, and to cancel its work.

No framework is imported: their objects are known by name.
"""

from collections.abc import AsyncIterable

from progress_core.dialects.frameworks.objects import is_a


def events_of(stream: object) -> AsyncIterable[object] | None:
    """The events of an object that takes more than iterating and closing. None for any other."""
    if is_a(stream, "RunResultStreaming"):
        from progress_adapters.sources.frameworks import openai_agents

        return openai_agents.events_of(stream)
    if is_a(stream, "AgentRunEvents"):
        from progress_adapters.sources.frameworks import pydantic_ai

        return pydantic_ai.events_of(stream)
    if (is_client := is_a(stream, "ClaudeSDKClient")) or _module_of(stream) == "claude_agent_sdk.query":
        from progress_adapters.sources.frameworks import claude_agent_sdk

        return claude_agent_sdk.response_of(stream) if is_client else claude_agent_sdk.messages_of(stream)
    return None


def readable(event: object) -> object:
    """An event in the form that its dialect reads."""
    if type(event).__module__ != "claude_agent_sdk.types":
        return event
    from progress_adapters.sources.frameworks import claude_agent_sdk

    return claude_agent_sdk.as_line(event)


def _module_of(generator: object) -> str | None:
    frame = getattr(generator, "ag_frame", None)
    return frame.f_globals.get("__name__") if frame else None
