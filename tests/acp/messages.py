"""The messages of an ACP conversation, as dicts."""

OPTIONS = [
    {"optionId": "always", "name": "Always allow SECRET", "kind": "allow_always"},
    {"optionId": "once", "name": "Allow", "kind": "allow_once"},
    {"optionId": "no", "name": "Reject", "kind": "reject_once"},
]


def request(method, request_id=None, **params):
    numbered = {} if request_id is None else {"id": request_id}
    return {"jsonrpc": "2.0", **numbered, "method": method, "params": params}


def reply(request_id, **result):
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def error(request_id, code, message, **data):
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message, "data": data}}


def opening(agent="an-agent"):
    """All up to the prompt, whose id is 2."""
    logins = [{"id": "key", "name": "Key", "description": "Run `agent login`"}]
    return [
        request("initialize", 0, protocolVersion=1),
        reply(0, protocolVersion=1, agentInfo={"name": agent, "version": "1"}, authMethods=logins),
        request("session/new", 1, cwd="/repo", mcpServers=[]),
        reply(1, sessionId="s", models={"currentModelId": "model-1", "availableModels": []}),
        prompt(2),
    ]


def prompt(request_id, session="s"):
    return request(
        "session/prompt", request_id, sessionId=session, prompt=[{"type": "text", "text": "SECRET"}]
    )


def update(name, /, session="s", **fields):
    return request("session/update", sessionId=session, update={"sessionUpdate": name, **fields})


def say(text, **fields):
    return update("agent_message_chunk", content={"type": "text", "text": text}, **fields)


def call(call_id="c", kind="execute", title="touch SECRET", **fields):
    return update("tool_call", toolCallId=call_id, kind=kind, title=title, **fields)


def ended(call_id="c", status="completed", **fields):
    return update("tool_call_update", toolCallId=call_id, status=status, **fields)


def ask(request_id=0, call_id="c", **fields):
    asked = {"toolCallId": call_id, **fields}
    return request("session/request_permission", request_id, sessionId="s", toolCall=asked, options=OPTIONS)


def choose(option, request_id=0):
    return reply(request_id, outcome={"outcome": "selected", "optionId": option})


def diff(path, old, new):
    return {"type": "diff", "path": path, "oldText": old, "newText": new}


def stop(reason="end_turn", request_id=2, **fields):
    return reply(request_id, stopReason=reason, **fields)


def answer(deltas):
    return [prompt(1), *map(say, deltas), stop(request_id=1)]


def long_turn(count):
    """A turn of so many steps, each with text, a plan, and an edit that is asked about."""
    messages = opening()
    for step in range(count):
        change = [diff(f"/repo/{step}.py", "old\n", "new\n")]
        messages += [
            say(f"Step {step}."),
            update("plan", entries=[{"content": "Edit", "status": ("pending", "completed")[step % 2]}]),
            call(str(step), "edit", content=change),
            ask(step, str(step)),
            choose("once" if step % 10 else "no", step),
            ended(str(step)),
        ]
    return [*messages, say("Done."), stop()]
