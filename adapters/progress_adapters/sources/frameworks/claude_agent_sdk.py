"""The Claude Agent SDK parses Claude Code's JSON lines into dataclasses. This turns them back."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

_BLOCK_TYPES = {
    "TextBlock": "text",
    "ThinkingBlock": "thinking",
    "ToolUseBlock": "tool_use",
    "ToolResultBlock": "tool_result",
    "ServerToolUseBlock": "server_tool_use",
    "ServerToolResultBlock": "advisor_tool_result",
}
_IDLE = object()
_INTERRUPT_SECONDS = 5
_NEXT_TURN_SECONDS = 20
_POLL_SECONDS = 0.5


def as_line(message: Any) -> object:
    """The line that the CLI wrote for a message."""
    sent = {name: value for name, value in vars(message).items() if value is not None}
    if "subtype" in sent and "data" in sent:  # a `SystemMessage` of any class keeps its line
        return {"type": "system", "subtype": sent["subtype"], "session_id": None, **sent["data"]}
    line = {"session_id": None, **sent}
    match type(message).__name__:
        case "AssistantMessage":
            inner = {name: sent[name] for name in ("model", "usage", "stop_reason") if name in sent}
            inner |= {"id": sent.get("message_id"), "content": _content(line.pop("content"))}
            return line | {"type": "assistant", "message": inner}
        case "UserMessage":
            return line | {"type": "user", "message": {"content": _content(line.pop("content"))}}
        case "StreamEvent":
            return line | {"type": "stream_event"}
        case "RateLimitEvent":
            return line | {"type": "rate_limit_event", "rate_limit_info": message.rate_limit_info.raw}
        case "ResultMessage":
            if deferred := sent.get("deferred_tool_use"):
                line["deferred_tool_use"] = vars(deferred)
            return line | {"type": "result", "modelUsage": sent.get("model_usage")}
    return {"type": "system", "subtype": type(message).__name__, "session_id": line["session_id"]}


async def messages_of(query: Any) -> AsyncGenerator[object, None]:
    """What `query()` yields. Closing it would leave the CLI to the garbage collector, so it is cancelled."""
    try:
        async for message in query:
            yield message
    except GeneratorExit:
        reading = asyncio.create_task(_discard(query))
        await asyncio.sleep(0)
        reading.cancel()
        await asyncio.gather(reading, return_exceptions=True)
        raise


async def response_of(client: Any) -> AsyncGenerator[object, None]:
    """A `ClaudeSDKClient`'s answer to its last query. Leaving early interrupts it, and keeps the client."""
    is_answered, tasks = False, None
    try:
        async with aclosing(_own_turn(client)) as messages:
            async for message in messages:
                if getattr(message, "subtype", None) == "background_tasks_changed":
                    tasks = vars(message)["data"]
                if (is_answered := type(message).__name__ == "ResultMessage") and tasks:
                    # A command, such as a server, runs on beside the client. No answer waits for it.
                    awaited = [task for task in tasks["tasks"] if task.get("task_type") != "local_bash"]
                    yield tasks | {"uuid": None, "tasks": awaited}
                yield message
    except (GeneratorExit, asyncio.CancelledError):
        if not is_answered:
            with suppress(Exception):  # the CLI may have gone already
                await asyncio.wait_for(_interrupt(client), _INTERRUPT_SECONDS)
        raise


async def _own_turn(client: Any) -> AsyncGenerator[object, None]:
    """Pass over the turns that Claude ran by itself since the last read, as when a background task ended.

    Only a turn's result says whose it was, so one that a notification begins is held back until then.
    """
    other: list[object] = []
    while True:
        held: list[object] = []
        is_held = has_spoken = is_answered = False
        async with aclosing(client.receive_response()) as messages:
            message = await (_unless_idle(client, messages) if other else anext(messages, None))
            if message is _IDLE:  # so that turn took the query in
                for message in other:
                    yield message
                return
            while message is not None:
                kind = type(message).__name__
                is_notice = getattr(message, "subtype", None) == "task_notification" or _is_injected(message)
                is_held |= is_notice and not has_spoken
                has_spoken |= kind in ("AssistantMessage", "StreamEvent")
                held.append(message)
                if kind == "ResultMessage" and not is_answered and _is_injected(message):
                    break
                is_answered |= kind == "ResultMessage"
                while held and (is_answered or not is_held):
                    yield held.pop(0)
                message = await anext(messages, None)
            else:
                return
        other = held


async def _unless_idle(client: Any, messages: Any) -> object:
    """The next message, or `_IDLE` once Claude has read the query and has nothing left to do.

    None if nothing comes from a CLI that does not tell its state.
    """
    reading, began = asyncio.ensure_future(anext(messages, None)), time.monotonic()
    try:
        while not (await asyncio.wait([reading], timeout=_POLL_SECONDS))[0]:
            await client.get_mcp_status()  # any request will do: its reply shows that the query was read
            if (await asyncio.wait([reading], timeout=_POLL_SECONDS))[0]:
                break
            state = getattr(client._query, "_session_state", None)  # the SDK gives it in no message
            if state == "idle" or (state is None and time.monotonic() - began > _NEXT_TURN_SECONDS):
                return _IDLE if state else None
        return reading.result()
    finally:
        reading.cancel()
        await asyncio.wait([reading])


def _is_injected(message: Any) -> bool:
    origin = getattr(message, "origin", None) or {}
    return origin.get("kind", "human") != "human" and not getattr(message, "user_message_uuid", None)


async def _interrupt(client: Any) -> None:
    await client.interrupt()
    await _discard(_own_turn(client))  # or the next query would be given this one's end


async def _discard(messages: Any) -> None:
    async for _ in messages:
        pass


def _content(content: Any) -> object:
    if isinstance(content, str):
        return content
    return [{"type": _BLOCK_TYPES.get(type(block).__name__, ""), **vars(block)} for block in content]
