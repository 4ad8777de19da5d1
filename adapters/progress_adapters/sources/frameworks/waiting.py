"""What each framework waits for, and how it is resumed. One is imported only once its object is at hand."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from progress_core.dialects.frameworks.langgraph.graph import actions_in, question_in
from progress_core.dialects.frameworks.objects import is_a
from progress_core.dialects.json_dialect import fields

Schema = dict[str, Any]
_YES_OR_NO: Schema = {"type": "boolean"}


@dataclass(frozen=True)
class Request:
    id: str
    message: str  # it stays in the run's history, so it holds no arguments
    schema: Schema
    preview: str = ""


@dataclass(frozen=True)
class Waiting:
    requests: list[Request]
    resume: Callable[[list[Any]], Any]  # takes an answer for each request
    save: Callable[[], Any] = lambda: None


def waiting_in(source: Any, schema: Schema) -> Waiting:
    """`schema` is for an interrupt that names none."""
    if is_a(source, "StateSnapshot"):
        return _of_langgraph(source, schema)
    if is_a(source, "RunResultBase", "RunState"):
        return _of_openai_agents(source)
    if is_a(source, "AgentRunEvents") and source.result:
        source = source.result
    if is_a(source, "AgentRunResult"):
        return _of_pydantic_ai(source.output, source.all_messages())
    if fields(source).keys() == {"requests", "messages"}:  # as `_of_pydantic_ai` saved them
        package = import_module("pydantic_ai")
        requests = TypeAdapter(package.DeferredToolRequests).validate_python(source["requests"])
        return _of_pydantic_ai(requests, package.ModelMessagesTypeAdapter.validate_json(source["messages"]))
    raise TypeError(
        f"Cannot read approvals from a {type(source).__name__}. Give LangGraph's graph.get_state(config), "
        "the OpenAI Agents SDK's result or RunState, or Pydantic AI's result."
    )


def _of_langgraph(snapshot: Any, schema: Schema) -> Waiting:
    if snapshot.next and not snapshot.interrupts:  # a static breakpoint, which takes no answer
        checkpoint = snapshot.config["configurable"]["checkpoint_id"]
        go_on = Request(checkpoint, f"Go on with {', '.join(snapshot.next)}?", {"enum": ["Go on"]})
        return Waiting([go_on], lambda answers: None)
    interrupts = list({each.id: each for each in snapshot.interrupts}.values())

    def resume(answers: list[Any]) -> Any:
        left, values = iter(answers), {}
        for each in interrupts:
            decisions = [_decision(next(left), action, allowed) for action, allowed in _reviews_in(each)]
            is_batch = "action_requests" in fields(each.value)
            values[each.id] = (
                next(left) if not decisions else {"decisions": decisions} if is_batch else decisions[0]
            )
        return import_module("langgraph.types").Command(resume=values)

    return Waiting([request for each in interrupts for request in _requests_of(each, schema)], resume)


def _requests_of(interrupt: Any, schema: Schema) -> list[Request]:
    if not (reviews := _reviews_in(interrupt)):
        value, message = interrupt.value, question_in(interrupt.value)
        rest = (
            {key: it for key, it in value.items() if it is not message} if isinstance(value, dict) else value
        )
        preview = "" if rest in (message, None, {}) else _shown(rest)
        own_schema = getattr(interrupt, "response_schema", None)
        return [Request(interrupt.id, message or "The agent needs an answer.", own_schema or schema, preview)]
    requests = []
    for action, allowed in reviews:
        request = _for_tool(interrupt.id, action["name"], action["args"])
        message, answer = request.message, request.schema
        if "approve" not in allowed and "respond" in allowed:
            message, answer = f"Answer in place of {action['name']}.", {"type": "string"}
        elif "approve" not in allowed and "edit" in allowed:
            message, answer = f"Give the arguments for {action['name']}.", {"type": "object"}
        elif "approve" not in allowed or allowed.isdisjoint({"reject", "respond"}):
            answer = {"enum": ["approve" in allowed], "enumNames": ["Yes" if "approve" in allowed else "No"]}
        description = action.get("description") or ""
        is_default = description.endswith(f"Args: {action['args']}")  # it only repeats the call
        preview = request.preview if is_default else f"{description}\n{request.preview}".lstrip()
        requests.append(Request(interrupt.id, message, answer, preview))
    return requests


def _reviews_in(interrupt: Any) -> list[tuple[Schema, set[str]]]:
    """Each tool call in an interrupt of `HumanInTheLoopMiddleware`, with the decisions that it allows."""
    if not (actions := actions_in(interrupt.value)):
        return []
    if configs := interrupt.value.get("review_configs"):
        return [
            (action, set(config["allowed_decisions"]))
            for action, config in zip(actions, configs, strict=True)
        ]
    schema = interrupt.response_schema or {}
    kinds = [fields(it.get("properties")).get("type") for it in [schema, *schema.get("$defs", {}).values()]]
    return [(actions[0], {str(fields(kind).get("const")) for kind in kinds})]


def _decision(answer: Any, action: Schema, allowed: set[str]) -> Schema:
    match answer:
        case True:
            return {"type": "approve"}
        case False if "reject" in allowed:
            return {"type": "reject"}
        case dict():
            return {"type": "edit", "edited_action": {"name": action["name"], "args": answer}}
    return {"type": "respond", "message": "The user declined this call." if answer is False else answer}


def _of_openai_agents(source: Any) -> Waiting:
    if is_a(source, "RunResultBase") and not source.interruptions:
        return Waiting([], lambda answers: None)
    state = source if is_a(source, "RunState") else source.to_state()
    items = state.get_interruptions()

    def resume(answers: list[Any]) -> Any:
        for item, is_approved in zip(items, answers, strict=True):
            (state.approve if is_approved else state.reject)(item)
        return state

    return Waiting(
        [_for_tool(it.call_id, it.name or "a tool", it.arguments) for it in items], resume, state.to_json
    )


def _of_pydantic_ai(output: Any, messages: list[Any]) -> Waiting:
    calls = output.approvals if is_a(output, "DeferredToolRequests") else []

    def resume(answers: list[Any]) -> Any:
        approvals = {call.tool_call_id: answer for call, answer in zip(calls, answers, strict=True)}
        return {
            "message_history": messages,
            "deferred_tool_results": output.build_results(approvals=approvals),
        }

    def save() -> Any:
        history = import_module("pydantic_ai").ModelMessagesTypeAdapter.dump_json(messages).decode()
        return {"requests": TypeAdapter(type(output)).dump_python(output, mode="json"), "messages": history}

    return Waiting([_for_tool(call.tool_call_id, call.tool_name, call.args) for call in calls], resume, save)


def _for_tool(call_id: str, name: str, arguments: Any) -> Request:
    return Request(call_id, f"Allow {name}?", _YES_OR_NO, f"{name} {_shown(arguments or {})}")


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return value
    plain = to_jsonable_python(value, bytes_mode="base64", serialize_unknown=True)
    return json.dumps(plain, ensure_ascii=False, indent=2)
