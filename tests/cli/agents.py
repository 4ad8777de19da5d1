"""Small streams of the coding agents, and renderers run in this process."""

import io
import json

from progress_adapters.sources.iterables import Items
from progress_adapters.watching.feed import Settings
from progress_adapters.watching.session import Plan, Session


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def claude(*events, session="s1"):
    start = {"type": "system", "subtype": "init", "cwd": "/repo", "model": "opus"}
    return lines(*(event | {"session_id": session} for event in [start, *events]))


def says(text, **fields):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}, **fields}


def calls(call_id, name, **arguments):
    block = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
    return {"type": "assistant", "message": {"content": [block]}}


def call(call_id, name, *, fails=False, **arguments):
    reply = {"type": "tool_result", "tool_use_id": call_id, "content": "said", "is_error": fails}
    return calls(call_id, name, **arguments), {"type": "user", "message": {"content": [reply]}}


def plans(call_id, **steps):
    todos = [{"content": step, "status": status} for step, status in steps.items()]
    return call(call_id, "TodoWrite", todos=todos)


def result(text="All fixed.", **fields):
    usage = {"input_tokens": 1000, "output_tokens": 50}
    ending = {"type": "result", "subtype": "success", "result": text, "usage": usage, "total_cost_usd": 0.25}
    return ending | fields


def codex(answer="Linted."):
    return lines(
        {"type": "thread.started", "thread_id": "t1"},
        {"type": "item.completed", "item": {"id": "1", "type": "agent_message", "text": answer}},
        {"type": "turn.completed", "usage": {"input_tokens": 500, "output_tokens": 5}},
    )


WORK = [
    *plans("p1", Test="in_progress", Fix="pending"),
    *call("a", "Bash", command="pytest", description="Run the tests", fails=True),
    *plans("p2", Test="completed", Fix="in_progress"),
    *call("b", "Edit", file_path="/repo/calc.py"),
    *plans("p3", Test="completed", Fix="completed"),
    says("All fixed."),
]


def session_over(chunks, renderer, *, settings=None, **plan):
    source = Items(chunks)
    source.may_wait = False
    session = Session(Plan([source], settings or Settings(), **plan), renderer)
    session.run()
    return session


def rendered(kind, *chunks, **options):
    out = io.StringIO()
    session_over(chunks, kind(out), settings=Settings(options=options))
    return out.getvalue()
