"""Read LangChain's messages: in a state, in a node's update, or one at a time."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from progress_core.dialects.frameworks.objects import fields_of, is_a, without_thinking
from progress_core.dialects.json_dialect import Json, fields
from progress_core.dialects.reasons import outcome_of, overruled

_SPELLINGS = {
    "ai": "ai assistant model AIMessageChunk",
    "human": "human user HumanMessageChunk",
    "system": "system developer SystemMessageChunk",
    "tool": "tool function ToolMessageChunk FunctionMessageChunk",
    "remove": "remove",
}
_ROLES = {word: role for role, words in _SPELLINGS.items() for word in words.split()}
_REASON_FIELDS = "finish_reason", "stop_reason", "stopReason", "done_reason", "status"
REMOVE_ALL = "__remove_all__"


def role_of(message: Json) -> str | None:
    """None for what is not a message."""
    if message.get("type") == "chat":  # a `ChatMessage` may have any role
        return _ROLES.get(str(message.get("role")), "other") if "content" in message else None
    role = message.get("role") or message.get("type")
    has_body = "content" in message or "tool_calls" in message or "parts" in message
    return _ROLES.get(role) if isinstance(role, str) and has_body else None


def writes_in(update: Any) -> Iterator[tuple[str, Any]]:
    """Each key and value that a node wrote. It may return a `Command`, or several writes."""
    if is_a(update, "Command"):
        yield from writes_in(update.update)
    elif fields(update).keys() >= {"update", "goto"}:  # the same, from a server
        yield from writes_in(update["update"])
    elif any(role_of(fields_of(each)) for each in _listed(update)):  # a state that is nothing but messages
        yield "messages", update
    elif isinstance(update, list):
        for each in update:
            yield from writes_in(each)
    else:
        for key, value in fields_of(update).items():
            if is_a(value, "Overwrite"):
                value = [{"type": "remove", "id": REMOVE_ALL, "content": ""}, *_listed(value.value)]
            yield key, value


def messages_in(state: Any) -> list[Json]:
    """The messages in a state or an update. An AI's that stand before the user's last are earlier turns."""
    found = []
    for key, value in writes_in(state):
        latest: list[Json] = []
        for message in map(_message_in if key == "messages" else fields_of, _listed(value)):
            if role_of(message) == "human":
                latest = [each for each in latest if role_of(each) == "remove"]
            if role_of(message):
                latest.append(message)
        found += latest
    return found


def strings_in(value: Any, depth: int = 6) -> Iterator[str]:
    """The strings in which a node may have kept its model's text. A tool's output is no such place."""
    if isinstance(value, str):
        yield value
    elif is_a(value, "Command"):
        yield from strings_in(value.update, depth)
    elif depth and role_of(inner := fields_of(value)) != "tool":
        for each in value if isinstance(value, list | tuple) else inner.values():
            yield from strings_in(each, depth - 1)


def without_conversation(value: Any, is_reply: Callable[[Json], bool], key: str = "") -> Any:
    """Cut each list of messages in this JSON to its last reply of this run, with the text alone."""
    if isinstance(value, dict) and not role_of(value):
        return {key: without_conversation(each, is_reply, key) for key, each in value.items()}
    if not isinstance(value, list | dict):
        return without_thinking(value) if isinstance(value, str) else value
    items = _listed(value)
    has_pairs = key == "messages" or all(role_of(_message_in(each)) for each in items)
    messages = list(filter(role_of, map(_message_in if has_pairs else fields, items)))
    if not messages:
        return [without_conversation(each, is_reply) for each in items]
    last = next((each for each in reversed(messages) if role_of(each) == "ai" and is_reply(each)), None)
    kept = None if last is None else {"type": "ai", "content": without_thinking(text_of(last))}
    return kept if isinstance(value, dict) else [kept] if kept else []


def text_of(message: Json) -> str:
    """Content is a string, or a list of strings and blocks. Reasoning is a block of another type."""
    blocks = _listed(message.get("content"))
    texts = [fields(block).get("text") if fields(block).get("type") == "text" else block for block in blocks]
    return "".join(text for text in texts if isinstance(text, str))


def usage_of(message: Json) -> Counter[str]:
    usage = fields(message.get("usage_metadata"))
    return +Counter(input=usage.get("input_tokens") or 0, output=usage.get("output_tokens") or 0)


def reason_of(message: Json) -> str | None:
    """Why the provider stopped, wherever LangChain's package for it keeps that."""
    metadata, blocks = fields(message.get("response_metadata")), _listed(message.get("content"))
    is_refusal = fields(message.get("additional_kwargs")).get("refusal") or any(
        "refusal" in (block.get("type"), fields(block.get("value")).get("type"))
        for block in map(fields, blocks)
    )
    if is_refusal:
        return "refusal"
    if fields(metadata.get("prompt_feedback")).get("block_reason") not in (
        None,
        0,
        "BLOCK_REASON_UNSPECIFIED",
    ):
        return "content_filter"
    incomplete = fields(metadata.get("incomplete_details")).get("reason")
    reason = incomplete or next(filter(None, map(metadata.get, _REASON_FIELDS)), None)
    # Adding up chunks joins their strings, so a reason that was sent twice reads "stopstop".
    own, normal = (
        re.sub(r"^(.{3,40}?)\1+$", r"\1", each) if isinstance(each, str) else None
        for each in (reason, metadata.get("normalized_finish_reason"))
    )
    return (
        normal
        if normal and own and outcome_of(own) == "unknown" != outcome_of(normal)
        else overruled(own, normal)
    )


def _message_in(item: Any) -> Json:
    match item:
        case [str() as role, content]:  # LangChain's shorthand
            return {"role": role, "content": content}
    return fields_of(item)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
