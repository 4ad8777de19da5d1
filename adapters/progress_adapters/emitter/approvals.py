"""A framework's interrupts and approvals as one question, and its answer as what resumes them."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, NoReturn

from pydantic import TypeAdapter, WithJsonSchema

from progress_adapters.emitter.emitter import Emitter
from progress_adapters.emitter.errors import PublicError
from progress_adapters.sources.frameworks.waiting import Schema, waiting_in
from progress_adapters.stores.fitting import checked_answer
from progress_core.view import PREVIEW

_ASKED = "asked"  # the key in a pause's state that says what the answer is to
_DEEPEST = 5  # a schema may refer to itself


class Approvals:
    """What a framework waits to be told. It is false if that is nothing.

    `source` is LangGraph's `graph.get_state(config)`, the OpenAI Agents SDK's result or `RunState`, or
    Pydantic AI's result. A tool call is answered with yes or no, and shows its arguments while it is open.
    An `interrupt()` that has no `response_schema` is answered with an `answer_type`.
    """

    def __init__(self, source: Any, *, answer_type: Any = bool) -> None:
        self._waiting = waiting_in(source, TypeAdapter(answer_type).json_schema())
        self._requests = self._waiting.requests

    def __bool__(self) -> bool:
        return bool(self._requests)

    def ask(self, emit: Emitter, *, timeout: float | None = None) -> Any:
        """`emit.ask` the question, and return what resumes the framework."""
        return self.resume(emit.ask(self._message, answer_type=self._answer_type, timeout=timeout))

    async def ask_async(self, emit: Emitter, *, timeout: float | None = None) -> Any:
        """`ask`, for async code."""
        return self.resume(
            await emit.ask_async(self._message, answer_type=self._answer_type, timeout=timeout)
        )

    def pause(self, emit: Emitter, **state: Any) -> NoReturn:
        """`emit.pause` with the question. `on_answer` gets this `state`, with two more keys.

        `saved` is the paused run of a framework that keeps none itself, and `asked` is for `resume`.
        """
        if _ASKED in state:
            raise TypeError(f"The key {_ASKED!r} of the state is taken.")
        if "saved" not in state:
            state["saved"] = self._waiting.save()
        emit.pause(self._message, answer_type=self._answer_type, state=state | {_ASKED: self._ids})

    def resume(self, answer: Any, state: Mapping[str, Any] | None = None) -> Any:
        """What resumes the framework: a `Command`, a `RunState`, or Pydantic AI's keyword arguments.

        In `on_answer`, pass its `state`. If the framework has moved on since, this raises `PublicError`.
        """
        if not self or (state is not None and state.get(_ASKED) != self._ids):
            raise PublicError("The agent no longer waits for this answer.", code="stale_answer")
        answer = json.loads(checked_answer(answer, self._schema))
        is_form = len(self._requests) > 1
        return self._waiting.resume(
            [answer[key] for key in self._schema["required"]] if is_form else [answer]
        )

    @property
    def _ids(self) -> list[str]:
        return [request.id for request in self._requests]

    @property
    def _message(self) -> str:
        if not self:
            raise ValueError("The framework waits for nothing, so there is nothing to ask.")
        return " ".join(dict.fromkeys(request.message for request in self._requests))

    @property
    def _answer_type(self) -> Any:
        return Annotated[Any, WithJsonSchema(self._schema)]

    @property
    def _schema(self) -> Schema:
        """Several requests are one form, since a framework goes on only with all their answers."""
        if len(self._requests) == 1:
            schema, preview = _inlined(self._requests[0].schema), self._requests[0].preview
        else:
            numbered = {str(number): request for number, request in enumerate(self._requests, 1)}
            fields = {
                key: _inlined(it.schema) | {"title": f"{key}. {it.message}"} for key, it in numbered.items()
            }
            schema = {
                "type": "object",
                "properties": fields,
                "required": [*fields],
                "additionalProperties": False,
            }
            preview = "\n\n".join(f"{key}. {it.preview}" for key, it in numbered.items() if it.preview)
        return schema | {PREVIEW: preview} if preview else schema


def _inlined(schema: Schema) -> Schema:
    """With its references replaced by what they refer to, so that it can stand inside another."""
    definitions = schema.get("$defs", {})

    def inline(value: Any, depth: int) -> Any:
        if isinstance(value, list):
            return [inline(each, depth) for each in value]
        if not isinstance(value, dict):
            return value
        rest = {key: inline(each, depth) for key, each in value.items() if key not in ("$ref", "$defs")}
        if isinstance(reference := value.get("$ref"), str) and depth:
            return inline(definitions.get(reference.rpartition("/")[2], {}), depth - 1) | rest
        return rest

    inlined: Schema = inline(schema, _DEEPEST)
    return inlined
