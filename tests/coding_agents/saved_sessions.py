"""The lines that Claude Code and Codex save, cut down to what their dialects read."""

from datetime import UTC, datetime
from itertools import count

START = 1_790_000_000


def timed(lines):
    """One line a second, each with an id of its own."""
    return [
        {
            "uuid": f"line_{number}",
            "timestamp": datetime.fromtimestamp(START + number, UTC).isoformat(),
            **line,
        }
        for number, line in enumerate(lines)
    ]


def claude(kind, **fields):
    return {"type": kind, "sessionId": "session_1", "isSidechain": False, "cwd": "/project", **fields}


def prompt(content="secret", **fields):
    return claude("user", message={"role": "user", "content": content}, **fields)


def reply(block, reason="end_turn", _numbers=count(), **fields):  # noqa: B008
    content = [{"type": "text", "text": block} if isinstance(block, str) else block]
    usage = {"input_tokens": 10.0, "output_tokens": 2}
    message = {"id": f"msg_{next(_numbers)}", "model": "model", "content": content, "usage": usage}
    return claude("assistant", message=message | {"stop_reason": reason}, **fields)


def claude_call(call_id, tool, output="secret", **arguments):
    use = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
    return [
        reply(use, "tool_use"),
        prompt([{"type": "tool_result", "tool_use_id": call_id, "content": output}]),
    ]


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def counted(requests):
    totals = {"input_tokens": 10 * requests, "output_tokens": 2 * requests}
    last = {"input_tokens": 10, "output_tokens": 2}
    return event("token_count", info={"total_token_usage": totals, "last_token_usage": last})


def codex_call(call_id, tool, arguments, output):
    return [
        item("function_call", call_id=call_id, name=tool, arguments=arguments),
        item("function_call_output", call_id=call_id, output=output),
    ]


CODEX_META = {"type": "session_meta", "payload": {"id": "thread_1", "cwd": "/project"}}


def long_claude_session(turns, calls):
    lines = []
    for _ in range(turns):
        work = (claude_call(f"call_{number}", "Bash", command="make test") for number in range(calls))
        lines += [
            prompt(),
            *(line for call in work for line in (reply("Next.", None), *call)),
            reply("Done."),
        ]
    return timed(lines)


def long_codex_session(turns, calls):
    lines, requests = [CODEX_META], count(1)
    for _ in range(turns):
        lines.append(event("task_started"))
        for number in range(calls):
            call = codex_call(f"call_{number}", "exec_command", '{"cmd": "make test"}', "Exit code: 0")
            lines += [event("agent_message", message="Next."), *call, counted(next(requests))]
        lines += [event("agent_message", message="Done."), counted(next(requests)), event("task_complete")]
    return timed(lines)


LONG_SESSIONS = {"claude-code": long_claude_session, "codex": long_codex_session}
