"""Streams from real servers, in process: pydantic-ai for AG-UI and Vercel, and the mcp and a2a SDKs."""

import json

import httpx2
import pytest
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.models.test import TestModel as Model
from pydantic_ai.ui.ag_ui import AGUIAdapter
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from starlette.applications import Starlette

from progress_adapters import awatch
from tests.support import view_of

ANSWER = "It is 18 °C in Oslo."
UI_REQUESTS = {
    "ag-ui": (
        AGUIAdapter,
        {
            "threadId": "t",
            "runId": "r",
            "protocolVersion": "1.0",
            "messages": [{"id": "m", "role": "user", "content": "PROMPT"}],
        },
    ),
    "vercel": (
        VercelAIAdapter,
        {
            "id": "t",
            "trigger": "submit-message",
            "messages": [{"id": "m", "role": "user", "parts": [{"type": "text", "text": "PROMPT"}]}],
        },
    ),
}
each_ui = pytest.mark.parametrize("dialect", UI_REQUESTS)


def stages(view):
    return [(stage.label, stage.status) for stage in view.stages]


def ui_adapter(dialect, *, approval=False, broken=False):
    agent = Agent(Model(custom_output_text=ANSWER), output_type=[str, DeferredToolRequests])

    @agent.tool_plain(requires_approval=approval)
    async def forecast(city: str) -> int:
        if broken:
            raise RuntimeError("The station is down.")
        return 18

    adapter, request = UI_REQUESTS[dialect]
    return adapter(agent=agent, run_input=adapter.build_run_input(json.dumps(request).encode()))


async def ui_frames(dialect, **options):
    adapter = ui_adapter(dialect, **options)
    return [frame async for frame in adapter.encode_stream(adapter.run_stream())]


@each_ui
async def test_a_ui_stream_succeeds_only_when_it_is_whole(dialect):
    frames = [frame for frame in await ui_frames(dialect) if "[DONE]" not in frame]
    view = view_of(*frames, strict=True)
    assert (view.dialect, view.result, stages(view)) == (dialect, ANSWER, [("forecast", "done")])
    assert {view_of(*frames[:count]).status for count in range(len(frames))} == {"incomplete"}


@each_ui
async def test_a_ui_streams_objects_are_watched(dialect):
    views = [view async for view in awatch(ui_adapter(dialect).run_stream(), strict=True)]
    assert (views[-1].dialect, views[-1].result) == (dialect, ANSWER)


@each_ui
async def test_a_tool_that_needs_approval_leaves_the_run_waiting(dialect):
    view = view_of(*await ui_frames(dialect, approval=True))
    assert (view.status, stages(view)) == ("needs_input", [("forecast", "unfinished")])
    assert "forecast" in view.error.message


@each_ui
async def test_an_agent_that_raises_fails_the_run(dialect):
    view = view_of(*await ui_frames(dialect, broken=True))
    assert (view.status, view.error.message) == ("failed", "The station is down.")


@each_ui
async def test_a_typed_output_is_the_result(dialect):
    adapter, request = UI_REQUESTS[dialect]
    agent = Agent(Model(custom_output_args={"celsius": 18}), output_type=Weather)
    adapter = adapter(agent=agent, run_input=adapter.build_run_input(json.dumps(request).encode()))
    frames = [frame async for frame in adapter.encode_stream(adapter.run_stream())]
    assert view_of(*frames, result_type=Weather, strict=True).result == Weather(celsius=18)


async def post(app, path, body, headers):
    async with httpx2.AsyncClient(
        transport=httpx2.ASGITransport(app), base_url="http://127.0.0.1:1"
    ) as client:
        reply = await client.post(path, json=body, headers=headers)
    assert reply.status_code == 200, reply.text
    return reply.content


class Weather(BaseModel):
    celsius: int


async def call_mcp_tool(city, **options):
    server = MCPServer("weather")

    @server.tool()
    async def forecast(city: str, context: Context) -> Weather:
        await context.report_progress(1, 2, "Asking the station")
        if city != "Oslo":
            raise ValueError(city)
        await context.report_progress(2, 2)
        return Weather(celsius=18)

    app = server.streamable_http_app(stateless_http=True, **options)
    params = {"name": "forecast", "arguments": {"city": city}, "_meta": {"progressToken": 1}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    async with server.session_manager.run():
        return await post(app, "/mcp", body, {"accept": "application/json, text/event-stream"})


async def test_an_mcp_call_gives_counts_and_a_structured_result():
    stream = await call_mcp_tool("Oslo")
    view = view_of(stream, result_type=Weather, strict=True)
    assert (view.dialect, view.result) == ("mcp", Weather(celsius=18))
    assert stages(view) == [("Asking the station", "done")]
    cut = view_of(stream[: stream.rindex(b"event:")])
    assert (cut.status, cut.stages[0].completed, cut.stages[0].total) == ("incomplete", 2, 2)


async def test_an_mcp_reply_may_be_plain_json():
    assert view_of(await call_mcp_tool("Oslo", json_response=True)).result == {"celsius": 18}


async def test_an_mcp_tool_that_raises_fails_the_run():
    view = view_of(await call_mcp_tool("Atlantis"))
    assert (view.status, view.text, stages(view)) == ("failed", "", [("Asking the station", "failed")])
    assert "forecast" in view.error.message


class Forecaster(AgentExecutor):
    def __init__(self, ending):
        self.ending = ending

    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(task := new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work(updater.new_agent_message([new_text_part("Asking the station")]))
        for text, append in ("A draft.", False), ("It is 18 °C", False), (" in Oslo.", True):
            await updater.add_artifact([new_text_part(text)], "answer", append=append)
        await getattr(updater, self.ending)(updater.new_agent_message([new_text_part("A note.")]))

    async def cancel(self, context, event_queue):
        raise NotImplementedError


MESSAGE = {"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "PROMPT"}]}}
OLD_MESSAGE = {"message": {"messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "PROMPT"}]}}
A2A_REQUESTS = {
    "1": ("/", {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": MESSAGE}, "1.0"),
    "rest": ("/message:stream", MESSAGE, "1.0"),
    "0.3": ("/", {"jsonrpc": "2.0", "id": 1, "method": "message/stream", "params": OLD_MESSAGE}, "0.3"),
}


@pytest.mark.parametrize("binding", A2A_REQUESTS)
@pytest.mark.parametrize(
    ("ending", "status", "stage"),
    [
        ("complete", "succeeded", "done"),
        ("failed", "failed", "failed"),
        ("requires_input", "needs_input", "unfinished"),
        ("cancel", "cancelled", "unfinished"),
    ],
)
async def test_an_a2a_task_ends_as_its_state_says(binding, ending, status, stage):
    card = AgentCard(name="weather", capabilities=AgentCapabilities(streaming=True))
    handler = DefaultRequestHandler(Forecaster(ending), InMemoryTaskStore(), card)
    routes = [*create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True), *create_rest_routes(handler)]
    path, body, version = A2A_REQUESTS[binding]
    view = view_of(await post(Starlette(routes=routes), path, body, {"A2A-Version": version}))
    await handler.aclose()
    assert (view.dialect, view.status, view.text) == ("a2a", status, ANSWER)
    assert stages(view) == [("Asking the station", stage)]
    assert view.result == ANSWER if status == "succeeded" else view.error.message == "A note."
