"""Pydantic AI, on its function model."""

import pytest
from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, RunContext, UsageLimits
from pydantic_ai.capabilities import Hooks
from pydantic_ai.models.function import DeltaThinkingPart, DeltaToolCall, FunctionModel
from pydantic_ai.models.test import TestModel as SchemaModel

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


def agent(*turns, **options):
    turns = iter(turns)

    async def stream(messages, info):
        for piece in next(turns):
            if isinstance(piece, Exception):
                raise piece
            yield piece

    return Agent(FunctionModel(stream_function=stream, model_name="scripted"), **options)


def calls(*names):
    return {index: DeltaToolCall(name, "{}") for index, name in enumerate(names, 10)}


def search():
    return "lamp"


def stock():
    raise ModelRetry("no stock")


def shop():
    first = [{0: DeltaThinkingPart(content="SECRET")}, "Let me ", "look.", calls("search", "stock")]
    return agent(first, ["One ", "lamp."], tools=[search, stock])


def test_blocking_code_watches_tools_text_and_usage():
    *earlier, view = watch(shop().run_stream_events("PROMPT"), strict=True)
    assert (view.dialect, view.status, view.model) == ("pydantic-ai", "succeeded", "scripted")
    assert (view.text, view.result) == ("Let me look.\n\nOne lamp.", "One lamp.")
    assert rows(view) == [("search", "tool", "done"), ("stock", "tool", "failed")]
    assert "Let me " in [each.text for each in earlier]
    assert 0 < next(each.usage for each in earlier if each.usage).output_tokens < view.usage.output_tokens


async def test_the_entered_stream_is_taken_too():
    async with shop().run_stream_events("PROMPT") as events:
        view = await last_view(events)
    assert (view.result, view.usage.input_tokens) == (events.result.output, events.usage.input_tokens)


def test_the_output_is_the_typed_result():
    typed = Agent(SchemaModel(custom_output_args={"names": ["lamp"]}), output_type=Products)
    view = replay(typed.run_stream_events("PROMPT"), result_type=Products)
    assert (view.result, view.text, view.stages) == (Products(names=["lamp"]), "", ())


def test_an_output_of_none_is_no_success():
    def nothing(text: str) -> None:
        return None

    view = replay(Agent(SchemaModel(), output_type=nothing).run_stream_events("PROMPT"))
    assert ending(view) == ("incomplete", "no_result")


def test_a_rejected_answer_is_taken_back():
    picky = agent(["Looking.", calls("search")], ["Wrong"], ["Right"], tools=[search])

    @picky.output_validator
    def check(text):
        if text != "Right":
            raise ModelRetry("again")
        return text

    view = replay(picky.run_stream_events("PROMPT"))
    assert (view.text, view.result) == ("Looking.\n\nRight", "Right")


def test_a_models_exception_fails_the_run():
    view = replay(agent(["Hal", ValueError("boom")]).run_stream_events("PROMPT"))
    assert (view.status, view.error.message, view.text) == ("failed", "ValueError: boom", "Hal")


def test_a_tool_that_runs_out_of_retries_fails_the_run():
    view = replay(agent(*[[calls("stock")]] * 5, tools=[stock]).run_stream_events("PROMPT"))
    assert view.status == "failed"
    assert view.error.message.startswith("ToolRetriesExceeded")


@pytest.mark.parametrize("requests", [0, 1])
def test_a_usage_limit_is_truncation(requests):
    view = replay(shop().run_stream_events("PROMPT", usage_limits=UsageLimits(request_limit=requests)))
    assert (ending(view), bool(view.usage)) == (("incomplete", "truncated"), bool(requests))


def test_text_that_the_token_limit_cut_is_truncation():
    def cut(context, *, request_context, response):
        response.finish_reason = "length"
        return response

    view = replay(agent(["Hal"], capabilities=[Hooks(after_model_request=cut)]).run_stream_events("PROMPT"))
    assert (ending(view), view.text) == (("incomplete", "truncated"), "Hal")


def test_an_approval_needs_input():
    buyer = agent(["Buying.", calls("search")], output_type=[str, DeferredToolRequests])
    buyer.tool_plain(requires_approval=True)(search)
    view = replay(buyer.run_stream_events("PROMPT"))
    assert (view.status, rows(view)) == ("needs_input", [("search", "tool", "unfinished")])
    assert view.error.message.endswith("search.")


def test_a_run_that_cancels_itself_is_cancelled():
    async def stop(context: RunContext):
        context.cancel()

    assert (
        replay(agent([calls("stop")], ["Hi"], tools=[stop]).run_stream_events("PROMPT")).status == "cancelled"
    )


async def test_a_run_that_its_owner_cancels_is_cancelled():
    async with shop().run_stream_events("PROMPT") as events:
        async for view in awatch(events):
            if view.text:
                events.cancel()
    assert view.status == "cancelled"


async def test_no_cut_or_exception_succeeds():
    async with shop().run_stream_events("PROMPT") as stream:
        events = [event async for event in stream]
    assert_no_cut_or_exception_succeeds(events, last_event_ends_it=True)
    assert {replay(events[:count]).status for count in range(len(events))} == {"incomplete"}


@pytest.mark.parametrize("how", ["leaving", "cancelling"])
async def test_stopping_cancels_the_tool(how):
    endless = Endless()

    async def slow():
        await endless.work()

    await endless.assert_stopped_by(how, agent([calls("slow")], tools=[slow]).run_stream_events("PROMPT"))
