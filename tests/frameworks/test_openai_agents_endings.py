"""Every way in which a run of the OpenAI Agents SDK ends or takes its text back."""

import asyncio
import inspect

import openai
import pytest

from tests.frameworks import providers
from tests.frameworks.looking import FAILED, GOOD, LIMIT, RAISED, Products, ending, last_view
from tests.support import require_module

agents = require_module("agents")

from tests.frameworks.test_openai_agents import agent, call, run, say, shop  # noqa: E402

LOOP = [[call("search", {"query": "x"}, call_id=str(turn))] for turn in range(3)]
ANSWER = [say("Seven.")]


def real(*bodies, api="chat", **options):
    kind = agents.OpenAIChatCompletionsModel if api == "chat" else agents.OpenAIResponsesModel
    return agents.Agent(
        "Shop", model=kind("m", providers.async_client(openai.AsyncOpenAI, *bodies)), **options
    )


def handler(kind, output="SECRET", **more):
    return {"error_handlers": {kind: lambda given: agents.RunErrorHandlerResult(output, **more)}}


def trips(context, agent, value):
    return agents.GuardrailFunctionOutput(None, tripwire_triggered=True)


def guarded(side, outcome):
    guardrail = getattr(agents, f"tool_{side}_guardrail")(lambda data: outcome)
    tool = agents.function_tool(
        lambda: "SECRET", name_override="look", **{f"tool_{side}_guardrails": [guardrail]}
    )
    return agent([call("look", {}, call_id="1")], ANSWER, tools=[tool])


@agents.function_tool(timeout=0.01)
async def hang() -> None:
    await asyncio.Event().wait()


TRIP = agents.ToolGuardrailFunctionOutput.raise_exception()
REJECT = agents.ToolGuardrailFunctionOutput.reject_content("No.")
RETRY = agents.ModelSettings(
    retry={"max_retries": 1, "backoff": {"initial_delay": 0}, "policy": lambda context: True}
)
FULL = providers.chat("Seven.", reason="length") + providers.sse(
    {"id": "chat-1", "choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 5, "total_tokens": 6}}
)
EMPTY = Products(names=[])

# Each row: the run, its ending, and its text.
TABLE = {
    "max_turns": (lambda: run(agent(*LOOP), max_turns=1), LIMIT, ""),
    "max_turns handled": (lambda: run(agent(*LOOP), max_turns=1, **handler("max_turns")), LIMIT, ""),
    "max_turns just enough": (
        lambda: run(agent(LOOP[0], ANSWER), max_turns=2, **handler("max_turns")),
        GOOD,
        "Seven.",
    ),
    "model_refusal": (lambda: run(real(providers.chat(refusal="No."))), FAILED, ""),
    "model_refusal handled": (
        lambda: run(real(providers.chat(refusal="No.")), **handler("model_refusal")),
        FAILED,
        "",
    ),
    "model_refusal of the Responses API": (
        lambda: run(
            real(providers.responses(refusal="No."), api="responses"),
            **handler("model_refusal", include_in_history=False),
        ),
        FAILED,
        "",
    ),
    "invalid_final_output": (lambda: run(agent(ANSWER, output_type=Products)), RAISED, "Seven."),
    "invalid_final_output handled": (
        lambda: run(agent(ANSWER, output_type=Products), **handler("invalid_final_output", EMPTY)),
        FAILED,
        "",
    ),
    "invalid_final_output handled quietly": (
        lambda: run(
            agent([], output_type=Products),
            **handler("invalid_final_output", EMPTY, include_in_history=False),
        ),
        FAILED,
        "",
    ),
    "InputGuardrailTripwireTriggered": (
        lambda: run(agent([say("SECRET")], input_guardrails=[agents.input_guardrail(trips)])),
        FAILED,
        "",
    ),
    "OutputGuardrailTripwireTriggered": (
        lambda: run(
            agent(
                [say("Wait."), *LOOP[0]], [say("SECRET")], output_guardrails=[agents.output_guardrail(trips)]
            )
        ),
        FAILED,
        "Wait.",
    ),
    "ToolInputGuardrailTripwireTriggered": (lambda: run(guarded("input", TRIP)), FAILED, ""),
    "ToolOutputGuardrailTripwireTriggered": (lambda: run(guarded("output", TRIP)), FAILED, ""),
    "a tool's guardrail rejects, and the model goes on": (
        lambda: run(guarded("output", REJECT)),
        GOOD,
        "Seven.",
    ),
    "a tool's output is the answer": (
        lambda: run(agent(*LOOP, tool_use_behavior="stop_on_first_tool")),
        GOOD,
        "",
    ),
    "a tool's failure would be the answer": (
        lambda: run(agent([call("stock", {}, call_id="1")], tool_use_behavior="stop_on_first_tool")),
        FAILED,
        "",
    ),
    "a guardrail's words would be the answer": (
        lambda: run(guarded("input", REJECT).clone(tool_use_behavior="stop_on_first_tool")),
        FAILED,
        "",
    ),
    "a tool's timeout would be the answer": (
        lambda: run(
            agent([call("hang", {}, call_id="1")], tools=[hang], tool_use_behavior="stop_on_first_tool")
        ),
        FAILED,
        "",
    ),
    "chat at its limit with no text": (lambda: run(real(providers.chat(reason="length"))), LIMIT, ""),
    "an unknown tool": (lambda: run(agent([call("nothing", {}, call_id="1")])), RAISED, ""),
    "chat": (lambda: run(real(providers.chat("Se", "ven."))), GOOD, "Seven."),
    "chat retried": (lambda: run(real(500, providers.chat("Seven."), model_settings=RETRY)), GOOD, "Seven."),
    "chat filtered": (lambda: run(real(providers.chat(reason="content_filter"))), FAILED, ""),
    "chat at its limit": (
        lambda: run(real(FULL, model_settings=agents.ModelSettings(max_tokens=5))),
        LIMIT,
        "Seven.",
    ),
    "responses": (lambda: run(real(providers.responses("Se", "ven."), api="responses")), GOOD, "Seven."),
    "responses cut": (
        lambda: run(real(providers.responses("Se", status=None), api="responses")),
        RAISED,
        "Se",
    ),
    "responses failed": (
        lambda: run(real(providers.responses("Se", status="failed"), api="responses")),
        FAILED,
        "Se",
    ),
    "responses filtered": (
        lambda: run(
            real(providers.responses("Se", status="incomplete", reason="content_filter"), api="responses")
        ),
        FAILED,
        "Se",
    ),
    "responses at its limit": (
        lambda: run(
            real(providers.responses("Se", status="incomplete", reason="max_output_tokens"), api="responses")
        ),
        LIMIT,
        "Se",
    ),
}


@pytest.mark.parametrize("name", TABLE)
async def test_how_it_ends(name):
    start, expected, text = TABLE[name]
    view = await last_view(start(), strict=True)
    assert (ending(view), view.text) == (expected, text), view.error
    assert "SECRET" not in view.model_dump_json()


def test_no_handler_or_guardrail_is_left_out():
    tripwires = {name for name in vars(agents) if name.endswith("TripwireTriggered")}
    assert tripwires | inspect.get_annotations(agents.RunErrorHandlers).keys() <= TABLE.keys()


async def test_text_from_names_the_agents_that_speak():
    assert (await last_view(run(shop()), text_from=["sales"])).text == "One lamp."
