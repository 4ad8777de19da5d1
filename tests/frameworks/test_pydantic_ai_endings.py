"""Every way in which a run of Pydantic AI ends or takes its text back."""

import anthropic
import openai
import pytest
from pydantic_ai import Agent, AgentRunResult, ModelResponse, ModelRetry, TextPart, UsageLimits
from pydantic_ai.capabilities import Hooks
from pydantic_ai.exceptions import SkipModelRequest
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import DeltaToolCall
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from progress_adapters.testing import replay
from tests.frameworks import providers
from tests.frameworks.looking import FAILED, GOOD, LIMIT, RAISED, UNKNOWN, Products, ending
from tests.frameworks.test_pydantic_ai import agent, calls, search, stock

DOWN = ConnectionError("down")


def chat(*bodies, kind=OpenAIChatModel):
    return kind(
        "m", provider=OpenAIProvider(openai_client=providers.async_client(openai.AsyncOpenAI, *bodies))
    )


def responses(*bodies):
    return chat(*bodies, kind=OpenAIResponsesModel)


def claude(*bodies):
    client = providers.async_client(anthropic.AsyncAnthropic, *bodies)
    return AnthropicModel("m", provider=AnthropicProvider(anthropic_client=client))


def validated(validate, *turns):
    checked = agent(*turns)
    checked.output_validator(validate)
    return checked


def no_secrets(text: str) -> str:
    if "SECRET" in text:
        raise ModelRetry("Again.")
    return text


def hooked(*turns, tools=(), **hooks):
    return agent(*turns, tools=tools, capabilities=[Hooks(**hooks)])


def redact(context, *, request_context, response):
    response.parts = [TextPart("No.")]
    return response


def skip(context, request_context):
    raise SkipModelRequest(ModelResponse([TextPart("No.")]))


def apologise(context, *, request_context, error):
    return ModelResponse([TextPart("No.")])


def recover(context, *, error):
    return AgentRunResult("No.")


# Each row: the agent, its ending, and its text.
TABLE = {
    "chat": (lambda: Agent(chat(providers.chat("Se", "ven."))), GOOD, "Seven."),
    "chat cut": (lambda: Agent(chat(providers.chat("Se", reason=None))), UNKNOWN, "Se"),
    "chat at its limit": (lambda: Agent(chat(providers.chat("Se", reason="length"))), LIMIT, "Se"),
    "chat at its limit with no text": (lambda: Agent(chat(providers.chat(reason="length"))), LIMIT, ""),
    "chat filtered": (lambda: Agent(chat(providers.chat("Se", reason="content_filter"))), FAILED, None),
    "chat refused": (lambda: Agent(chat(providers.chat(refusal="No."))), FAILED, ""),
    "chat with an unknown reason": (lambda: Agent(chat(providers.chat("Se", reason="new"))), UNKNOWN, "Se"),
    "responses": (lambda: Agent(responses(providers.responses("Se", "ven."))), GOOD, "Seven."),
    "responses cut": (lambda: Agent(responses(providers.responses("Se", status=None))), UNKNOWN, "Se"),
    "responses failed": (lambda: Agent(responses(providers.responses("Se", status="failed"))), FAILED, "Se"),
    "anthropic": (lambda: Agent(claude(providers.anthropic("Se", "ven."))), GOOD, "Seven."),
    "anthropic cut": (lambda: Agent(claude(providers.anthropic("Se", reason=None))), UNKNOWN, "Se"),
    "anthropic refused": (lambda: Agent(claude(providers.anthropic("Se", reason="refusal"))), FAILED, None),
    "anthropic's context is full": (
        lambda: Agent(claude(providers.anthropic("Se", reason="model_context_window_exceeded"))),
        LIMIT,
        "Se",
    ),
    "a fallback": (lambda: Agent(FallbackModel(chat(500), chat(providers.chat("Seven.")))), GOOD, "Seven."),
    "every fallback fails": (lambda: Agent(FallbackModel(chat(500), chat(500))), RAISED, ""),
    "the request limit": (lambda: agent(*[[calls("search")]] * 4, tools=[search]), LIMIT, ""),
    "a tool's retries are used up": (lambda: agent(*[[calls("stock")]] * 4, tools=[stock]), RAISED, ""),
    "a validator retries": (lambda: validated(no_secrets, ["SECRET"], ["Seven."]), GOOD, "Seven."),
    "a validator's retries are used up": (lambda: validated(no_secrets, ["SECRET"], ["SECRET"]), RAISED, ""),
    "a validator redacts": (lambda: validated(lambda text: text[:6], ["Seven. SECRET"]), GOOD, "Seven."),
    "a validator redacts the start": (
        lambda: validated(lambda text: text[-6:], ["SECRET Seven."]),
        GOOD,
        "Seven.",
    ),
    "a call that never came": (
        lambda: Agent(chat(providers.chat("Wait.", reason="tool_calls"))),
        ("incomplete", "lost_data"),
        "Wait.",
    ),
    "a typed output": (
        lambda: agent(["Here.", {1: DeltaToolCall("final_result", '{"names": []}')}], output_type=Products),
        GOOD,
        "Here.",
    ),
    "a hook rewrites": (lambda: hooked(["SECRET"], after_model_request=redact), GOOD, "No."),
    "a hook skips the model": (lambda: hooked(before_model_request=skip), FAILED, ""),
    "a hook covers for the model": (lambda: hooked([DOWN], model_request_error=apologise), FAILED, ""),
    "a hook covers for the run": (lambda: hooked(["SECRET", DOWN], run_error=recover), FAILED, ""),
    "a hook covers for a limit": (
        lambda: hooked(*[[calls("search")]] * 4, tools=[search], run_error=recover),
        FAILED,
        "",
    ),
}


@pytest.mark.parametrize("name", TABLE)
def test_how_it_ends(name):
    build, expected, text = TABLE[name]
    view = replay(build().run_stream_events("PROMPT", usage_limits=UsageLimits(request_limit=3)), strict=True)
    assert ending(view) == expected, view.error
    assert text is None or view.text == text
    assert "SECRET" not in view.model_dump_json()
