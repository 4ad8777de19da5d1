"""The lines that opencode, Copilot CLI, pi and Cursor print, cut down to what their dialects read."""

NOW = 1_790_000_000_000


def oc(kind, session="ses_1", at=0, **part):
    return {"type": kind, "timestamp": NOW + at, "sessionID": session, "part": part}


def oc_step(*lines, reason="stop", session="ses_1"):
    tokens = {"input": 10, "output": 2, "reasoning": 1, "cache": {"read": 2, "write": 0}}
    return [
        oc("step_start", session),
        *lines,
        oc("step_finish", session, reason=reason, tokens=tokens, cost=0.25),
    ]


def oc_call(tool, arguments, call="call_1", **state):
    state = {"status": "error" if "error" in state else "completed", "input": arguments, **state}
    return oc("tool_use", callID=call, tool=tool, state=state)


def oc_error(error, kind="error", **more):
    return {"type": kind, "timestamp": NOW, "sessionID": "ses_1", "error": error, **more}


def opencode(deltas):
    return oc_step(*(oc("text", text=delta) for delta in deltas))


def cp(kind, **data):
    return {"type": kind, "data": data, "parentId": None}


def cp_request(*lines):
    return [cp("assistant.turn_start"), *lines, cp("assistant.turn_end")]


def cp_say(*deltas, cut=False):
    streamed = (cp("assistant.message_delta", deltaContent=delta) for delta in deltas)
    message = [] if cut else [cp("assistant.message", content="".join(deltas), outputTokens=3)]
    return cp_request(*streamed, cp("model.call_finished", outcome="success"), *message)


def cp_call(tool, arguments, call="call_1", **outcome):
    return cp_request(
        cp("assistant.message", content="", toolRequests=[{"toolCallId": call}]),
        cp("tool.execution_start", toolCallId=call, toolName=tool, arguments=arguments),
        cp("tool.execution_complete", toolCallId=call, success="error" not in outcome, **outcome),
    )


def cp_result(exit_code=0):
    return {"type": "result", "sessionId": "session_1", "exitCode": exit_code}


def copilot(deltas):
    return [*cp_say(*deltas), cp_result()]


PI_HEADER = {"type": "session", "id": "session_1", "timestamp": "2026-09-21T14:13:20Z", "cwd": "/project"}
PI_SETTLED = {"type": "agent_settled"}


def pi_reply(*deltas, reason="stop", **more):
    content = [{"type": "text", "text": "".join(deltas)}]
    usage = {"input": 10, "output": 3, "cacheRead": 2, "cost": {"total": 0}}
    message = {"role": "assistant", "content": content, "usage": usage, "stopReason": reason, **more}
    updates = ({"type": "text_delta", "delta": delta} for delta in deltas)
    return [
        {"type": "message_start", "message": {"role": "assistant", "content": [], "stopReason": "stop"}},
        *({"type": "message_update", "assistantMessageEvent": update} for update in updates),
        {"type": "message_end", "message": message},
    ]


def pi_call(tool, arguments, call="call_1"):
    return [
        *pi_reply(reason="toolUse"),
        {"type": "tool_execution_start", "toolCallId": call, "toolName": tool, "args": arguments},
        {"type": "tool_execution_end", "toolCallId": call, "toolName": tool, "isError": False},
    ]


def pi_try(*lines):
    return [{"type": "agent_start"}, *lines, {"type": "agent_end"}]


def pi(deltas):
    return [PI_HEADER, *pi_try(*pi_reply(*deltas))]


def cu(kind, subtype=None, **more):
    return {"type": kind, **({"subtype": subtype} if subtype else {}), "session_id": "session_1", **more}


CU_INIT = cu("system", "init", apiKeySource="login", cwd="/project", model="Auto")


def cu_say(text, **more):
    return cu("assistant", message={"role": "assistant", "content": [{"type": "text", "text": text}]}, **more)


def cu_call(tool, arguments, call="call_1", **result):
    key, result = f"{tool}ToolCall", result or {"success": {}}
    return [
        cu("tool_call", "started", call_id=call, tool_call={key: {"args": arguments}}),
        cu("tool_call", "completed", call_id=call, tool_call={key: {"args": arguments, "result": result}}),
    ]


def cu_result(text, subtype="success", **more):
    return cu("result", subtype, result=text, usage={"inputTokens": 10, "cacheReadTokens": 2}, **more)


def cursor(deltas):
    whole = "".join(deltas)
    return [CU_INIT, *(cu_say(delta, timestamp_ms=NOW) for delta in deltas), cu_say(whole), cu_result(whole)]


def long_run(dialect, calls):
    """A run that says a few words and reads a file so many times, and then answers."""
    words, read = "Let me look. ", {"path": "notes.md"}
    rounds = {
        "opencode": lambda call: oc_step(
            oc("text", text=words), oc_call("read", read, call), reason="tool-calls"
        ),
        "copilot": lambda call: cp_say(words) + cp_call("view", read, call),
        "pi": lambda call: pi_reply(words) + pi_call("read", read, call),
        "cursor": lambda call: [cu_say(words), *cu_call("read", read, call)],
    }
    answer, header = ANSWERS[dialect](["Done."]), int(dialect in ("pi", "cursor"))
    work = (line for number in range(calls) for line in rounds[dialect](f"call_{number}"))
    return [*answer[:header], *work, *answer[header:]]


ANSWERS = {"opencode": opencode, "copilot": copilot, "pi": pi, "cursor": cursor}
