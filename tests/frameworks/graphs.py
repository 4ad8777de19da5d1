"""Graphs on a scripted chat model."""

from typing import Any

import pytest

from tests.support import require_module

require_module("langgraph")

from langchain_core.language_models import BaseChatModel  # noqa: E402
from langchain_core.messages import AIMessage, AIMessageChunk  # noqa: E402
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult  # noqa: E402
from langchain_core.tools import tool  # noqa: E402
from langgraph.graph import START, MessagesState, StateGraph  # noqa: E402
from langgraph.prebuilt import ToolNode  # noqa: E402

ALL_MODES = ["tasks", "messages", "updates", "values"]
CHAT = {"messages": [("user", "PROMPT"), AIMessage("EARLIER", id="old"), ("user", "PROMPT")]}
THREAD = {"configurable": {"thread_id": "thread-1"}}


class Scripted(BaseChatModel):
    """Thinks, says its words, and asks for its tools. Each call takes 10 tokens in and 2 out."""

    words: list[str]
    calls: list[str] = []  # noqa: RUF012
    reason: str = "stop"
    between_words: Any = None

    @property
    def _llm_type(self):
        return "scripted"

    def _stream(self, messages, stop=None, run_manager=None, **options):
        thought = {"type": "reasoning", "reasoning": "SECRET", "index": 0}
        yield ChatGenerationChunk(message=AIMessageChunk([thought]))
        for word in self.words:
            yield ChatGenerationChunk(message=AIMessageChunk([{"type": "text", "text": word, "index": 1}]))
            if self.between_words:
                self.between_words()
        last = AIMessageChunk(
            "",
            tool_call_chunks=[
                {"id": f"call-{name}", "name": name, "args": '{"query": "lamp"}', "index": index}
                for index, name in enumerate(self.calls, 2)
            ],
            usage_metadata={"input_tokens": 10, "output_tokens": 2, "total_tokens": 12},
            response_metadata={"model_name": "scripted-1", "finish_reason": self.reason},
        )
        yield ChatGenerationChunk(message=last)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        first, *rest = (chunk.message for chunk in self._stream(messages))
        fields = (first + rest).model_dump(exclude={"type", "tool_call_chunks", "chunk_position"})
        return ChatResult(generations=[ChatGeneration(message=AIMessage(**fields))])


def saying(*words, **options):
    return lambda state: {"messages": [Scripted(words=words, **options).invoke(state["messages"])]}


def chain(*nodes, state=MessagesState, **options):
    return StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0][0]).compile(**options)


@tool
def search(query: str) -> str:
    """Ask another model."""
    return Scripted(words=["INNER"]).invoke(query).text


@tool
def stock(query: str) -> str:
    """Always fail."""
    raise ValueError("no stock")


def shop(**options):
    """A model asks for two tools, one of which fails, and a sub-graph answers."""
    return chain(
        ("plan", saying("Let me ", "look.", calls=["search", "stock"], reason="tool_calls")),
        ("tools", ToolNode([search, stock], handle_tool_errors=True)),
        ("writer", chain(("write", saying("One ", "lamp.")))),
        **options,
    )


def streaming(modes, method="stream", **fixed):
    def start(graph, given=CHAT, config=THREAD, **options):
        return getattr(graph, method)(given, config, stream_mode=modes, **{"version": "v2"} | fixed | options)

    return start


def events(graph, given=CHAT, config=THREAD, **options):
    return graph.astream_events(given, config, version="v2", **options)


everything = streaming(ALL_MODES, subgraphs=True)
WAYS = {
    "stream": everything,
    "astream": streaming(ALL_MODES, "astream", subgraphs=True),
    "v1": streaming(ALL_MODES, subgraphs=True, version="v1"),
    "events": events,
    "v3": lambda graph, given=CHAT, config=THREAD: graph.stream_events(given, config, version="v3"),
    "default": streaming(None),
    "no tasks": streaming(["messages", "updates"], subgraphs=True),
    "no subgraphs": streaming(ALL_MODES),
}
each_way = pytest.mark.parametrize("start", WAYS.values(), ids=WAYS)
each_full_way = pytest.mark.parametrize("start", [everything, events], ids=["stream", "events"])
