"""An OpenAI Agents run in the live view. Its model is scripted, so it needs no account."""

import asyncio

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from progress_adapters import ashow

set_tracing_disabled(True)
model = ScriptedModel(
    [
        [function_call("search", {"query": "lamp"}, call_id="1")],
        [assistant_message("The brass lamp costs $19.")],
    ]
)


@function_tool
def search(query: str) -> str:
    return "A brass lamp, $19."


agent = Agent(name="Shop", model=model, tools=[search])


async def main():
    return await ashow(Runner.run_streamed(agent, "Find me a lamp."))


view = asyncio.run(main())
raise SystemExit(view.status != "succeeded")
