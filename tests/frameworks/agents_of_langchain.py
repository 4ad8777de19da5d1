"""LangChain's `create_agent` on a model that plays its turns."""

import json

from tests.support import require_module

require_module("langchain")

from langchain.agents import create_agent  # noqa: E402
from langchain_core.language_models import BaseChatModel  # noqa: E402
from langchain_core.language_models.chat_models import generate_from_stream  # noqa: E402
from langchain_core.messages import AIMessageChunk  # noqa: E402
from langchain_core.outputs import ChatGenerationChunk  # noqa: E402


class Turns(BaseChatModel):
    """A turn is a list of words, chunks and exceptions."""

    turns: list

    @property
    def _llm_type(self):
        return "turns"

    def bind_tools(self, tools, **options):
        return self

    def _stream(self, *arguments, **options):
        for piece in self.turns.pop(0):
            if isinstance(piece, Exception):
                raise piece
            yield ChatGenerationChunk(
                message=AIMessageChunk(piece) if isinstance(piece, str) else piece.model_copy()
            )

    def _generate(self, *arguments, **options):
        return generate_from_stream(self._stream())


def model(*turns):
    return Turns(turns=[[turn] if isinstance(turn, str) else turn for turn in turns])


def call(name="count", key="1", index=0, raw=None, **arguments):
    chunk = {"name": name, "id": key, "index": index, "args": raw or json.dumps(arguments)}
    return AIMessageChunk("", tool_call_chunks=[chunk])


def ends(reason):
    return AIMessageChunk("", response_metadata={"finish_reason": reason})


def count() -> str:
    """Count the stock."""
    return "OUTPUT"


def agent(*turns, using=(), tools=(count,), **options):
    using = using if isinstance(using, list | tuple) else [using]
    return create_agent(model(*turns), tools, middleware=using, system_prompt="PROMPT", **options)
