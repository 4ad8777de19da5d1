"""What it takes to read a framework's own object, and to cancel its work.

No framework is imported: their objects are known by name.
"""

from collections.abc import AsyncIterable, Iterable

from progress_core.dialects.frameworks.objects import is_a


def events_of(stream: object) -> AsyncIterable[object] | Iterable[object] | None:
    """The events of an object that takes more than iterating and closing. None for any other."""
    if is_a(stream, "RunResultStreaming"):
        from progress_adapters.sources.frameworks import openai_agents

        return openai_agents.events_of(stream)
    if is_a(stream, "GraphRunStream", "AsyncGraphRunStream"):
        from progress_adapters.sources.frameworks import langgraph

        return (
            langgraph.events_of(stream) if isinstance(stream, Iterable) else langgraph.async_events_of(stream)
        )
    if is_a(stream, "AgentRunEvents"):
        from progress_adapters.sources.frameworks import pydantic_ai

        return pydantic_ai.events_of(stream)
    frame = getattr(stream, "ag_frame", None)
    function = frame and f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"
    if frame and function == "claude_agent_sdk.client.receive_response":  # it may stop at another turn's end
        stream = frame.f_locals["self"]
    if (is_client := is_a(stream, "ClaudeSDKClient")) or function == "claude_agent_sdk.query.query":
        from progress_adapters.sources.frameworks import claude_agent_sdk

        return claude_agent_sdk.response_of(stream) if is_client else claude_agent_sdk.messages_of(stream)
    return None


def readable(event: object) -> object:
    """An event in the form that its dialect reads."""
    if type(event).__module__ != "claude_agent_sdk.types":
        return event
    from progress_adapters.sources.frameworks import claude_agent_sdk

    return claude_agent_sdk.as_line(event)
