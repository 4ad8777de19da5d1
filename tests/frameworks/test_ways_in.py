"""Every call that takes a source takes a framework's object, and what has to be opened to get a stream."""

import asyncio
import io
import subprocess
import sys
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module

import pytest
from starlette.applications import Starlette
from starlette.routing import Route
from starlette.testclient import TestClient
from textual.app import App

from progress_adapters import Emitter, ProgressResponse, ashow, watch
from progress_adapters.testing import replay
from progress_adapters.tui import RunPanel
from tests.frameworks.looking import ending, last_view, rows
from tests.support import require_module, sse

STREAM = sse(("text", {"delta": "Hi"}), ("result", "Hi"))


def langgraph(graphs):
    return graphs.shop().astream(graphs.CHAT, stream_mode=graphs.ALL_MODES, subgraphs=True, version="v2")


# By package: the module with its agent, and how to start that.
SHOPS = {
    "langgraph": ("graphs", langgraph),
    "agents": ("test_openai_agents", lambda tests: tests.run(tests.shop())),
    "pydantic_ai": ("test_pydantic_ai", lambda tests: tests.shop().run_stream_events("PROMPT")),
}


@pytest.fixture(params=SHOPS)
def start(request):
    require_module(request.param)
    module, start_in = SHOPS[request.param]
    return partial(start_in, import_module(f"tests.frameworks.{module}"))


def assert_is_the_shop(view):
    assert (view.status, view.text) == ("succeeded", "Let me look.\n\nOne lamp.")
    assert {("search", "tool", "done"), ("stock", "tool", "failed")} <= {
        (label.strip(), kind, status) for label, kind, status in rows(view)
    }
    assert view.usage.output_tokens


def assert_holds_nothing_private(sent):
    assert [
        word for word in ("PROMPT", "EARLIER", "SECRET", "INNER", "query", "no stock") if word in sent
    ] == []


async def test_show(start, capsys):
    assert_is_the_shop(await ashow(start()))
    assert "One lamp." in capsys.readouterr().out


def test_a_response_relays_the_run(start):
    async def endpoint(request):
        return ProgressResponse(start())

    with TestClient(Starlette(routes=[Route("/", endpoint)])) as client:
        assert_is_the_shop(replay(response := client.get("/")))
    assert_holds_nothing_private(response.text)


def test_a_response_and_follow_take_text_from():
    graphs = import_module("tests.frameworks.graphs")

    async def work(emit):
        return (await emit.follow(langgraph(graphs), text_from=["plan"])).text

    routes = [
        Route("/stream", lambda request: ProgressResponse(langgraph(graphs), text_from=["plan"])),
        Route("/work", lambda request: ProgressResponse(work)),
    ]
    with TestClient(Starlette(routes=routes)) as client:
        assert [replay(client.get(route.path)).text for route in routes] == ["Let me look."] * 2


async def test_follow(start):
    with Emitter(wire := io.StringIO()) as emit:
        emit.result((await emit.follow(start(), steps=True)).result)
    assert_is_the_shop(replay(wire.getvalue().encode()))
    assert_holds_nothing_private(wire.getvalue())


async def test_a_panel(start):
    ended = asyncio.Queue()

    class Host(App):
        def compose(self):
            yield RunPanel()

        def on_run_panel_ended(self, message):
            ended.put_nowait(message.view)

    async with Host().run_test() as pilot:
        pilot.app.query_one(RunPanel).start(start())
        assert_is_the_shop(await asyncio.wait_for(ended.get(), 30))


async def chunks(error=None):
    yield STREAM[:50]
    await asyncio.sleep(0)
    if error:
        raise error
    yield STREAM[50:]


def test_replay_takes_an_async_iterable():
    assert replay(chunks()).result == "Hi"
    assert ending(replay(chunks(ValueError("boom")))) == ("failed", "local_error")


async def test_replay_takes_one_inside_an_event_loop_too():
    assert replay(chunks()).result == "Hi"


async def test_a_coroutine_or_a_task_may_give_the_stream():
    async def connect(stream):
        return stream

    assert replay(connect(chunks())).result == "Hi"
    assert (await last_view(asyncio.create_task(connect([STREAM])))).result == "Hi"
    assert "Cannot watch a int" in replay(connect(3)).error.message


def test_a_context_manager_is_left_with_the_loop():
    left = []

    @asynccontextmanager
    async def connect():
        try:
            yield chunks()
        finally:
            left.append(True)

    views = watch(connect())
    assert (next(views).text, left) == ("Hi", [])
    views.close()
    assert left == [True]


def test_no_framework_is_imported():
    check = """
import sys
from progress_adapters import watch
assert list(watch([{"type": "updates", "ns": (), "data": {"node": {"n": 1}}}]))[-1].result == {"n": 1}
frameworks = {"agents", "claude_agent_sdk", "google.genai", "langchain_core", "langgraph", "pydantic_ai"}
assert not frameworks & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", check], check=True)
