"""The OpenAI Agents SDK, on its scripted model."""

import pytest

from progress_adapters import awatch, watch
from progress_adapters.testing import replay
from tests.frameworks.looking import (
    Endless,
    Products,
    assert_no_cut_or_exception_succeeds,
    ending,
    last_view,
    rows,
)
from tests.support import require_module

agents = require_module("agents")
testing = require_module("agents.testing")
responses = require_module("openai.types.responses")
say, call = testing.assistant_message, testing.function_call


@agents.function_tool
def search(query: str) -> str:
    return "lamp"


@agents.function_tool
def stock() -> str:
    raise ValueError("no stock")


@agents.function_tool(needs_approval=True)
def buy() -> str:
    return "bought"


def agent(*steps, name="Shop", tools=(), **options):
    usage = agents.Usage(requests=1, input_tokens=10, output_tokens=2, total_tokens=12)
    model = testing.ScriptedModel(steps, default_usage=usage)
    return agents.Agent(name, model=model, tools=[search, stock, buy, *tools], **options)


def run(agent, given="PROMPT", **options):
    return agents.Runner.run_streamed(
        agent, given, run_config=agents.RunConfig(tracing_disabled=True), **options
    )


def shop():
    thought = responses.ResponseReasoningItem(
        id="r", type="reasoning", summary=[{"type": "summary_text", "text": "SECRET"}]
    )
    return agent(
        [
            thought,
            say("Let me look."),
            call("search", {"query": "x"}, call_id="1"),
            call("stock", {}, call_id="2"),
        ],
        [call("transfer_to_sales", {}, call_id="3")],
        name="Triage",
        handoffs=[agent([say("One lamp.")], name="sales")],
    )


async def test_agents_tools_and_handoffs_are_nested():
    view = await last_view(run(shop()), strict=True)
    assert (view.dialect, view.status, view.result) == ("openai-agents", "succeeded", "One lamp.")
    assert (view.text, view.model) == ("Let me look.\n\nOne lamp.", "scripted-model")
    assert (view.usage.input_tokens, view.usage.output_tokens) == (30, 6)
    assert rows(view) == [
        ("Triage", "agent", "done"),
        ("  search", "tool", "done"),
        ("  stock", "tool", "failed"),
        ("  transfer_to_sales", "handoff", "done"),
        ("sales", "agent", "done"),
    ]
    assert view.stages[3].subject == "sales"


async def test_an_agent_that_is_a_tool_adds_usage_and_no_text():
    helper = agent([say("INNER")]).as_tool("helper", "Helps.")
    view = await last_view(
        run(agent([call("helper", {"input": "x"}, call_id="1")], [say("Hi")], tools=[helper]))
    )
    assert (view.text, view.usage.input_tokens) == ("Hi", 30)


async def test_a_hosted_tool_ends_with_its_call():
    searched = responses.ResponseFunctionWebSearch(
        id="ws", type="web_search_call", status="completed", action={"type": "search", "query": "x"}
    )
    response = responses.Response.model_construct(id="r", model="m", output=[searched, say("Hi")])
    event = responses.ResponseCompletedEvent(type="response.completed", sequence_number=0, response=response)
    view = await last_view(run(agent(testing.ModelStep.stream([event]))))
    assert (view.text, rows(view)[1]) == ("Hi", ("  Web search", "tool", "done"))


async def test_the_output_is_the_typed_result():
    view = await last_view(
        run(agent([say('{"names": ["lamp"]}')], output_type=Products)), result_type=Products
    )
    assert view.result == Products(names=["lamp"])


async def test_an_output_of_none_is_no_success():
    view = await last_view(run(agent([say('{"response": null}')], output_type=Products | None)))
    assert ending(view) == ("incomplete", "no_result")


async def test_a_models_exception_fails_the_run():
    view = await last_view(run(agent(ValueError("boom"))))
    assert (view.status, view.error.message) == ("failed", "ValueError: boom")


async def test_the_turn_limit_is_truncation():
    steps = ([call("search", {"query": "x"}, call_id=str(turn))] for turn in range(5))
    view = await last_view(run(agent(*steps), max_turns=2))
    assert (ending(view), view.usage.input_tokens) == (("incomplete", "truncated"), 20)


async def test_the_token_limit_is_truncation():
    details = responses.response.IncompleteDetails(reason="max_output_tokens")
    response = responses.Response.model_construct(
        id="r", model="m", status="incomplete", incomplete_details=details, output=[]
    )
    event = responses.ResponseIncompleteEvent(
        type="response.incomplete", sequence_number=0, response=response
    )
    assert ending(await last_view(run(agent(testing.ModelStep.stream([event]))))) == (
        "incomplete",
        "truncated",
    )


@pytest.mark.parametrize(("decision", "status"), [("approve", "done"), ("reject", "failed")])
async def test_an_approval_needs_input_and_the_resumed_run_succeeds(decision, status):
    buyer = agent([say("Buying."), call("buy", {}, call_id="1")], [say("Done.")])
    view = await last_view(result := run(buyer))
    assert (view.status, view.error.message) == ("needs_input", "Waiting for approval: buy.")
    state = result.to_state()
    getattr(state, decision)(result.interruptions[0])
    resumed = await last_view(run(buyer, state))
    assert (resumed.status, resumed.result, resumed.text) == ("succeeded", "Done.", "Done.")
    assert ("  buy", "tool", status) in rows(resumed)


@pytest.mark.parametrize("side", ["input", "output"])
async def test_a_guardrail_fails_the_run(side):
    def trip(context, agent, value):
        return agents.GuardrailFunctionOutput(output_info="SECRET", tripwire_triggered=True)

    guardrails = {f"{side}_guardrails": [getattr(agents, f"{side}_guardrail")(trip)]}
    view = await last_view(run(agent([say("Hi")], **guardrails)))
    assert (view.status, view.error.message) == ("failed", f"A guardrail rejected the {side}.")


@pytest.mark.parametrize("mode", ["immediate", "after_turn"])
async def test_a_cancelled_result_is_cancelled(mode):
    @agents.function_tool
    async def stop() -> str:
        result.cancel(mode)
        return "stopped"

    result = run(agent([say("Hm."), call("stop", {}, call_id="1")], [say("Hi")], tools=[stop]))
    assert (await last_view(result)).status == "cancelled"


async def test_the_events_alone_say_what_to_give_instead():
    view = await last_view(run(shop()).stream_events())
    assert (view.status, view.text) == ("incomplete", "Let me look.\n\nOne lamp.")
    assert "Runner.run_streamed itself" in view.error.message


async def test_no_cut_or_exception_succeeds():
    result = run(shop())
    assert_no_cut_or_exception_succeeds([result, *[event async for event in result.stream_events()]])


@pytest.mark.parametrize("how", ["leaving", "cancelling"])
async def test_stopping_cancels_the_tool(how):
    endless = Endless()

    @agents.function_tool
    async def slow() -> str:
        return await endless.work()

    await endless.assert_stopped_by(how, run(agent([call("slow", {}, call_id="1")], tools=[slow])))


async def test_the_text_is_live():
    assert "Let me look." in [view.text async for view in awatch(run(shop()))]


def test_blocking_code_gives_a_coroutine_that_starts_the_run():
    async def start():
        return run(shop())

    assert list(watch(start()))[-1].result == "One lamp."


async def test_blocking_the_runs_own_loop_is_reported_and_does_not_hang():
    view = replay(run(shop()))
    assert view.status == "failed"
    assert "awatch" in view.error.message
