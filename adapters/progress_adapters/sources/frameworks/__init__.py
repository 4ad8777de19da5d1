"""What it takes to read a framework's own object, and to cancel its work.

No framework is imported: their objects are known by name.
"""

from collections.abc import AsyncIterable, Iterable

from progress_core.dialects.frameworks.langgraph import CALL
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


def afterword(stream: object) -> list[object]:
    """What a LangGraph stream's own parts leave out, to follow them. Ask before it is read."""
    match stream:
        case [*_, {"type": _, "ns": _, "data": _} | ("values" | "updates" | "tasks", _) | ((*_,), str(), _)]:
            return [(CALL, {"is_saved": True})]
    frame = getattr(stream, "gi_frame", None) or getattr(stream, "ag_frame", None)
    if not (frame and is_a(graph := frame.f_locals.get("self"), "Pregel")):
        return []
    given = frame.f_locals.get("input")
    keys = frame.f_locals.get("output_keys") or graph.output_channels  # a stream ignores `output_schema`
    is_resumed = given is None or (is_a(given, "Command") and given.resume is not None)
    return [(CALL, {"output_keys": None if isinstance(keys, str) else keys, "is_resumed": is_resumed})]


def readable(event: object) -> object:
    """An event in the form that its dialect reads."""
    if type(event).__module__ != "claude_agent_sdk.types":
        return event
    from progress_adapters.sources.frameworks import claude_agent_sdk

    return claude_agent_sdk.as_line(event)
