"""Frameworks' event objects written as JSON, so that they can be mutated.

The key `class` names a class, and an object with the key `returns` is a method.
"""

from functools import cache
from types import SimpleNamespace


def revived(value):
    """The objects that this JSON stands for."""
    if isinstance(value, list):
        return [revived(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: revived(item) for key, item in value.items()}
    if "returns" in fields:
        return lambda: fields["returns"]
    name = fields.pop("class", None)
    return _class_named(name)(**fields) if isinstance(name, str) and name.isidentifier() else fields


@cache
def _class_named(name):
    return type(name, (SimpleNamespace,), {})


def an(name="Object", /, **fields):
    return {"class": name, **fields}


USAGE = an("RunUsage", requests=1, input_tokens=12, output_tokens=3)


def pydantic_ai(deltas):
    def starts(content):
        part = an(part_kind="text", content=content)
        return an(event_kind="part_start", origin=None, index=0, previous_part_kind=None, part=part)

    call = an(tool_call_id="c", tool_name="search", args={"query": "lamp"}, outcome="success", content="lamp")
    provider = {"provider_name": None, "provider_details": None, "model_name": "model"}
    response = an(kind="response", state="complete", finish_reason="stop", tool_calls=[], **provider)
    messages = {"returns": [response]}
    result = an(output="".join(deltas), usage=USAGE, new_messages=messages, conversation_id="session_1")
    return [
        an(event_kind="function_tool_call", part=call),
        an(event_kind="function_tool_result", part=call),
        starts("Wrong"),
        an(event_kind="model_response_rejected"),
        starts(""),
        *(
            an(event_kind="part_delta", index=0, delta=an(part_delta_kind="text", content_delta=delta))
            for delta in deltas
        ),
        USAGE,
        an(event_kind="agent_run_result", result=result),
    ]


def openai_agents(deltas):
    def raw(kind, **fields):
        return an("RawResponsesStreamEvent", type="raw_response_event", data=an(type=kind, **fields))

    def item(name, /, **fields):
        return an("RunItemStreamEvent", type="run_item_stream_event", name=name, item=an(raw_item=fields))

    agent = an(name="Shop", output_type=None, model_settings=an(max_tokens=None))
    ending = {"final_output": "".join(deltas), "interruptions": [], "last_agent": agent}
    ending |= {"_max_turns_handled": False, "_current_agent_output_schema": None}
    response = an(usage=USAGE, model="model", status="completed", output=[], incomplete_details=None)
    return [
        an("RunResultStreaming", context_wrapper=an(usage=USAGE), new_items=[], **ending),
        an("AgentUpdatedStreamEvent", type="agent_updated_stream_event", new_agent=agent),
        item("tool_called", call_id="c", name="search", arguments="{}"),
        item("tool_output", call_id="c", output="lamp"),
        raw("response.created"),
        *(raw("response.output_text.delta", item_id="msg_1", delta=delta) for delta in deltas),
        raw("response.completed", response=response),
    ]


def langgraph(deltas):
    def part(mode, data):
        return {"type": mode, "ns": [], "data": data}

    state = {"messages": [an(type="ai", id="msg_1", content="".join(deltas))]}
    chunks = (an(type="AIMessageChunk", id="msg_1", content=delta) for delta in deltas)
    return [
        part("tasks", {"id": "t", "name": "write", "input": {}, "triggers": []}),
        *(part("messages", [chunk, {"langgraph_node": "write"}]) for chunk in chunks),
        part("updates", {"write": state}),
        part("tasks", {"id": "t", "name": "write", "error": None, "result": state, "interrupts": []}),
        part("values", state),
    ]


STAND_INS = {"langgraph": langgraph, "openai-agents": openai_agents, "pydantic-ai": pydantic_ai}
